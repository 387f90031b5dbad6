"""The plainest case that fails like a given one. Many failures of a cell come down to a few."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.fitting.model import Model
from opconform.conformance.diagnosis.lab import Lab
from opconform.conformance.diagnosis.shrink import shrink
from opconform.spec.dtypes import DTYPES, FLOATS

T = TypeVar("T")

# In taps. A case that reads more is shrunk.
HANDY = 20_000
_TRIES_TO_SHRINK = 40


def once(experiment: Callable[[Lab, Case], T], lab: Lab, case: Case) -> T:
    """Its result, which the lab remembers."""
    if (key := (experiment, case_id(case))) not in lab.memory:
        lab.memory[key] = experiment(lab, case)
    found: T = lab.memory[key]
    return found


def has_values(lab: Lab, case: Case) -> bool:
    """Whether a failing case has real numbers to work on, in a dtype that a model can imitate."""
    is_real = case.dtype in FLOATS or DTYPES[case.dtype].kind in "iu"
    return is_real and 0 not in case.shape + case.forward_shape and lab.fails(case)


def plainest(lab: Lab, model: Model, case: Case) -> Case:
    """A failing case without what its fault does not need, and small if it can be."""
    if (key := (plainest, case_id(case))) not in lab.memory:
        lab.memory[key] = _plainest(lab, model, case)
    found: Case = lab.memory[key]
    return found


def _plainest(lab: Lab, model: Model, case: Case) -> Case:
    symptom = lab.judgement(case).symptom

    def fails_alike(other: Case) -> bool:
        return lab.fails(other) and lab.judgement(other).symptom is symptom

    tried = {case_id(case)}
    while other := next((each for each in model.plainer(case) if case_id(each) not in tried), None):
        tried.add(case_id(other))
        case = other if fails_alike(other) else case
    if model.cost(case) <= HANDY:
        return case
    small = shrink(case, fails_alike, _TRIES_TO_SHRINK)
    noisy = replace(small, data=case.data)
    return noisy if fails_alike(noisy) else small
