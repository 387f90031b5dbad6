"""Faults that begin at some length, in any operator. The length is found by bisection."""

import itertools
import math
from dataclasses import dataclass, replace

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.cases.layouts import geometry
from opconform.conformance.diagnosis import sums
from opconform.conformance.diagnosis.family import Dial, family_of
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, is_off_by_little
from opconform.conformance.diagnosis.variations import dense
from opconform.conformance.judging.judge import Trial
from opconform.spec.dtypes import DTYPES

_RULE = "call.result.1"
VAST = Explanation(
    "launch-limit",
    "it fails on a vast array, and not on a small one with the same options",
    "work out counts, indices and offsets in 64 bits, and keep launches within their limits",
    _RULE,
)
# The powers of two at which an integer type or a launch gives out, the likeliest first.
_LIMITS = (16, 15, 31, 32, *range(17, 31))
# On a shorter axis that the call works along, any fault has some length at which it first shows.
_SHORTEST = 16
# An error that only creeps past its bound has no threshold of its own.
_ABRUPT = 16
_TINY = 64


@dataclass(frozen=True)
class Threshold:
    """Two cases that are at `last` and one more of `dial`. No other length of theirs can be cut."""

    right: Case
    wrong: Case
    dial: Dial
    last: int
    # Whether the fault also needs another length of the same axis, such as that of the result.
    is_product: bool

    @property
    def measured(self) -> str:
        right, wrong = (f"{c.shape} -> {c.forward_shape}" for c in (self.right, self.wrong))
        return f"right at {right}, wrong at {wrong}"


def _fails(lab: Lab, case: Case) -> bool:
    """In a narrow dtype or a tiny case, other data may fail where this passes by chance."""
    seeds = 6 if case.dtype == "bool" else 2 if DTYPES[case.dtype].itemsize == 1 else 1
    seeds = 10 if case.elements < _TINY else seeds
    return any(lab.fails(replace(case, seed=seed)) for seed in range(seeds))


def _cut(lab: Lab, case: Case) -> Case:
    """With each length that the fault does not need at its least, the longest first."""
    dials = family_of(case.op).dials
    order = sorted(enumerate(dials(case)), key=lambda each: -each[1].value)
    for place, _ in order:
        dial = dials(case)[place]
        if dial.value > dial.least and _fails(lab, shorter := dial.turned(dial.least)):
            case = shorter
    return case


def _last_right(lab: Lab, dial: Dial) -> int:
    """The cases of a cell mostly share one threshold, so the last that was found is tried first."""
    low, high = dial.least, dial.value
    known: int = lab.memory.get(_last_right, 0)
    guesses = [known, known + 1]
    while high - low > 1:
        middle = guesses.pop() if guesses else (low + high) // 2
        if low < middle < high:
            low, high = (low, middle) if _fails(lab, dial.turned(middle)) else (middle, high)
    lab.memory[_last_right] = low
    return low


def _find(lab: Lab, case: Case) -> Threshold | None:
    family = family_of(case.op)
    if 0 in case.shape + case.forward_shape or not _fails(lab, case):
        return None
    single = family.with_lengths(case, dict.fromkeys(family.plain_axes(case), 1))
    if any(map(lab.fails, family.typical(single))):
        return None
    case = _cut(lab, case)
    needed = [dial for dial in family.dials(case) if dial.value > dial.least]
    longest = max((dial.value for dial in needed), default=0)
    for dial in (each for each in needed if each.value == longest):
        if dial.axis in family.worked_axes(case) and dial.value <= _SHORTEST:
            continue
        last = _last_right(lab, dial)
        below = [dial.turned(max(n, dial.least)) for n in (last, last - 1, last * 3 // 4)]
        is_right = lab.passes(*below) and not any(_fails(lab, each) for each in below)
        if is_right and all(_fails(lab, dial.turned(last + n)) for n in (2, 4)):
            is_product = not dial.is_joint and sum(each.axis == dial.axis for each in needed) > 1
            return Threshold(dial.turned(last), dial.turned(last + 1), dial, last, is_product)
    return None


def _threshold(lab: Lab, trial: Trial) -> Threshold | None:
    case = replace(trial.case, data="noise", seed=0)
    if (key := (Threshold, case_id(trial.case))) not in lab.memory:
        lab.memory[key] = _find(lab, case) or _on_own_data(lab, replace(case, data=trial.case.data))
    found: Threshold | None = lab.memory[key]
    return found


def _on_own_data(lab: Lab, case: Case) -> Threshold | None:
    """A fault that needs certain values also needs a few elements, to have a chance of them."""
    found = _find(lab, case) if case.data != "noise" else None
    return found if found and found.last >= _SHORTEST else None


def _counts(case: Case) -> list[int]:
    """What a kernel may count: products of axes, strides and offsets; in elements, then bytes."""
    counts: list[int] = []
    for shape in (case.shape, case.forward_shape):
        for size in range(1, len(shape) + 1):
            counts += map(math.prod, itertools.combinations(shape, size))
    laid = geometry(case.layout, case.input_shape)
    reaches = [abs(stride) * (n - 1) for n, stride in zip(laid.shape, laid.strides, strict=True)]
    counts += [*map(abs, laid.strides), *reaches, sum(reaches)]
    return counts + [count * DTYPES[case.dtype].itemsize for count in counts]


def _products(case: Case, axis: int) -> list[int]:
    """Of the two lengths of one axis, or of the last index of one with the other length."""
    n, m = case.shape[axis], case.forward_shape[axis - len(case.shape)]
    return [n * m, n * (m - 1), (n - 1) * m, (n - 1) * (m - 1), n * (2 * m - 1)]


def _crossed(before: list[int], after: list[int]) -> int | None:
    """The power of two that some count reaches. An index is one less than its count."""
    steps = [(a, b) for a, b in zip(before, after, strict=True) if a < b]
    crossed = (n for n in _LIMITS if any(a <= 2**n + 1 and 2**n - 1 <= b for a, b in steps))
    return next(crossed, None)


def _of_integers(found: Threshold) -> Explanation | None:
    cases = found.right, found.wrong
    bits = _crossed(*map(_counts, cases))
    is_worked = found.dial.axis in family_of(found.right.op).worked_axes(found.right)
    if is_worked and (found.is_product or not bits):
        products = (_products(case, found.dial.axis) for case in cases)
        if product_bits := _crossed(*products):
            summary = f"it fails once an index times a length reaches 2^{product_bits}"
            fix = "work out products of indices and lengths in 64 bits"
            return Explanation("overflow", summary, fix, _RULE)
    if not bits:
        return None
    summary = f"it fails once an axis, a stride or a product of axes reaches {2**bits:,}"
    if bits == 15:
        return Explanation("overflow", summary, "keep counts and indices in 32 bits or more", _RULE)
    fix = "keep indices and strides in 32 bits or more, and loop where a launch or a buffer ends"
    return Explanation("launch-limit", summary, fix, _RULE)


def _of_an_axis(found: Threshold) -> Explanation:
    axis = found.dial.axis - len(found.right.shape)
    summary = f"it is right only up to some length of axis {axis}"
    fix = "mend what handles the longer lengths, such as a fixed buffer or a second path"
    if found.dial.axis in family_of(found.right.op).plain_axes(found.right):
        summary = f"it is right only up to a length of {found.right.shape[found.dial.axis]:,}"
        summary += f" on axis {found.dial.axis}"
        fix = "cover the whole of that axis, or work through it in pieces of that length"
    return Explanation("tail", summary, fix, _RULE)


def _only_rounds(lab: Lab, trial: Trial, found: Threshold) -> bool:
    """Weights in fixed point can also begin to round otherwise at a power of two."""
    wrong = found.wrong
    copies = wrong.operator.copies(wrong.call, wrong.shape, DTYPES[wrong.dtype])
    # It may be wrong only on other data.
    is_gross = lab.fails(wrong) and not is_off_by_little(lab.trial(wrong))
    return copies is None and is_off_by_little(trial) and not is_gross


def limit(lab: Lab, trial: Trial) -> Diagnosis | None:
    """A threshold where an integer type or a launch gives out."""
    found = _threshold(lab, trial) if trial.case.elements > 2**8 else None
    if not found or _only_rounds(lab, trial, found):
        return None
    why = _of_integers(found)
    return Diagnosis(why, True, measured=found.measured) if why else None


def of_planes(lab: Lab, trial: Trial) -> Diagnosis | None:
    """A threshold on an axis that the call leaves alone, such as the channels."""
    case, family = trial.case, family_of(trial.case.op)
    single = family.with_lengths(case, dict.fromkeys(family.plain_axes(case), 1))
    found = _threshold(lab, trial) if lab.passes(single) else None
    if not found or found.dial.axis in family.worked_axes(case):
        return None
    # An axis of length 1 has no stride to get wrong.
    if found.last == 1 and not lab.fails(dense(found.wrong)):
        return None
    return Diagnosis(_of_an_axis(found), measured=found.measured)


def of_any_axis(lab: Lab, trial: Trial) -> Diagnosis | None:
    """The last resort, since many faults show only from some length on."""
    if not (found := _threshold(lab, trial)):
        return None
    if dropped := sums.dropped_taps(lab, lab.trial(found.dial.turned(found.last + 4))):
        return dropped
    is_short = max(found.wrong.shape + found.wrong.forward_shape) <= _SHORTEST
    if is_short or 0 < lab.judgement(found.wrong).of_bound < _ABRUPT:
        return None
    return Diagnosis(_of_an_axis(found), measured=found.measured)
