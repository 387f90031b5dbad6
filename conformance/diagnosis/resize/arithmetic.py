"""Faults of a resize that has the right formulas, and works them out in the wrong way."""

import itertools
from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis import sums
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, is_off_by_little, relative_error
from opconform.conformance.diagnosis.resize.emulation import tie_sides
from opconform.conformance.diagnosis.resize.fixes import formula, precision_fix
from opconform.conformance.diagnosis.resize.lengths import (
    lowered,
    pairs,
    plain_axes,
    with_lengths,
    with_pairs,
)
from opconform.conformance.diagnosis.resize.probes import alone
from opconform.conformance.diagnosis.values import altered_copies
from opconform.conformance.judging.comparison import admits
from opconform.conformance.judging.judge import Trial
from opconform.spec import bound
from opconform.spec.answers import widen
from opconform.spec.dtypes import is_integral, saturation
from opconform.spec.resize.convention import Filter
from opconform.spec.resize.plan_answers import answer, gather, tables
from opconform.spec.resize.taps import coordinates

# Float16 cannot hold its coordinates, while 16.16 fixed point still errs only near a tie.
_LONG = (2500, 3001)
_RULE = "accuracy.bound.1"


def _at_ties(trial: Trial) -> bool:
    """Whether each wrong output copies the source on the other side of a near tie."""
    plan, got = lowered(trial.case), trial.reply.values
    if not plan.copies or got is None or got.shape != plan.out_shape or not got.size:
        return False
    sides = []
    for position, axis in plan.axes:
        c = coordinates(axis)
        slip = 2.0**-15 * (np.maximum(c, np.arange(len(c))) + 2)
        sides.append([(position, index) for index in tie_sides(axis, c, slip)])
    unexplained = np.ones(got.shape, bool)
    for chosen in itertools.product(*sides):
        wrong = gather(trial.x, chosen).compare(got.astype(trial.x.dtype)).wrong
        unexplained &= False if wrong is None else wrong
    return not unexplained.any()


def ties(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For a nearest whose formula is right. A long axis tells rounding from a narrow type."""
    if not _at_ties(trial):
        return None
    case, right = trial.case, lowered(trial.case).convention
    fix = f"{formula(right)}, in the convention's own precision and order"
    if case.operator.witnessed:
        fix = f"{formula(right)}, in integers, or times float32(in) / float32(out)"
    summary = "where a coordinate is a whole number, or a hair from one, it picks the other source"
    why = Explanation("index-rounding", summary, fix)
    single = with_lengths(case, dict.fromkeys(plain_axes(case), 1))
    for long in (alone(single, position, _LONG) for position in pairs(case)):
        if lab.fails(long) and not _at_ties(lab.trial(long)):
            why = replace(why, follows=("precision",))
    return Diagnosis(
        why, True, measured="each wrong output is the source on the other side of a tie"
    )


def is_rounding(trial: Trial) -> bool:
    """Whether integers are off by so little that it says nothing about where they came from."""
    return is_off_by_little(trial) and not lowered(trial.case).copies


def of_integers(lab: Lab, trial: Trial) -> Diagnosis | None:
    case, got, plan = trial.case, trial.reply.values, lowered(trial.case)
    if got is None or got.shape != plan.out_shape or plan.copies or not is_integral(got.dtype):
        return None
    fix = f"round by {plan.convention.integer} and saturate (opconform spec convention.integer)"
    if case.operator.witnessed:
        fix = "use PyTorch's fixed point (opconform spec resize.uint8)"
    why = Explanation(
        "integer-rounding",
        "integer results are rounded differently, though the same sources are read",
        fix,
    )
    if is_rounding(trial):
        return Diagnosis(why, True, measured="no value is off by more than 2")
    if plan.margins:
        return sums.integer_overflow(lab, trial)
    exact, (low, high) = bound.forward(widen(trial.x), tables(plan)).exact, saturation(got.dtype)
    is_near = np.abs(widen(got) - exact.clip(low, high)) <= 2
    if is_near.all():
        return Diagnosis(why, True, measured="no value is more than 2 from what floats would give")
    if (is_near | (exact < low) | (exact > high)).all():
        summary = "a result beyond the dtype's range does not saturate"
        return Diagnosis(replace(why, summary=summary), True)
    return sums.integer_overflow(lab, trial)


def _at_exact_sizes(case: Case) -> Case:
    """Lengths of about the same size, at which every coordinate is a short binary fraction."""
    corner = int(lowered(case).convention.corners)
    exact = {}
    for at, (n, m) in pairs(case).items():
        n2, m2 = (2 ** (length - 1).bit_length() for length in (n, m))
        if n2 == m2 and n != m:
            n2, m2 = (n2, 2 * m2) if n < m else (2 * n2, m2)
        exact[at] = n2 + corner, m2 + corner
    return with_pairs(case, exact)


def _slips(lab: Lab, trial: Trial) -> bool:
    """Whether coordinates that are off by a small share of their size give the error."""
    case, plan = trial.case, lowered(trial.case)
    longest = max(max(pair) for pair in pairs(case).values())
    unit = replace(bound.roundoff(trial.x.dtype), coordinate=min(2.0**-17, 0.02 / longest))
    is_within = admits(answer(trial.x, plan, unit), trial.reply.values)
    # A step of 1.25 leaves nothing to round in a coordinate, but gives a filter a ragged width.
    corner = int(plan.convention.corners)
    exact = with_pairs(case, dict.fromkeys(pairs(case), (20 + corner, 16 + corner)))
    return is_within and lab.passes(replace(case, data="constant")) and not lab.fails(exact)


def _rounded_weights(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For an error that scales with the input."""
    if lowered(trial.case).convention.filter is Filter.BINS:
        return None
    fix = precision_fix(sums.wider_type(trial))
    why = Explanation("precision", "coordinates or weights are rounded too coarsely", fix, _RULE)
    if _slips(lab, trial):
        return Diagnosis(why, measured="a slip in the last bits of each coordinate gives the error")
    # With antialias, such sizes also have windows of a special width.
    is_slight = relative_error(trial) < 0.02 and not lowered(trial.case).convention.antialias
    if is_slight and lab.passes(_at_exact_sizes(trial.case)):
        return Diagnosis(why, measured="it is right at sizes whose coordinates need no rounding")
    return None


def explain(lab: Lab, trial: Trial) -> Diagnosis | None:
    if lowered(trial.case).copies:
        return altered_copies(trial)
    if is_integral(trial.x.dtype):
        return of_integers(lab, trial)
    return sums.narrow_sums(lab, trial) or _rounded_weights(lab, trial)
