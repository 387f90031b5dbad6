"""A check from start to end: targets and a selection in, a saved run out."""

import math
import platform
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Event
from typing import Any, Self

import numpy as np

from opconform import __version__
from opconform.conformance import matrix
from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.cell import SECONDS, diagnose
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.judging.witness import Installed
from opconform.conformance.matrix.search import has_own_draws
from opconform.conformance.results import tally
from opconform.conformance.results.record import (
    CellCounts,
    Chosen,
    Environment,
    Run,
    Shard,
    Subject,
    TargetRun,
    departures,
    today,
)
from opconform.conformance.search.cell import CellSearch, weight
from opconform.conformance.search.rounds import Rounds
from opconform.conformance.search.seen import Faults, Seen, seen_in
from opconform.conformance.selection import exportable, gaps
from opconform.conformance.selection.plan import Batch, Plan
from opconform.conformance.selection.samples import Record
from opconform.conformance.selection.selection import NO_TIER, Selection
from opconform.conformance.workers.chunks import pack
from opconform.conformance.workers.pool import Pool
from opconform.conformance.workers.worker import Worker
from opconform.errors import Stopped, UsageError
from opconform.implementations.loading.source import Source
from opconform.spec.answers import ALLOWANCES, Standing
from opconform.spec.operators import OPERATORS

# Wraps the finished batches of a target, given its name and their number, to show progress.
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]
# The verdict cache of each case, by its id, as a run's targets have filled it so far.
Caches = dict[str, dict[bytes, Judgement]]
# The cases of a converter that a worker is given at a time.
_EXPORTED = 32


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Once `stop` is set, a run ends with what it has judged.

    `lenient` has the names of the targets whose baselines are older than the refusal of a gap in
    what is checked. For those, a gap is a note. `records` has what a baseline knows of each target.
    Without `scouts`, a sample is drawn before any case runs, and may be spent on declined calls.
    With `draws_ahead`, cells are drawn while a target loads, for a run that will need them all.
    `diagnosis_time` is the seconds that the experiments on one cell may take.
    """

    jobs: int
    timeout: float
    allow: Sequence[str] = ()
    strict: bool = False
    diagnosis_time: float = SECONDS
    progress: Progress = lambda batches, name, count: batches
    stop: Event = field(default_factory=Event)
    lenient: Collection[str] = ()
    records: Mapping[str, Record] = field(default_factory=dict)
    scouts: bool = True
    draws_ahead: bool = True

    def pool(self, source: Source, most_jobs: int = 0) -> Pool:
        allowed = frozenset(rule for rule, word in ALLOWANCES.items() if word in self.allow)
        jobs = min(self.jobs, most_jobs or self.jobs)
        return Pool(source, jobs, self.timeout, allowed, self.stop, strict=self.strict)

    @property
    def arguments(self) -> list[str]:
        """The words that a replay needs, to be judged in the same way."""
        words = [word for allowance in self.allow for word in ("--allow", allowance)]
        return [*words, "--strict"] if self.strict else words


class _Job:
    """One cell. Only `run` holds a worker, so the rest is done while the workers are busy."""

    def __init__(
        self,
        batch: Batch,
        caches: Caches | None,
        scouted: Mapping[Case, Judgement],
        options: RunOptions,
    ) -> None:
        self._batch, self._scouted, self._options = batch, scouted, options
        ids = {c: id for c, id in zip(batch.cases, batch.ids, strict=True) if c not in scouted}
        self._cases = list(ids)
        self._caches = [] if caches is None else [caches.setdefault(id, {}) for id in ids.values()]
        self._packed = pack(self._cases, self._caches)

    def run(self, worker: Worker) -> Self:
        fresh = dict(zip(self._cases, worker.judge(self._cases, self._packed), strict=True))
        for cache, judgement in zip(self._caches, fresh.values(), strict=False):
            if judgement.likeness and judgement.verdict in (Verdict.PASS, Verdict.EXCUSED):
                cache.setdefault(judgement.likeness, judgement)
        judged = {case: fresh.get(case) or self._scouted[case] for case in self._batch.cases}
        if self._options.stop.is_set():
            judged = {c: each for c, each in judged.items() if each.verdict is not Verdict.NOT_RUN}
            self._batch = self._batch.narrowed(judged.__contains__, whole=False)
        self._judgements = list(judged.values())
        at_fault = [judgement.instead or case for case, judgement in judged.items()]
        self._causes = diagnose(worker, at_fault, self._judgements, self._options.diagnosis_time)
        return self

    def seen(self) -> list[Seen]:
        return seen_in(self._batch.cases, self._judgements, self._causes)

    def counts(self) -> CellCounts | None:
        """None if the run was stopped before any of its cases."""
        if not self._judgements:
            return None
        return tally.cell_run(self._batch, self._judgements, self._causes)


def _is_declined(case: Case, judgement: Judgement) -> bool:
    has_answer = case.ruling.standing in (Standing.VALID, Standing.OPTIONAL)
    return has_answer and not (judgement.computed or judgement.fails)


def _unselected(operators: Iterable[str], plan: Plan) -> list[str]:
    selected = {cell.op for cell in plan.cells}
    kinds = {OPERATORS[op].witnessed for op in selected}  # --convention has operators of its own
    return [op for op in operators if op not in selected and OPERATORS[op].witnessed in kinds]


def _subject(source: Source, options: RunOptions, **facts: Any) -> Subject:
    command = ["opconform", "check", *source.arguments, *options.arguments]
    return Subject(
        name=source.name, command=command, edition=matrix.EDITION, strict=options.strict, **facts
    )


class Loaded:
    """A target in its workers, with the plan of its cases and notes on what that leaves out."""

    def __init__(self, source: Source, pool: Pool, selection: Selection, options: RunOptions):
        self._pool, self._selection, self._options = pool, selection, options
        self.offer = pool.offer
        self._name, self._scouted = source.name, dict[Case, Judgement]()
        # The gaps are those of all that the cases may be drawn from, and are found before any runs.
        tier = "quick" if selection.search and selection.tier == NO_TIER else selection.tier
        plan = partial(Plan, operators=self.offer.operators, converts=self.offer.converts)
        whole = plan(replace(selection, tier=tier, sample=None))
        self.notes = gaps.of_target(source, self.offer, whole, source.name in options.lenient)
        self.plan = plan(replace(selection, sample=None))
        if (selection.sample or self.offer.sample) and selection.tier != NO_TIER:
            record = options.records.get(source.name)
            # That a call does not convert is worth reporting, and no cheaper to find out.
            scout = self._scout if options.scouts and not self.offer.converts else None
            self.plan = plan(selection, stated=self.offer.sample, record=record, scout=scout)
            self.notes += gaps.of_sample(source, self.plan, self._replaced())
        if self.offer.converts and not selection.cases:
            self.notes.append(exportable.NOTE.format(name=source.name))
        if bare := sorted({cell.op for cell in self.plan.searched if not has_own_draws(cell)}):
            self.notes.append(
                f"The search has no sizes of its own for {', '.join(bare)}, and only varies the "
                "cases of the matrix."
            )
        self.environment = environment(pool.installed)
        shard = None
        if selection.shard:
            index, count = selection.shard
            shard = Shard(index=index, count=count, matrix=self.plan.keep_shard(index, count))
        self.subject = _subject(
            source,
            options,
            about=self.offer.about,
            lacking=self.plan.lacking,
            sampled_from=self.plan.sampled_from,
            sampled=self.plan.sampled,
            shard=shard,
            keywords=selection.expression.text if selection.expression else None,
            unselected=_unselected(self.offer.operators, whole) if selection.expression else [],
        )

    def _scout(self, cases: Sequence[Case]) -> list[bool]:
        """The judgements are kept, so that no case of a sample runs twice."""

        def judged(worker: Worker, case: Case) -> tuple[Case, Judgement]:
            return case, worker.judge([case])[0]

        finished = self._pool.each(judged, cases)
        self._scouted.update(self._options.progress(finished, self._name, len(cases)))
        # A run that is stopped has no judgement of some.
        return [case in self._scouted and _is_declined(case, self._scouted[case]) for case in cases]

    def _export(self, cells: Sequence[Cell]) -> None:
        """Judges a converter's cases ahead of their cells, since many cells can share an export."""

        def judged(worker: Worker, some: list[Case]) -> Iterable[tuple[Case, Judgement]]:
            return zip(some, worker.judge(some), strict=True)

        cases = [case for cell in cells for case in self.plan.cases(cell)]
        lots = [cases[at : at + _EXPORTED] for at in range(0, len(cases), _EXPORTED)]
        finished = self._pool.each(judged, lots)
        for some in self._options.progress(finished, f"{self._name} (export)", len(lots)):
            self._scouted.update(some)

    def _replaced(self) -> list[tuple[Case, str]]:
        """The cases that were scouted and are not in the sample, each with the target's reason."""
        kept = {case for batch in self.plan.batches() for case in batch}
        return [(case, each.detail) for case, each in self._scouted.items() if case not in kept]

    @property
    def cells(self) -> list[Cell]:
        """Those that have a case, or are to be searched."""
        return list(dict.fromkeys([*self.plan.cells, *self.plan.searched]))

    def _admits(self, case: Case) -> bool:
        expression = self._selection.expression
        if self.offer.signatures[case.op].lacking(case.call):
            return False
        if self.offer.converts and not exportable.is_exportable(case):
            return False
        return expression is None or expression.matches(case)

    def _search(self, cells: Collection[Cell], faults: Faults) -> list[CellCounts]:
        """Some of the cells, as a test of pytest has them, get their share of the time."""
        options, seed = self._options, self._selection.seed
        mine = [cell for cell in self.plan.searched if cell in cells]
        if not (mine and self._selection.search):
            return []
        share = sum(map(weight, mine)) / sum(map(weight, self.plan.searched))
        seconds = self._selection.search * share
        searches = [CellSearch(cell, seed, self._admits, faults) for cell in mine]
        rounds = Rounds(
            self._pool,
            searches,
            seed=seed,
            timeout=options.timeout,
            diagnosis_time=options.diagnosis_time,
            stop=options.stop,
        )
        list(options.progress(rounds.run(seconds), f"{self._name} (search)", math.ceil(seconds)))
        found = [search.counts for search in searches if search.counts]
        if rounds.gave_up:
            self.notes.append(f"The search of {self._name} ended early: too many crashes or hangs.")
        elif not (found or options.stop.is_set()) and share == 1:
            gap = f"the search drew no selected case that {self._name} can take"
            if not (self.subject.shard or any(self.plan.batches())):
                raise UsageError(gap)
            self.notes.append(f"Not checked: {gap}.")
        return found

    def run(self, cells: Sequence[Cell], caches: Caches | None = None) -> TargetRun:
        options, planned = self._options, set(self.plan.cells)
        drawn = [cell for cell in cells if cell in planned]
        if self.offer.converts:
            self._export(drawn)
        batches = (batch for batch in map(self.plan.batch, drawn) if batch.lots)
        jobs = (_Job(batch, caches, self._scouted, options) for batch in batches)
        finished = self._pool.each(lambda worker, job: job.run(worker), jobs)
        counts: list[CellCounts] = []
        seen: list[Seen] = []
        for job in options.progress(finished, self._name, len(drawn)):
            counts += filter(None, [job.counts()])
            if self._selection.search:
                seen += job.seen()
        counts += self._search(set(cells), Faults(seen, counts))
        return replace(tally.target_run(self.subject, counts), unfinished=options.stop.is_set())


@contextmanager
def load(source: Source, selection: Selection, options: RunOptions) -> Iterator[Loaded]:
    """Raises UsageError if the target cannot be loaded or has no selected case."""
    pool = options.pool(source, len(selection.cases))
    if options.draws_ahead:
        pool.chores = selection.drawing()
    with pool:
        yield Loaded(source, pool, selection, options)


def environment(installed: Installed) -> Environment:
    return Environment(
        opconform=__version__,
        python=platform.python_version(),
        platform=f"{platform.system()} {platform.machine()}",
        numpy=np.__version__,
        torch=installed.version,
        cpu_capability=installed.cpu_capability,
        quirks=installed.quirks,
        date=today(),
    )


def chosen(selection: Selection, options: RunOptions) -> Chosen:
    return Chosen(
        tier=selection.tier,
        seed=selection.seed,
        keywords=selection.expression.text if selection.expression else None,
        cases=list(map(case_id, selection.cases)),
        sample=selection.sample,
        convention=selection.convention,
        allow=list(options.allow),
        own=list(map(case_id, selection.own)),
        strict=options.strict,
        search=selection.search,
    )


def _never_loaded(source: Source, options: RunOptions) -> TargetRun:
    subject = _subject(
        source, options, about="not loaded", lacking=[], sampled_from=None, shard=None
    )
    return tally.target_run(replace(subject, unfinished=True), [])


def check(
    sources: Sequence[Source], selection: Selection, options: RunOptions, notes: Sequence[str] = ()
) -> Run:
    """Raises UsageError if any target cannot be loaded or has no selected case.

    Raises Stopped if the run is stopped before its first target has loaded.
    """
    for source in sources:
        source.check()
    targets, offers, said = [], [], list(notes)
    caches: Caches | None = {} if len(sources) > 1 else None
    for source in sources:
        try:
            with load(source, selection, options) as loaded:
                offers.append(loaded.offer)
                is_last = len(offers) == len(sources)
                of_run = gaps.of_run(selection, offers, bool(options.lenient)) if is_last else []
                targets.append(loaded.run(loaded.cells, caches))
                said += [*loaded.notes, *of_run]
        except Stopped:
            if not targets:
                raise
            targets.append(_never_loaded(source, options))
    return Run(
        environment=loaded.environment,
        selection=chosen(selection, options),
        notes=said,
        witness=departures(targets),
        targets=targets,
    )
