"""A check from start to end: targets and a selection in, a saved run out."""

import platform
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, Self

import numpy as np

from opconform import __version__
from opconform.conformance import matrix
from opconform.conformance.cases.case import Cell
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.cell import diagnose
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.judging.witness import Installed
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
)
from opconform.conformance.selection import gaps
from opconform.conformance.selection.plan import Batch, Plan
from opconform.conformance.selection.selection import Selection
from opconform.conformance.workers.chunks import pack
from opconform.conformance.workers.pool import Pool
from opconform.conformance.workers.worker import Worker
from opconform.errors import Stopped
from opconform.implementations.loading.source import Source
from opconform.spec.answers import ALLOWANCES

# Wraps the finished batches of a target, given its name and their number, to show progress.
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]
# The verdict cache of each case, by its id, as a run's targets have filled it so far.
Caches = dict[str, dict[bytes, Judgement]]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Once `stop` is set, a run ends with what it has judged.

    `lenient` has the names of the targets whose baselines are older than the refusal of a gap in
    what is checked. For those, a gap is a note.
    """

    jobs: int
    timeout: float
    allow: Sequence[str] = ()
    strict: bool = False
    progress: Progress = lambda batches, name, count: batches
    stop: Event = field(default_factory=Event)
    lenient: Collection[str] = ()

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

    def __init__(self, batch: Batch, caches: Caches | None, stop: Event) -> None:
        self._batch, self._stop = batch, stop
        self._caches = [] if caches is None else [caches.setdefault(id, {}) for id in batch.ids]
        self._packed = pack(batch.cases, self._caches)

    def run(self, worker: Worker) -> Self:
        cases = self._batch.cases
        judged = dict(zip(cases, worker.judge(cases, self._packed), strict=True))
        for cache, judgement in zip(self._caches, judged.values(), strict=False):
            if judgement.likeness and judgement.verdict in (Verdict.PASS, Verdict.EXCUSED):
                cache.setdefault(judgement.likeness, judgement)
        if self._stop.is_set():
            judged = {c: each for c, each in judged.items() if each.verdict is not Verdict.NOT_RUN}
            self._batch = self._batch.narrowed(judged.__contains__, whole=False)
        self._judgements = list(judged.values())
        at_fault = [judgement.instead or case for case, judgement in judged.items()]
        self._causes = diagnose(worker, at_fault, self._judgements)
        return self

    def counts(self) -> CellCounts | None:
        """None if the run was stopped before any of its cases."""
        if not self._judgements:
            return None
        return tally.cell_run(self._batch, self._judgements, self._causes)


def _subject(source: Source, options: RunOptions, **facts: Any) -> Subject:
    command = ["opconform", "check", *source.arguments, *options.arguments]
    return Subject(
        name=source.name, command=command, edition=matrix.EDITION, strict=options.strict, **facts
    )


class Loaded:
    """A target in its workers, with the plan of its cases and notes on what that leaves out."""

    def __init__(self, source: Source, pool: Pool, selection: Selection, options: RunOptions):
        self._pool, self._options = pool, options
        self.offer = pool.offer
        self.plan = Plan(selection, self.offer.operators, self.offer.sample)
        self.notes = gaps.of_target(source, self.offer, self.plan, source.name in options.lenient)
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
            shard=shard,
        )

    def run(self, cells: Sequence[Cell], caches: Caches | None = None) -> TargetRun:
        stop, batches = self._options.stop, map(self.plan.batch, cells)
        jobs = (_Job(batch, caches, stop) for batch in batches if batch.lots)
        finished = map(_Job.counts, self._pool.each(lambda worker, job: job.run(worker), jobs))
        shown = self._options.progress(finished, self.subject.name, len(cells))
        return replace(
            tally.target_run(self.subject, filter(None, shown)), unfinished=stop.is_set()
        )


@contextmanager
def load(source: Source, selection: Selection, options: RunOptions) -> Iterator[Loaded]:
    """Raises UsageError if the target cannot be loaded or has no selected case."""
    pool = options.pool(source, len(selection.cases))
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
                said += loaded.notes
                if len(offers) == len(sources):
                    said += gaps.of_run(selection, offers, bool(options.lenient))
                targets.append(loaded.run(loaded.plan.cells, caches))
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
