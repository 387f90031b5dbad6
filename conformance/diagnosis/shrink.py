"""Making a failing case as small and as plain as it can be."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.variations import (
    pad_axes,
    pairs,
    with_amounts,
    with_lengths,
    with_pairs,
)
from opconform.spec.pad.call import Pad
from opconform.spec.resize.interpolate import Interpolate

_TINY_PAIRS = ((1, 1), (2, 2), (2, 1), (1, 2), (2, 3), (3, 2), (2, 4), (4, 2), (3, 4), (4, 3))


def _shorter(length: int, least: int) -> list[int]:
    wanted = dict.fromkeys((least, least + 1, length // 2, length - 1 - length // 16))
    return [each for each in wanted if least <= each < length]


def _simpler(case: Case, least: int) -> Iterator[Case]:
    """The boldest steps first. No resized or padded axis gets shorter than `least`."""
    call, resized, padded = case.call, pairs(case), pad_axes(case)
    yield replace(case, out="dense")
    yield replace(case, layout="dense")
    by_scale = isinstance(call, Interpolate) and call.scale_factor is not None
    if by_scale and min(case.forward_shape) > 0:
        yield with_pairs(case, {})
        if least == 1:
            # The scale may fail where its own sizes pass, though other sizes fail too.
            yield with_pairs(case, dict.fromkeys(resized, (2, 1)))
    for at, length in enumerate(case.shape):
        if at not in resized or by_scale:
            floor = least if at in resized or at in padded else 1
            yield from (with_lengths(case, {at: each}) for each in _shorter(length, floor))
    for at, (n, m) in resized.items() if not by_scale else ():
        smaller = [pair for pair in _TINY_PAIRS if min(pair) >= least and sum(pair) < n + m]
        # A tie recurs at other multiples of the same ratio.
        common = math.gcd(n, m)
        smaller += [(n // common * k, m // common * k) for k in range(least, min(common, 5))]
        smaller += [(max(n // 2, least), max(m // 2, least))] * (max(n, m) > 4)
        smaller += [(each, m) for each in _shorter(n, least)] + [
            (n, each) for each in _shorter(m, least)
        ]
        yield from (with_pairs(case, {at: pair}) for pair in smaller)
    for at, axis in padded.items():
        sides = axis.before, axis.after
        before, after = (
            [k * (1 if a > 0 else -1) for k in _shorter(abs(a), least - 1)] for a in sides
        )
        yield from (with_amounts(case, {at: (each, axis.after)}) for each in before)
        yield from (with_amounts(case, {at: (axis.before, each)}) for each in after)
    if isinstance(call, Pad) and len(call.pad) > 2 and not any(call.pad[-2:]):
        yield replace(case, call=replace(call, pad=call.pad[:-2]))
    if not resized and case.shape[:1] == (1,) and len(padded) < len(case.shape):
        yield replace(case, shape=case.shape[1:])
    if getattr(call, "align_corners", None) is False and isinstance(call, Interpolate):
        yield replace(case, call=replace(call, align_corners=None))
    if isinstance(call, Pad):
        yield replace(case, call=replace(call, value=None))
    if case.operator.operands:
        # A ramp is the easiest to read: each result names its source.
        yield replace(case, data="index", seed=0)
    yield replace(case, seed=0)


def shrink(case: Case, still_fails: Callable[[Case], bool], tries: int, least: int = 1) -> Case:
    """Keeps the standing of the call, and for a refused call the rule that it breaks."""
    ruling, seen = case.ruling, {case_id(case)}
    while True:
        for other in _simpler(case, least):
            if (key := case_id(other)) in seen or other.ruling != ruling:
                continue
            seen.add(key)
            if len(seen) > tries:
                return case
            if still_fails(other):
                case = other
                break
        else:
            return case
