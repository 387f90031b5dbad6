"""The analysis of a short failing resize: its border, and then the table of each axis."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis import sums
from opconform.conformance.diagnosis.finding import Explanation, Picture
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, relative_error, wrong_mask
from opconform.conformance.diagnosis.pictures import picture
from opconform.conformance.diagnosis.planes import mixed_planes
from opconform.conformance.diagnosis.resize import arithmetic, fitting, impulses
from opconform.conformance.diagnosis.resize.fixes import border_fix
from opconform.conformance.diagnosis.resize.impulses import Reading
from opconform.conformance.diagnosis.resize.lengths import lowered
from opconform.conformance.judging.judge import Trial
from opconform.spec.answers import widen
from opconform.spec.dtypes import DTYPES, Array, value_range
from opconform.spec.resize.convention import Axis, Resize
from opconform.spec.resize.plan_answers import at_border
from opconform.spec.resize.taps import span


def _near_edge(plan: Resize) -> Array:
    """Also the outputs that read an edge source, or that are themselves at an end."""
    marked = at_border(plan)
    for position, axis in plan.axes:
        first, last = span(axis)
        along = (first <= 0) | (last >= axis.in_size - 1)
        along[[0, -1]] = True
        np.moveaxis(marked, position, 0)[along] = True
    return marked


def is_at_edge(trial: Trial) -> bool:
    wrong = wrong_mask(trial)
    return wrong is not None and not (wrong & ~_near_edge(lowered(trial.case))).any()


def _readings(lab: Lab, case: Case, wrong: Array) -> Iterator[tuple[int, Axis, Reading]]:
    # A line through the middle of a plane that is wrong keeps clear of the other axes' borders.
    line = list(map(int, np.unravel_index(int(wrong.argmax()), wrong.shape)))
    for position, axis in lowered(case).axes:
        line[position] = axis.out_size // 2
    for position, axis in lowered(case).axes:
        if reading := impulses.read(lab, case, position, tuple(line)):
            yield position - wrong.ndim, axis, reading


def _picture(position: int, axis: Axis, reading: Reading) -> Picture:
    caption = f"Taps of axis {position}, {axis.in_size} -> {axis.out_size}"
    return picture(caption, fitting.matrix(axis), reading.weights)


def pictured(lab: Lab, case: Case) -> Picture | None:
    """The first table of a short failing case that differs from the right one."""
    if (key := (pictured, case_id(case))) not in lab.memory:
        wrong = wrong_mask(lab.trial(case))
        readings = () if wrong is None else _readings(lab, case, wrong)
        differing = (each for each in readings if fitting.first_wrong_row(each[2], each[1]))
        lab.memory[key] = next((_picture(*each) for each in differing), None)
    found: Picture | None = lab.memory[key]
    return found


def _border(lab: Lab, trial: Trial, wrong: Array) -> Diagnosis | None:
    """No known border gives this output, so it is measured, and has a fix only if that is plain."""
    plan, got = lowered(trial.case), trial.reply.values
    edge = _near_edge(plan)
    if (wrong & ~edge).any() or edge.mean() > 0.95 or arithmetic.is_rounding(trial):
        return None
    if got is not None and not np.isfinite(widen(got)).all():
        summary = "outputs at the edge read memory outside the input, or are never written"
        fix = f"write every output, and {border_fix(plan.convention)}"
        return Diagnosis(Explanation("border", summary, fix), fitted=True)
    rows = (fitting.first_wrong_row(r, axis) for _, axis, r in _readings(lab, trial.case, wrong))
    why = Explanation("border", "only outputs at the edge are wrong", follows=("border",))
    return Diagnosis(why, measured=next(filter(None, rows), ""), taps=pictured(lab, trial.case))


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


def _tables(lab: Lab, trial: Trial, wrong: Array) -> Diagnosis | None:
    case = trial.case
    for position, axis, reading in _readings(lab, case, wrong):
        if not fitting.differs(reading, axis):
            continue
        found = fitting.fit(reading, axis, case.call.mode.rpartition("/")[2])
        if not (found and found.fitted) and not impulses.is_linear(lab, case):
            return None
        if reading.leaks and not (found and found.fitted):
            why = Explanation("axes-mixed", "one axis acts on another", follows=("axes-mixed",))
            found = Diagnosis(why) if np.isfinite(reading.weights).all() else None
        if found and found.why.cause == "filter" and relative_error(trial) < 0.02:
            found = arithmetic.explain(lab, trial) or found
        measured = fitting.first_wrong_row(reading, axis)
        return found and replace(found, taps=_picture(position, axis, reading), measured=measured)
    mixed = mixed_planes(lab, trial) if relative_error(trial) > 0.05 else None
    return mixed or arithmetic.explain(lab, trial)


def analyse(lab: Lab, case: Case) -> Diagnosis | None:
    """For a failing case with no axis longer than `impulses.LONGEST`, and no known mistake."""
    if (key := (analyse, case_id(case))) not in lab.memory:
        trial, found = lab.trial(case), None
        if (wrong := wrong_mask(trial)) is not None:
            found = (
                sums.narrow_sums(lab, trial)
                or arithmetic.of_integers(lab, trial)
                or _border(lab, trial, wrong)
                or _offset(lab, case)
                or _tables(lab, trial, wrong)
            )
        lab.memory[key] = found
    known: Diagnosis | None = lab.memory[key]
    return known
