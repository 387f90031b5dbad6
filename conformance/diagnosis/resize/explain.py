"""Why a resize is wrong. Typical sizes are tried first, since tiny cases fit too many stories."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, relative_error
from opconform.conformance.diagnosis.planes import mixed_planes, some_planes
from opconform.conformance.diagnosis.resize import impulses, tables
from opconform.conformance.diagnosis.resize.fitting import PRECISION_FIX
from opconform.conformance.diagnosis.resize.lengths import (
    Pair,
    pairs,
    plain_axes,
    with_lengths,
    with_pairs,
)
from opconform.conformance.diagnosis.resize.mistakes import formula
from opconform.conformance.diagnosis.resize.tables import lowered
from opconform.conformance.judging.comparison import admits, expectation
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.reply import Symptom
from opconform.spec.answers import widen
from opconform.spec.resize.convention import Rounding
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.plan_answers import gather
from opconform.spec.resize.taps import coordinates

# Primes, so that no coordinate is a tie.
_TYPICAL = (13, 29)
_TYPICAL_VOLUME = (11, 17)
# Float16 cannot hold its coordinates, while 16.16 fixed point still errs only near a tie.
_LONG = (2500, 3001)
_SMALL = 20_000


def _plain(case: Case) -> Case:
    leading = {at: min(max(case.shape[at], 1), 5) for at in plain_axes(case)}
    return with_lengths(replace(case, data="noise", seed=0), leading)


def _square(case: Case, pair: Pair) -> Case:
    """The pair on the last three resized axes, so that mixing them up does no harm."""
    resized = list(pairs(case))
    return with_pairs(
        _plain(case), dict.fromkeys(resized, (1, 1)) | dict.fromkeys(resized[-3:], pair)
    )


def _alone(case: Case, position: int, pair: Pair) -> Case:
    return with_pairs(_plain(case), dict.fromkeys(pairs(case), (2, 2)) | {position: pair})


def typical(case: Case) -> list[Case]:
    """Growing and shrinking. The way that the case itself goes comes first."""
    short, long = _TYPICAL if len(pairs(case)) < 3 else _TYPICAL_VOLUME
    ways = [(short, long), (long, short)]
    grows = any(n < m for n, m in pairs(case).values())
    return [_square(case, pair) for pair in (ways if grows else ways[::-1])]


def _at_ties(trial: Trial) -> bool:
    """Whether each wrong output copies the source on the other side of a near tie."""
    plan, got = lowered(trial.case), trial.reply.values
    if not plan.copies or got is None or got.shape != plan.out_shape or not got.size:
        return False
    sides = []
    for position, axis in plan.axes:
        rounding, c = axis.convention.rounding, coordinates(axis)
        c += {Rounding.FLOOR: 0.0, Rounding.CEIL: 1.0}.get(rounding, 0.5)
        slip = np.minimum(2.0**-15 * (np.maximum(c, np.arange(len(c))) + 1), 0.3)
        indices = (np.floor(c + way * slip).astype(np.int64) for way in (-1, 1))
        sides.append([(position, index.clip(0, axis.in_size - 1)) for index in indices])
    unexplained = np.ones(got.shape, bool)
    for chosen in itertools.product(*sides):
        wrong = gather(trial.x, chosen).compare(got.astype(trial.x.dtype)).wrong
        unexplained &= False if wrong is None else wrong
    return not unexplained.any()


def _index_arithmetic(lab: Lab, case: Case) -> Diagnosis:
    """For a nearest whose formula is right. A long axis tells rounding from a narrow type."""
    for position in pairs(case):
        long = _alone(with_lengths(case, dict.fromkeys(plain_axes(case), 1)), position, _LONG)
        if lab.fails(long) and not _at_ties(lab.trial(long)):
            summary = (
                "indices drift on long axes: coordinates are kept in a narrow type, or added up"
            )
            return Diagnosis(Explanation("precision", summary, PRECISION_FIX), fitted=True)
    fix = f"{formula(lowered(case).convention)}, in the convention's own precision and order"
    if case.operator.witnessed:
        fix = (
            f"{formula(lowered(case).convention)}, in integers, or times float32(in) / float32(out)"
        )
    summary = "where a coordinate is a whole number, or a hair from one, it picks the other source"
    return Diagnosis(Explanation("index-rounding", summary, fix), fitted=True)


def _ties(lab: Lab, trial: Trial) -> Diagnosis | None:
    return _index_arithmetic(lab, trial.case) if _at_ties(trial) else None


def _scale(lab: Lab, trial: Trial) -> Diagnosis | None:
    case, call = trial.case, trial.case.call
    if not isinstance(call, Interpolate) or not isinstance(call.scale_factor, tuple):
        return None
    if trial.judgement.symptom is not Symptom.VALUES or not lab.passes(with_pairs(case, {})):
        return None
    ratios = [m / n for n, m in pairs(case).values()]
    summary = "it is right by size, but wrong by scale_factor"
    fix = "the step is 1 / scale_factor, but in / out with recompute_scale_factor, corners or area"
    flipped = replace(call, recompute_scale_factor=not call.recompute_scale_factor)
    fitted = admits(expectation(replace(case, call=flipped), trial.x).answer, trial.reply.values)
    if (not fitted or np.allclose(ratios, call.scale_factor, rtol=1e-5)) and _at_ties(trial):
        return None
    if fitted and call.recompute_scale_factor:
        summary = "recompute_scale_factor is ignored"
    elif fitted and all(m in (n, 2 * n) for n, m in pairs(case).values()):
        summary = "where out is in or 2 * in, it takes a shortcut, though the scale is not 1 or 2"
        return Diagnosis(Explanation("scale", summary, fix, "resize.step.1"), fitted=True)
    elif fitted:
        summary = "the step is in / out, although a scale_factor was given"
    # A narrow type may hold the step of a size exactly, and not that of a scale.
    follows = () if fitted else ("precision",)
    return Diagnosis(Explanation("scale", summary, fix, "resize.step.1", follows=follows), fitted)


def _unit_axis(lab: Lab, trial: Trial) -> Diagnosis | None:
    if relative_error(trial) < 1e-4:
        return None
    case = trial.case if trial.case.elements < _SMALL else _plain(trial.case)
    units = {at: pair for at, pair in pairs(case).items() if 1 in pair}

    def lengthened(length: int) -> Case:
        def longer(own: int, other: int) -> int:
            return length if own == 1 else min(own, 20) * length + (own != other)

        return with_pairs(case, {at: (longer(n, m), longer(m, n)) for at, (n, m) in units.items()})

    if not units or case.elements > _SMALL or not lab.fails(case):
        return None
    if not lab.passes(lengthened(2), lengthened(3)):
        return None
    outputs = {at: (n, 2) for at, (n, m) in units.items() if m == 1}
    side = "output" if outputs and lab.passes(with_pairs(case, outputs)) else "input"
    right = lowered(case).convention
    fix = "with aligned corners, the step is 0 if out is 1" if right.corners else formula(right)
    why = Explanation("unit-axis", f"an {side} length of 1 is mishandled", fix)
    return Diagnosis(why if not right.corners else replace(why, rule="resize.step.2"))


def _longest(case: Case) -> int:
    """The longest side of a square that is quick to analyse."""
    return impulses.LONGEST if len(pairs(case)) < 3 else 24


def _own_pairs(case: Case) -> Iterator[Pair]:
    """Each pair of the case, as a multiple that is long enough to read, and then as it is."""
    for n, m in dict.fromkeys(reversed(pairs(case).values())):
        times = min(-(-8 // min(n, m)), _longest(case) // max(n, m))
        yield from ((n * k, m * k) for k in dict.fromkeys((times, 1)) if times)


def _mixes_axes(lab: Lab, trial: Trial) -> bool:
    """For a case whose own pairs pass as squares."""
    case, lengths = trial.case, pairs(trial.case)
    if len(set(lengths.values())) < 2 or not lab.passes(_square(case, (5, 7))):
        return False
    uneven = dict(zip(lengths, itertools.cycle(((4, 9), (7, 5), (3, 4))), strict=False))
    others = [with_pairs(_plain(case), uneven)]
    if all(max(pair) <= _longest(case) for pair in lengths.values()):
        others.append(with_pairs(_plain(case), {}))
    return any(lab.fails(each) and relative_error(lab.trial(each)) > 0.05 for each in others)


def _own_sizes(lab: Lab, trial: Trial) -> Diagnosis | None:
    case = trial.case
    for pair in _own_pairs(case):
        if lab.fails(square := _square(case, pair)):
            return tables.analyse(lab, square)
    if _mixes_axes(lab, trial):
        summary = "it is right when all axes have the same sizes, and wrong when they differ"
        return Diagnosis(Explanation("axes-mixed", summary, tables.MIXED_AXES_FIX))
    short = all(max(pair) <= impulses.LONGEST for pair in pairs(case).values())
    if short:
        return tables.analyse(lab, case)
    if tables.is_rounding(trial):
        return tables.arithmetic(trial)
    if found := mixed_planes(lab, trial):
        return found
    got = trial.reply.values
    if lowered(case).copies and got is not None and np.isin(widen(got), widen(trial.x)).all():
        return _index_arithmetic(lab, case)
    summary = "it is right on short axes, but loses precision on long ones"
    fix = "keep coordinates and sums in float32 or wider; multiply by the step, do not add it up"
    return Diagnosis(Explanation("precision", summary, fix, "accuracy.bound.1"))


def _sizes_exchanged(trial: Trial) -> Diagnosis | None:
    got, expected = trial.reply.values, trial.case.result_shape
    if got is None or sorted(got.shape) != sorted(expected):
        return None
    summary = "the lengths of the result are in the wrong order"
    return Diagnosis(
        Explanation("axes-mixed", summary, "size lists the axes outermost first"), True
    )


def explain_resize(lab: Lab, trial: Trial) -> Diagnosis | None:
    case, symptom, got = trial.case, trial.judgement.symptom, trial.reply.values
    if 0 in case.shape + case.forward_shape:
        return None
    if symptom is not Symptom.VALUES:
        shaped = _sizes_exchanged(trial) if symptom is Symptom.SHAPE else None
        by_scale = getattr(case.call, "scale_factor", None) and lab.passes(with_pairs(case, {}))
        return shaped or (None if by_scale else _unit_axis(lab, trial))
    probe = next(filter(lab.fails, typical(case)), None)
    if probe is None or lab.trial(probe).judgement.symptom is not symptom:
        tests = (some_planes, _scale, _ties, _unit_axis, _own_sizes)
        return next(filter(None, (test(lab, trial) for test in tests)), None)
    found = tables.analyse(lab, probe)
    divided_by_zero = (
        any(1 in pair for pair in pairs(case).values())
        and all(
            each is not None and np.isfinite(widen(each)).all()
            for each in (trial.x, lab.trial(probe).reply.values)
        )
        and got is not None
        and np.isnan(widen(got)).all()
    )
    if divided_by_zero:
        why = Explanation(
            "unit-axis",
            "a length of 1 gives NaN",
            "with aligned corners, the step is 0 if out is 1",
        )
        return Diagnosis(why)
    return found
