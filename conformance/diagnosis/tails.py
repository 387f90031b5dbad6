"""Faults that lose the end of an axis, in any operator."""

from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, wrong_mask
from opconform.conformance.judging.judge import Trial
from opconform.spec.dtypes import Array

_GRID_LIMIT = 65535
# A multiple of every vector width and block size.
_WHOLE_BLOCKS = 1024


def _suffix_start(along: Array) -> int | None:
    """Where the wrong places begin, if nearly all from there on are wrong."""
    start = int(along.argmax())
    return start if along[start:].mean() >= 0.75 else None


def _along(wrong: Array, position: int) -> Array:
    return np.asarray(
        np.moveaxis(wrong, position, 0).reshape(wrong.shape[position], -1).any(axis=1)
    )


def _wrong(trial: Trial) -> Array | None:
    """The wrong elements, if each axis of the result that failed stands for that axis of `x`."""
    case, wrong = trial.case, wrong_mask(trial)
    if wrong is None or wrong.shape != case.result_shape or wrong.ndim != len(case.shape):
        return None
    return wrong if trial.judgement.fails else None


def _narrowed(case: Case, position: int, length: int) -> Case:
    """With this length on one axis of the result, and few elements on the others."""
    family = family_of(case.op)
    narrow = family.narrowed(replace(case, data="noise", seed=0), position)
    return family.with_result_length(narrow, position, length)


def _is_wrong_at_end(lab: Lab, case: Case, position: int, whole: int) -> bool:
    wrong = _wrong(lab.trial(case)) if lab.fails(case) else None
    if wrong is None:
        return False
    at_flat_end = wrong.size - wrong.argmax() < _WHOLE_BLOCKS and wrong.mean() < 0.25
    return bool(at_flat_end or _along(wrong, position).argmax() >= whole)


def _loses_remainder(lab: Lab, case: Case, position: int) -> bool:
    """At several lengths, since a fault at the border may come and go with the ratio."""
    for whole in (_WHOLE_BLOCKS, 2 * _WHOLE_BLOCKS, 3 * _WHOLE_BLOCKS):
        if not lab.passes(_narrowed(case, position, whole)):
            return False
        if not _is_wrong_at_end(lab, _narrowed(case, position, whole + 3), position, whole):
            return False
    return True


def _stops_at(lab: Lab, case: Case, position: int, length: int) -> bool:
    if not lab.passes(*(_narrowed(case, position, n) for n in (length, length - 1))):
        return False
    masks = (_wrong(lab.trial(_narrowed(case, position, length + more))) for more in (3, 5))
    return all(mask is not None and _along(mask, position).argmax() == length for mask in masks)


def _stops_after(lab: Lab, case: Case, count: int) -> bool:
    last = len(case.shape) - 1
    longer = family_of(case.op).with_result_length(case, last, case.result_shape[last] + 3)
    wrong = _wrong(lab.trial(longer)) if lab.fails(longer) else None
    return wrong is not None and wrong.argmax() == count and count < _GRID_LIMIT // 2


def tail(lab: Lab, trial: Trial) -> Diagnosis | None:
    case, wrong = trial.case, _wrong(trial)
    if wrong is None or not wrong.ndim:
        return None
    flat = _suffix_start(wrong.ravel())
    for position in reversed(range(wrong.ndim)):
        start = _suffix_start(_along(wrong, position))
        if start is None and not (flat is not None and position == wrong.ndim - 1):
            continue
        axis = f"axis {position - wrong.ndim}"
        if _loses_remainder(lab, case, position):
            summary = f"the elements after the last whole vector or block on {axis} are wrong"
            fix = "handle the remainder: round the block count up, and check bounds inside"
        elif start and start % 4 == 0 and _stops_at(lab, case, position, start):
            summary = f"only the first {start:,} elements on {axis} are right"
            fix = "cover the whole axis: launch more blocks, or let each thread loop"
        else:
            continue
        return Diagnosis(Explanation("tail", summary, fix, "call.result.1"), fitted=True)
    if flat and flat % 64 == 0 and _stops_after(lab, case, flat):
        summary = f"only the first {flat:,} elements are right"
        fix = "cover the whole result: launch more blocks, or let each thread loop"
        return Diagnosis(Explanation("tail", summary, fix, "call.result.1"), fitted=True)
    return None
