"""A check from start to end: targets and a selection in, a saved run out."""

import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from opconform import __version__
from opconform.conformance import tally
from opconform.conformance.cases import Cell
from opconform.conformance.diagnosis.cell import diagnose
from opconform.conformance.groups import pack
from opconform.conformance.ids import case_id
from opconform.conformance.judge import Judgement, Verdict
from opconform.conformance.pool import Pool, Worker
from opconform.conformance.record import (
    CellCounts,
    Chosen,
    Environment,
    Run,
    Shard,
    Subject,
    TargetRun,
    witness,
)
from opconform.conformance.selection import Batch, Plan, Selection
from opconform.conformance.witness import Installed
from opconform.implementations.errors import UsageError
from opconform.implementations.targets import Offer, Source
from opconform.spec.answers import ALLOWANCES

# Wraps the finished batches of a target, given its name and their number, to show progress.
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]
# The precedents that a run's targets have set so far, by case id.
Earlier = dict[str, dict[bytes, Judgement]]


@dataclass(frozen=True, kw_only=True)
class Settings:
    jobs: int
    timeout: float
    allow: Sequence[str] = ()
    progress: Progress = lambda batches, name, count: batches

    def pool(self, source: Source, most_jobs: int = 0) -> Pool:
        allowed = frozenset(rule for rule, word in ALLOWANCES.items() if word in self.allow)
        return Pool(source, min(self.jobs, most_jobs or self.jobs), self.timeout, allowed)

    @property
    def arguments(self) -> list[str]:
        """The words that a replay needs, to be judged in the same way."""
        return [word for allowance in self.allow for word in ("--allow", allowance)]


class _Job:
    """One cell. Only `run` holds a worker, so the rest is done while the workers are busy."""

    def __init__(self, batch: Batch, earlier: Earlier | None) -> None:
        self._batch, self._cases = batch, batch.cases
        self._known = [] if earlier is None else [earlier.setdefault(id, {}) for id in batch.ids]
        self._packed = pack(self._cases, self._known)

    def run(self, worker: Worker) -> Self:
        self._judgements = worker.judge(self._cases, self._packed)
        self._causes = diagnose(worker, self._cases, self._judgements)
        return self

    def count(self) -> CellCounts:
        for precedents, judgement in zip(self._known, self._judgements, strict=False):
            if judgement.likeness and judgement.verdict in (Verdict.PASS, Verdict.EXCUSED):
                precedents.setdefault(judgement.likeness, judgement)
        return tally.cell_run(self._batch, self._judgements, self._causes)


def _plan(source: Source, offer: Offer, selection: Selection) -> Plan:
    plan = Plan(selection, offer.operators, offer.sample)
    for operator in offer.lacking_mode:
        if len(modes := plan.modes(operator)) > 1:
            raise UsageError(
                f"{operator} in {source.text} has no mode parameter: add one, or say which mode "
                f"it implements, as in -k {min(modes)}"
            )
    if not any(plan.batches()):
        raise UsageError(
            f"the selection matches no case of {source.text}, "
            f"which offers {', '.join(offer.operators)}"
        )
    return plan


class Loaded:
    """A target in its workers, with the plan of its cases."""

    def __init__(self, source: Source, pool: Pool, selection: Selection, settings: Settings):
        self._pool, self._progress = pool, settings.progress
        self.plan = _plan(source, pool.offer, selection)
        self.environment = environment(pool.installed)
        shard = None
        if selection.shard:
            index, count = selection.shard
            shard = Shard(index=index, count=count, matrix=self.plan.keep_shard(index, count))
        self.subject = Subject(
            name=source.name,
            about=pool.offer.about,
            command=["opconform", "check", *source.arguments, *settings.arguments],
            lacking=self.plan.lacking,
            sampled_from=self.plan.sampled_from,
            shard=shard,
        )

    def run(self, cells: Sequence[Cell], earlier: Earlier | None = None) -> TargetRun:
        jobs = (_Job(batch, earlier) for batch in map(self.plan.batch, cells) if batch.lots)
        finished = map(_Job.count, self._pool.each(lambda worker, job: job.run(worker), jobs))
        name = self.subject.name
        return tally.target_run(self.subject, self._progress(finished, name, len(cells)))


@contextmanager
def load(source: Source, selection: Selection, settings: Settings) -> Iterator[Loaded]:
    """Raises UsageError if the target cannot be loaded or has no selected case."""
    pool = settings.pool(source, len(selection.cases))
    pool.chores = selection.drawing()
    with pool:
        yield Loaded(source, pool, selection, settings)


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


def chosen(selection: Selection, settings: Settings) -> Chosen:
    return Chosen(
        tier=selection.tier,
        seed=selection.seed,
        keywords=selection.expression.text if selection.expression else None,
        cases=list(map(case_id, selection.cases)),
        sample=selection.sample,
        convention=selection.convention,
        allow=list(settings.allow),
        own=list(map(case_id, selection.own)),
    )


def check(
    sources: Sequence[Source], selection: Selection, settings: Settings, notes: Sequence[str] = ()
) -> Run:
    """Raises UsageError if any target cannot be loaded or has no selected case."""
    for source in sources:
        source.check()
    targets = []
    earlier: Earlier | None = {} if len(sources) > 1 else None
    for source in sources:
        with load(source, selection, settings) as loaded:
            targets.append(loaded.run(loaded.plan.cells, earlier))
    return Run(
        environment=loaded.environment,
        selection=chosen(selection, settings),
        notes=list(notes),
        witness=witness(targets),
        targets=targets,
    )
