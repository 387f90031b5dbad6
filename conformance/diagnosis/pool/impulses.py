"""Reading a pool's windows and divisors back from the target, where no known mistake fits.

Inputs that are 1 in a single place give the weight of that place in every output. A cause is named
only if those weights also give the target's result on the failing case.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.layouts import OUT_LAYOUTS
from opconform.conformance.diagnosis.finding import Explanation, Picture
from opconform.conformance.diagnosis.fitting.plainest import once, plainest
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, wrong_mask
from opconform.conformance.diagnosis.pictures import picture
from opconform.conformance.diagnosis.pool import calls
from opconform.conformance.diagnosis.pool.fitting import MODEL
from opconform.conformance.diagnosis.pool.model import call_of
from opconform.conformance.diagnosis.pool.value_mistakes import ADAPTIVE_DIVISOR_FIX, DIVISOR_FIX
from opconform.conformance.diagnosis.pool.window_mistakes import ADAPTIVE_FIX, FIXED_FIX
from opconform.conformance.diagnosis.shrink import shrink
from opconform.conformance.judging.comparison import expectation
from opconform.conformance.judging.reply import Symptom
from opconform.spec.answers import widen
from opconform.spec.dtypes import DTYPES, Array, Shape, float_info, is_integral

# The most places in a plane: if each is a channel of one call, and if each needs its own call.
_MOST_AT_ONCE, _MOST_ONE_BY_ONE = 600, 80
_MOST_OF_THE_PANEL = 4
_TRIES_TO_SHRINK = 60
# What a fault shows as in some calls, if it shows as one before it in others.
_GRAVEST_FIRST = ("window", "dropped-taps", "filter", "divisor")
# An integer impulse is so high that each small divisor leaves no remainder.
_INTEGER_HEIGHT = math.lcm(*range(1, 20))


def _places(marked: Array, shape: Shape) -> str:
    """Such as [1 to 3, 0]: along each axis, the places that are marked."""
    parts, box = [], marked.reshape(shape)
    for at in range(box.ndim):
        own = np.flatnonzero(np.moveaxis(box, at, 0).reshape(shape[at], -1).any(axis=1)).tolist()
        is_run = len(own) > 1 and own[-1] - own[0] == len(own) - 1
        parts.append(
            (f"{own[0]} to {own[-1]}" if is_run else " and ".join(map(str, own)), len(own))
        )
    if math.prod(count for _, count in parts) != marked.sum():
        return f"{marked.sum()} places within [{', '.join(text for text, _ in parts)}]"
    return f"[{', '.join(text for text, _ in parts)}]" if marked.any() else "nothing"


@dataclass(frozen=True)
class Reading:
    """For one plane: a row for each output of the forward pool, and a column for each input."""

    case: Case
    got: Array
    expected: Array

    @property
    def slack(self) -> float:
        dtype = DTYPES[self.case.dtype]
        return 1e-6 if is_integral(dtype) else max(4 * float(float_info(dtype).eps), 1e-5)

    def _is_same(self, a: Array, b: Array) -> Array:
        return np.asarray(np.abs(a - b) <= self.slack * np.abs(b))

    @cached_property
    def gravest(self) -> tuple[str, int] | None:
        """The cause, and an output that shows it."""
        reads, same = self.got != 0, self._is_same(self.got, self.expected)
        wrong, moved = ~same.all(axis=1), (reads != (self.expected != 0)).any(axis=1)
        is_part = reads.any(axis=1) & (same | ~reads).all(axis=1) & (not call_of(self.case).is_max)
        first = np.take_along_axis(self.got, reads.argmax(axis=1)[:, None], axis=1)
        uneven = (reads & ~self._is_same(self.got, first)).any(axis=1)
        shown = zip(_GRAVEST_FIRST, (moved & ~is_part, moved, wrong & uneven, wrong), strict=True)
        return next(((cause, int(rows.argmax())) for cause, rows in shown if rows.any()), None)

    def measured(self, kind: str, row: int) -> str:
        rank, got, expected = call_of(self.case).rank, self.got[row], self.expected[row]
        output = list(map(int, np.unravel_index(row, self.case.forward_shape[-rank:])))
        if kind == "divisor":
            own, right = (1 / each[expected != 0][0] for each in (got, expected))
            return f"output {output} is divided by {own:.5g}, where PyTorch divides by {right:.5g}"
        if kind == "filter":
            low, high, right = got[got != 0].min(), got[got != 0].max(), expected[got != 0][0]
            return (
                f"the taps of output {output} weigh {low:.3g} to {high:.3g}, not {right:.3g} each"
            )
        reads, should = (_places(each != 0, self.case.shape[-rank:]) for each in (got, expected))
        verb = "sends its gradient to" if self.case.operator.backward else "reads"
        return f"output {output} {verb} {reads}, where {should} is right"

    @property
    def picture(self) -> Picture:
        caption = "The weight of each input (across) in each output (down)"
        return picture(caption, self.expected, self.got)


def _responses(lab: Lab, case: Case, impulses: Array) -> tuple[Array, Array] | None:
    """The target's result and the spec's, a row for each plane."""
    dtype = DTYPES[case.dtype]
    height = _INTEGER_HEIGHT if dtype == np.int64 else 1
    x = (impulses * height).astype(dtype).reshape(case.input_shape)
    got, answer = lab.output(case, x), expectation(case, x).answer
    if got is None or answer is None:
        return None
    # An output that reads nothing may be 0 / 0, or the lowest value.
    got = np.where(np.isfinite(got) & ((got > 0) | (not call_of(case).is_max)), got, 0)
    width = math.prod(case.result_shape[-call_of(case).rank :])
    return got.reshape(-1, width) / height, widen(answer.values).reshape(-1, width) / height


def _weights(lab: Lab, case: Case, at_once: bool) -> Reading | None:
    """`case` has one plane."""
    count = math.prod(case.input_shape)
    if count > (_MOST_AT_ONCE if at_once else _MOST_ONE_BY_ONE):
        return None
    if at_once:
        found = [_responses(lab, calls.with_planes(case, 1, count), np.eye(count))]
    else:
        found = [_responses(lab, case, impulse) for impulse in np.eye(count)]
    if not all(found):
        return None
    got, expected = (np.concatenate([each[side] for each in found if each]) for side in (0, 1))
    if case.operator.backward:
        return Reading(case, got, expected)
    return Reading(case, got.T, expected.T)


def _accounts_for(lab: Lab, reading: Reading) -> bool:
    """Whether the weights give the target's result on the case's own data."""
    trial = lab.trial(reading.case)
    assert trial.reply.values is not None
    x, got = widen(trial.x).ravel(), widen(trial.reply.values).ravel()
    if call_of(reading.case).is_max:
        reads = reading.got != 0
        is_same = np.where(reads, x, -np.inf).max(axis=1) == got
        return bool(reads.any() and is_same[reads.any(axis=1)].all())
    weights = reading.got.T if reading.case.operator.backward else reading.got
    slack = 4 * reading.slack * (np.abs(weights) @ np.abs(x)) + is_integral(trial.x.dtype)
    is_empty = ~weights.any(axis=1) & np.isnan(got)
    return bool(((np.abs(weights @ x - got) <= slack) | is_empty).all())


def _read_back(lab: Lab, case: Case) -> Reading | None:
    """The wrong weights of a failing plane, if they account for its wrong values."""
    if lab.judgement(case).symptom is not Symptom.VALUES or lab.judgement(case).result:
        return None
    readings = (_weights(lab, case, at_once) for at_once in (True, False))
    return next((r for r in readings if r and r.gravest and _accounts_for(lab, r)), None)


def _explanation(cause: str, adaptive: bool) -> Explanation:
    window = ("pool.adaptive.1", ADAPTIVE_FIX) if adaptive else ("pool.window.1", FIXED_FIX)
    divisor = "pool.divisor.1", ADAPTIVE_DIVISOR_FIX if adaptive else DIVISOR_FIX
    summary, (rule, fix) = {
        "window": ("some outputs are pooled from other elements than their windows", window),
        "dropped-taps": ("some taps are left out of a sum, though the divisor counts them", window),
        "filter": (
            "the elements of a window do not all weigh the same",
            ("pool.average.1", "add each tap of a window once, and divide the sum"),
        ),
        "divisor": ("the sums of some windows are divided by a wrong number", divisor),
    }[cause]
    graver = _GRAVEST_FIRST[: _GRAVEST_FIRST.index(cause) + 1]
    return Explanation(cause, summary, fix, rule, follows=(*graver, "axes-mixed", "border"))


def _on_one_plane(lab: Lab, case: Case) -> Case | None:
    """The fault may spare a single plane by chance, so a few are tried."""
    single = calls.with_planes(case, 1, 1)
    planes = (replace(single, seed=case.seed + more) for more in range(4))
    found = next(filter(lab.fails, planes), None)
    if found is None or math.prod(found.input_shape) <= _MOST_AT_ONCE:
        return found
    small = shrink(found, lab.fails, _TRIES_TO_SHRINK, 2)
    return next(filter(lab.fails, (replace(small, data=found.data), small)))


def by_impulses(lab: Lab, case: Case) -> Diagnosis | None:
    """For an average, either way, and for the values of a maximum."""
    case = plainest(lab, MODEL, case)
    is_readable = case.layout in OUT_LAYOUTS and wrong_mask(lab.trial(case)) is not None
    single = _on_one_plane(lab, case) if is_readable else None
    own = single and once(_read_back, lab, single)
    if not own or not own.gravest:
        return None
    others = itertools.islice(filter(lab.fails, calls.panel(own.case)), _MOST_OF_THE_PANEL)
    readings = filter(None, (once(_read_back, lab, each) for each in others))
    causes = [found[0] for each in (own, *readings) if (found := each.gravest)]
    why = _explanation(min(causes, key=_GRAVEST_FIRST.index), calls.is_adaptive(case))
    return Diagnosis(why, taps=own.picture, measured=own.measured(*own.gravest))
