"""The analysis of a short failing resize: its border, and then the table of each axis."""

from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, relative_error, wrong_mask
from opconform.conformance.diagnosis.pictures import picture
from opconform.conformance.diagnosis.planes import mixed_planes
from opconform.conformance.diagnosis.resize import fitting, impulses
from opconform.conformance.diagnosis.resize.mistakes import border_fix, wrong_borders
from opconform.conformance.diagnosis.values import altered_copies
from opconform.conformance.judging.comparison import admits
from opconform.conformance.judging.judge import Trial
from opconform.spec.answers import widen
from opconform.spec.dtypes import DTYPES, Array, is_integral, value_range
from opconform.spec.resize.by_convention import ByConvention
from opconform.spec.resize.convention import Convention, Filter, Resize
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.plan_answers import answer, at_border
from opconform.spec.resize.taps import span

MIXED_AXES_FIX = "give each axis its own input length, output length and step"


def lowered(case: Case) -> Resize:
    assert isinstance(case.call, Interpolate | ByConvention)
    return case.call.lower(case.shape, DTYPES[case.dtype])


def _near_edge(plan: Resize) -> Array:
    """Also the outputs that read an edge source alone, or that are themselves at an end."""
    marked = at_border(plan)
    for position, axis in plan.axes:
        first, last = span(axis)
        along = (last <= 0) | (first >= axis.in_size - 1)
        along[[0, -1]] = True
        np.moveaxis(marked, position, 0)[along] = True
    return marked


def _with(plan: Resize, convention: Convention) -> Resize:
    return replace(plan, axes=tuple((at, replace(a, convention=convention)) for at, a in plan.axes))


def is_rounding(trial: Trial) -> bool:
    """Whether integers are off by so little that it says nothing about where they came from."""
    found = trial.judgement.difference
    inexact = is_integral(trial.x.dtype) and not lowered(trial.case).copies
    return inexact and found is not None and found.largest_error <= 2


def _border(trial: Trial, plan: Resize, wrong: Array) -> Diagnosis | None:
    edge, right = _near_edge(plan), plan.convention
    if (wrong & ~edge).any() or edge.mean() > 0.9 or is_rounding(trial):
        return None
    summary = "only outputs at the edge are wrong"
    got = trial.reply.values
    if got is not None and not np.isfinite(widen(got)).all():
        summary = "outputs at the edge read memory outside the input, or are never written"
    for words, other in wrong_borders(right) if right.filter is not Filter.NEAREST else ():
        if not right.is_fixed and admits(answer(trial.x, _with(plan, other)), got):
            summary = words
    return Diagnosis(Explanation("border", summary, border_fix(right)), fitted=True)


def _offset(lab: Lab, case: Case) -> Diagnosis | None:
    """For integers that all come back too high or too low by the same amount."""
    dtype = DTYPES[case.dtype]
    if dtype.kind not in "iu":
        return None
    low, high = (min(max(end, -1024), 1023) for end in value_range(dtype))
    shifts = []
    for level in (low + (high - low) * fifths // 5 for fifths in (3, 4)):
        if (flat := lab.output(case, np.full(case.shape, level, dtype))) is None:
            return None
        shifts.append(float(np.median(flat)) - level)
    if abs(shifts[0]) <= 2 or abs(shifts[0] - shifts[1]) > 2:
        return None
    summary = "every result is off by the same amount, as if a zero point were wrong"
    fix = "take the zero point off before the sum, and add the same one back after it"
    return Diagnosis(Explanation("value-cast", summary, fix), fitted=True)


def arithmetic(trial: Trial) -> Diagnosis | None:
    """For a case whose taps are right."""
    case, error = trial.case, relative_error(trial)
    if lowered(case).copies:
        return altered_copies(trial)
    if not is_integral(DTYPES[case.dtype]):
        why = Explanation(
            "precision",
            "the taps are right, but the arithmetic is less precise than the dtype allows",
            "keep coordinates, weights and sums in float32 or wider, and round once at the end",
            "accuracy.bound.1",
        )
        return Diagnosis(why) if error < 0.05 else None
    convention = lowered(case).convention
    fix = f"round by {convention.integer} and saturate (opconform spec convention.integer)"
    if case.operator.witnessed:
        fix = "use PyTorch's fixed point (opconform spec resize.uint8)"
    summary = "the taps are right, but integers are rounded in another way"
    if error > 0.5:
        summary = "the taps are right, but a result beyond the dtype's range does not saturate"
    return Diagnosis(Explanation("integer-rounding", summary, fix), fitted=True)


def _tables(lab: Lab, trial: Trial, plan: Resize, wrong: Array) -> Diagnosis | None:
    case = trial.case
    # A line through the middle of a plane that is wrong keeps clear of the other axes' borders.
    line = list(np.unravel_index(int(wrong.argmax()), wrong.shape))
    for position, axis in plan.axes:
        line[position] = np.intp(axis.out_size // 2)
    for position, axis in plan.axes:
        reading = impulses.read(lab, case, position, tuple(map(int, line)))
        if reading is None:
            return None
        if not fitting.differs(reading, axis):
            continue
        mode = case.call.mode.rpartition("/")[2]
        found = fitting.fit(reading, axis, mode)
        if not (found and found.fitted) and not impulses.is_linear(lab, case):
            return None
        if reading.leaks and not (found and found.fitted):
            why = Explanation("axes-mixed", "one axis acts on another", MIXED_AXES_FIX)
            found = Diagnosis(why) if np.isfinite(reading.weights).all() else None
        caption = f"Taps of axis {position - wrong.ndim}, {axis.in_size} -> {axis.out_size}"
        taps = picture(caption, fitting.matrix(axis), reading.weights)
        return found and replace(found, taps=taps)
    mixed = mixed_planes(lab, trial) if relative_error(trial) > 0.05 else None
    return mixed or arithmetic(trial)


def analyse(lab: Lab, case: Case) -> Diagnosis | None:
    """For a failing case with no axis longer than `impulses.LONGEST`."""
    key = case_id(case)
    if key not in lab.analysed:
        trial, plan, found = lab.trial(case), lowered(case), None
        if (wrong := wrong_mask(trial)) is not None:
            found = (
                _border(trial, plan, wrong)
                or _offset(lab, case)
                or _tables(lab, trial, plan, wrong)
            )
        lab.analysed[key] = found
    return lab.analysed[key]
