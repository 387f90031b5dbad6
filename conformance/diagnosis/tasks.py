"""The steps of a diagnosis that run in a worker. A crash in one loses only that step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis import example
from opconform.conformance.diagnosis.context import Context, context
from opconform.conformance.diagnosis.explain import explain
from opconform.conformance.diagnosis.family import families, family_of
from opconform.conformance.diagnosis.finding import Example, Worst
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, OutOfTime, lab_for
from opconform.conformance.diagnosis.shrink import shrink
from opconform.conformance.judging.judge import Judge

_TRIES = 150
# Each try of a case this large takes milliseconds, and it cannot get much smaller.
_LARGE, _TRIES_IF_LARGE = 60_000, 12

# The fork server imports this module, and so spares each worker the import of the families.
families()


@dataclass(frozen=True)
class Step:
    """`experiment` takes a Lab, the case and the rest. `deadline` is by the clock of the day."""

    experiment: Callable[..., Any]
    deadline: float
    case: Case
    rest: tuple[Any, ...] = ()


def take(judge: Judge, step: Step) -> tuple[Any, ...]:
    """The experiment's result, or nothing if the time ran out."""
    lab = lab_for(judge, step.case.cell, step.deadline)
    try:
        lab.tick()
        return (step.experiment(lab, step.case, *step.rest),)
    except OutOfTime:
        return ()


def context_of(lab: Lab, case: Case) -> Context:
    return context(lab.judge, case)


def _smallest(lab: Lab, case: Case, diagnosis: Diagnosis) -> tuple[Case, Diagnosis]:
    """The smallest case that has the same symptom, and is shown to have the same cause."""
    symptom, why = lab.judgement(case).symptom, diagnosis.why
    tries = _TRIES_IF_LARGE if case.elements > _LARGE else _TRIES
    # Lengths of 1 make the best examples, but are also where other faults live.
    for least in (1, 2, 4):
        small = shrink(case, lambda each: lab.judgement(each).symptom is symptom, tries, least)
        own = explain(lab, small, context(lab.judge, small))
        is_alike = (own.why.cause, own.why.mechanism) == (why.cause, why.mechanism)
        if is_alike and own.fitted >= diagnosis.fitted:
            return small, replace(diagnosis, measured=own.measured)
    # A case that is shrunk to where the fault begins has no room left for the bisection.
    if why.cause == "tail" and not diagnosis.fitted and own.why.cause == "unexplained":
        return small, diagnosis
    return case, diagnosis


def make_example(lab: Lab, case: Case, diagnosis: Diagnosis) -> Example | None:
    """None if the case no longer fails."""
    case = replace(case, page=None)
    if diagnosis.why.cause != "stale-state":
        case, diagnosis = _smallest(lab, replace(case, after=None), diagnosis)
    trial = lab.trial(case)
    if not trial.judgement.fails:
        return None
    if diagnosis.fitted and not diagnosis.taps and 0 not in case.shape + case.forward_shape:
        diagnosis = replace(diagnosis, taps=family_of(case.op).picture(lab, case))
    return example.full(lab.judge.target, trial, diagnosis)


def make_worst(lab: Lab, case: Case) -> Worst | None:
    return example.worst(lab.trial(replace(case, page=None)))
