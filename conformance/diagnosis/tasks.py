"""The steps of a diagnosis that run in a worker. A crash in one loses only that step."""

from dataclasses import replace

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis import example
from opconform.conformance.diagnosis.context import Context, context
from opconform.conformance.diagnosis.explain import explain
from opconform.conformance.diagnosis.family import families
from opconform.conformance.diagnosis.finding import Example
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, OutOfTime, lab_for
from opconform.conformance.diagnosis.shrink import shrink
from opconform.conformance.judging.judge import Judge

_TRIES = 150
# Each try of a case this large takes milliseconds, and it cannot get much smaller.
_LARGE, _TRIES_IF_LARGE = 60_000, 12

# The fork server imports this module, and so spares each worker the import of the families.
families()


def diagnose_case(judge: Judge, item: tuple[Case, Context]) -> Diagnosis | bool:
    """False if the time for experiments ran out."""
    try:
        return explain(lab_for(judge, item[0].cell), *item)
    except OutOfTime:
        return False


def _smallest(lab: Lab, case: Case, cause: str) -> Case:
    """The smallest case that has the same symptom, and is put down to the same cause."""
    symptom = lab.trial(case).judgement.symptom
    tries = _TRIES_IF_LARGE if case.elements > _LARGE else _TRIES
    # Lengths of 1 make the best examples, but are also where other faults live.
    for least in (1, 2):
        small = shrink(
            case, lambda each: lab.trial(each).judgement.symptom is symptom, tries, least
        )
        if explain(lab, small, context(lab.judge, small)).why.cause == cause:
            return small
    return case


def make_example(judge: Judge, item: tuple[Case, Diagnosis]) -> Example | bool:
    """False if the case no longer fails, or the time for experiments ran out."""
    case, diagnosis = item
    lab = lab_for(judge, case.cell)
    try:
        if diagnosis.why.cause != "stale-state":
            case = _smallest(lab, replace(case, after=None), diagnosis.why.cause)
        trial = lab.trial(case)
    except OutOfTime:
        return False
    return trial.judgement.fails and example.full(judge.target, trial, diagnosis.taps)
