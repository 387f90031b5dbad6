"""Faults in a weighted sum of the first operand: terms that are lost, or a type too narrow."""

import math

import numpy as np

from opconform.conformance.cases.layouts import OUT_LAYOUTS
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import (
    Diagnosis,
    Lab,
    on_noise,
    relative_error,
    worst_place,
)
from opconform.conformance.judging.comparison import expectation
from opconform.conformance.judging.judge import Trial
from opconform.spec.answers import Near, widen
from opconform.spec.dtypes import Array, is_integral, value_range

DROPPED = Explanation(
    "dropped-taps",
    "some terms of a sum are left out, though not at typical sizes",
    "add every term of the sum, however many there are",
    follows=("overflow",),
)
# No float holds it, so that scaling by it changes every rounding.
_ODD_FACTOR = 0.7303
# Integers of this many levels apart are not merely rounded otherwise.
_LEVELS = 4


def wider_type(trial: Trial) -> str:
    """One that would do. An error so near the bound of float32 may well come from float32."""
    is_slight = trial.x.dtype.itemsize >= 4 and trial.judgement.of_bound < 64
    return "float64" if trial.case.dtype in ("float64", "complex128") or is_slight else "float32"


def _can_take_any_values(trial: Trial) -> bool:
    return trial.case.layout in OUT_LAYOUTS and trial.x.size > 0 and not trial.judgement.result


class _Output:
    """One element of the result, for inputs that are zero outside a stretch of their elements."""

    def __init__(self, lab: Lab, trial: Trial, where: tuple[int, ...]) -> None:
        self._lab, self._trial, self._where = lab, trial, where
        dtype = trial.x.dtype
        self.level = min(value_range(dtype)[1], 255) if is_integral(dtype) else 1
        # The least that shows.
        self.least = 1.5 if is_integral(dtype) else 1e-7

    def of(self, start: int, stop: int) -> Array:
        """What the target gives, and what it should."""
        case, x = self._trial.case, np.zeros(self._trial.x.shape, self._trial.x.dtype)
        x.reshape(-1)[start:stop] = self.level
        got, answer = self._lab.output(case, x), expectation(case, x).answer
        if got is None or answer is None:
            return np.full(2, np.nan)
        return np.array([got[self._where], widen(answer.values.real)[self._where]])

    def stretch_missing_from(self, side: int) -> tuple[int, int] | None:
        """One that adds nothing to the target's sum (0) or to the right one (1), but to the other.

        It is found by bisection, in the half in which that side falls further short.
        """
        start, stop, other = 0, self._trial.x.size, 1 - side
        whole = self.of(start, stop)
        while stop - start > 1 and whole[other] > self.least:
            middle = (start + stop) // 2
            left = self.of(start, middle)
            right = self.of(middle, stop)
            shortfall = (left[other] - left[side]) - (right[other] - right[side])
            if abs(shortfall) <= self.least:
                shortfall = left[other] - right[other]
            start, stop, whole = (start, middle, left) if shortfall > 0 else (middle, stop, right)
            if whole[side] == 0 and whole[other] > self.least:
                return start, stop
        return None


def lost_terms(lab: Lab, trial: Trial) -> str:
    """What shows that the worst output sums only a part of its own sources, or "" if nothing."""
    trial = on_noise(lab, trial)
    where = worst_place(trial)
    if where is None or not _can_take_any_values(trial):
        return ""
    output = _Output(lab, trial, where)
    if output.of(0, 0).any() or not output.of(0, trial.x.size)[0] > 0:
        return ""
    lost = output.stretch_missing_from(0)
    if lost is None or output.stretch_missing_from(1):
        return ""
    first, last = (
        list(map(int, np.unravel_index(at, trial.x.shape))) for at in (lost[0], lost[1] - 1)
    )
    sources = f"source {first}" if first == last else f"the sources from {first} to {last}"
    weight = output.of(*lost)[1] / output.level
    return f"result {list(where)} takes nothing from {sources}, where {weight:.3g} is due"


def dropped_taps(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For a case whose options pass at typical sizes."""
    measured = lost_terms(lab, trial)
    return Diagnosis(DROPPED, True, measured=measured) if measured else None


def _errors(lab: Lab, trial: Trial, factor: float) -> Array | None:
    """Those for the input times a factor, divided by it again."""
    x = (trial.x * factor).astype(trial.x.dtype)
    got, answer = lab.output(trial.case, x), expectation(trial.case, x).answer
    if got is None or answer is None or not np.isfinite(got).all():
        return None
    return np.asarray((got - widen(answer.values.real)) / factor)


def _size(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))


@np.errstate(all="ignore")
def narrow_sums(lab: Lab, trial: Trial) -> Diagnosis | None:
    """The error of a wrong weight scales with the input. That of rounding a float does not.

    It scales only by a power of two, which tells it from a clamp, or from a constant.
    """
    trial = on_noise(lab, trial)
    is_float = isinstance(trial.answer, Near) and not is_integral(trial.x.dtype)
    if not is_float or not _can_take_any_values(trial):
        return None
    if relative_error(trial) > (0.05 if trial.case.data == "noise" else 1):
        return None
    own, halved, scaled = (_errors(lab, trial, factor) for factor in (1, 0.5, _ODD_FACTOR))
    if own is None or halved is None or scaled is None:
        return None
    if _size(halved - own) > 0.1 * _size(own) or _size(scaled - own) < 0.2 * _size(own):
        return None
    why = Explanation(
        "precision",
        "values or sums are rounded to too narrow a type",
        f"keep weights, products and sums in {wider_type(trial)}, and round once at the end",
        "accuracy.bound.2" if trial.case.operator.backward else "accuracy.bound.1",
    )
    measured = "the error changes when the input is scaled, unless by a power of two"
    return Diagnosis(why, True, measured=measured)


def integer_overflow(lab: Lab, trial: Trial) -> Diagnosis | None:
    """A wrong weight would still show in smaller values, as a smaller error."""
    found, share = trial.judgement.difference, relative_error(trial)
    if trial.x.dtype.kind not in "iu" or found is None or not 0.1 < share < math.inf:
        return None
    for divisor in (2**n for n in (1, 2, 4, 8, 16, 32)):
        if found.largest_error < 2 * _LEVELS * divisor:
            return None
        smaller = lab.judge.trial(trial.case, (trial.x // divisor).astype(trial.x.dtype))
        left = smaller.judgement.difference
        if smaller.judgement.computed and (left is None or left.largest_error < _LEVELS):
            why = Explanation(
                "overflow",
                "integer arithmetic wraps around on large values",
                "widen the values before any sum, difference or product",
            )
            measured = f"the error of {found.largest_error:g} goes if the input is divided by "
            return Diagnosis(why, measured=f"{measured}{divisor}")
    return None
