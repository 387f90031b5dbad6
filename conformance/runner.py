"""A check from start to end: targets and a selection in, a saved run out."""

import platform
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opconform import __version__
from opconform.conformance.cases import Case
from opconform.conformance.diagnosis.cell import diagnose
from opconform.conformance.diagnosis.finding import Part
from opconform.conformance.diagnosis.merge import findings
from opconform.conformance.ids import case_id
from opconform.conformance.judge import Judgement
from opconform.conformance.pool import Pool, Worker
from opconform.conformance.record import Chosen, Environment, Group, Run, TargetRun
from opconform.conformance.selection import Plan, Selection
from opconform.conformance.tally import Tally
from opconform.conformance.witness import Installed
from opconform.implementations.errors import UsageError
from opconform.implementations.targets import Offer, Source
from opconform.spec.answers import ALLOWANCES

# Wraps the finished batches of a target, given its name and their number, to show progress.
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]


@dataclass(frozen=True, kw_only=True)
class Settings:
    jobs: int
    timeout: float
    allow: Sequence[str] = ()
    progress: Progress = lambda batches, name, count: batches


@dataclass(frozen=True)
class Outcome:
    """One cell: its cases, their judgements, and each cause with the places of its cases."""

    cases: Sequence[Case]
    judgements: list[Judgement]
    causes: list[tuple[Part, list[int]]]


def _check_cell(worker: Worker, cases: Sequence[Case]) -> Outcome:
    judgements = worker.judge(cases)
    return Outcome(cases, judgements, diagnose(worker, cases, judgements))


def _plan(source: Source, offer: Offer, selection: Selection) -> Plan:
    if not (selection.sample or selection.cases):
        selection = replace(selection, sample=offer.sample)
    plan = Plan(selection, offer.operators)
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


def _check_target(
    source: Source, selection: Selection, settings: Settings
) -> tuple[TargetRun, list[Group], Installed]:
    tally = Tally()
    jobs = min(settings.jobs, len(selection.cases) or settings.jobs)
    allowed = frozenset(rule for rule, word in ALLOWANCES.items() if word in settings.allow)
    with Pool(source, jobs, settings.timeout, allowed) as pool:
        plan = _plan(source, pool.offer, selection)
        finished = pool.each(_check_cell, plan.batches())
        for outcome in settings.progress(finished, source.name, len(plan.cells)):
            tally.parts += (part for part, _ in outcome.causes)
            for case, judgement in zip(outcome.cases, outcome.judgements, strict=True):
                tally.add(case, judgement)
    allowing = [word for allowance in settings.allow for word in ("--allow", allowance)]
    replay = ["opconform", "check", *source.arguments, *allowing]
    run = TargetRun(
        name=source.name,
        about=pool.offer.about,
        counts=tally.counts,
        findings=findings(tally.parts, tally.computed_in, replay),
        excused=tally.excused.listed(),
        unsupported=tally.unsupported.listed(),
        computed=tally.computed,
        compared=tally.compared,
        identical=tally.identical,
        nan_bits_changed=tally.nan_bits_changed,
        worst_of_bound=tally.worst_of_bound,
        sampled_from=plan.sampled_from,
        cells=tally.cells,
    )
    return run, tally.departures.listed(), pool.installed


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


def check(
    sources: Sequence[Source], selection: Selection, settings: Settings, notes: Sequence[str] = ()
) -> Run:
    """Raises UsageError if any target cannot be loaded or has no selected case."""
    for source in sources:
        source.check()
    targets = []
    departures: dict[tuple[str, str], Group] = {}
    for source in sources:
        target, seen, installed = _check_target(source, selection, settings)
        targets.append(target)
        departures |= {(group.op, group.reason): group for group in seen}
    return Run(
        environment=environment(installed),
        selection=Chosen(
            tier=selection.tier,
            seed=selection.seed,
            keywords=selection.expression.text if selection.expression else None,
            cases=[case_id(case) for case in selection.cases],
            sample=selection.sample,
            convention=selection.convention,
            allow=list(settings.allow),
        ),
        notes=list(notes),
        witness=list(departures.values()),
        targets=targets,
    )
