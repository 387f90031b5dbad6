"""At which lengths near its own a resize goes wrong."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from opconform.conformance.audit.record import Nearby
from opconform.conformance.audit.replay import ONLY_IF_DYNAMIC, ONLY_IF_FOLDED, Replayed
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.resize.lengths import Pair, given_scales, pairs
from opconform.conformance.diagnosis.variations import put, with_arguments
from opconform.conformance.judging.judgement import Verdict
from opconform.conformance.workers.worker import Worker
from opconform.implementations.loading.targets import Offer

# How far to each side lengths are tried: at least, at most, and for a target that is slow on each.
_LEAST, _MOST, _MOST_IF_SLOW = 8, 128, 4
_LONGEST = 2**16
# PyTorch's nearest breaks ties in another way where an output's sides add up to 128 or less.
_WIDEST_ACROSS = 128
_DIVISORS = (2, 4, 8, 16, 32, 64, 128, *range(1, 64))


class _Rule(NamedTuple):
    """The side whose length is varied, its own length, and the pair that each length makes."""

    side: str
    own: int
    other: str
    pair: Callable[[int], Pair]


def _divided(k: int, more: int, n: int) -> int:
    return (n + more) // k


def _shrinking(seen: Sequence[Pair]) -> tuple[str, Callable[[int], int]]:
    """How the shorter length of each pair follows from the longer, as a strided network has it."""
    for k in _DIVISORS:
        for name, more in (("ceil", k - 1), ("floor", 0)):
            if all(_divided(k, more, long) == short for long, short in seen):
                return f"{name}(n / {k})", partial(_divided, k, more)
    long, short = seen[0]
    return f"round(n * {short} / {long})", lambda n: round(n * short / long)


def _rule(own: Pair, larger: Pair, scale: float | None) -> _Rule:
    (n, m), (larger_n, larger_m) = own, larger
    if scale:
        return _Rule("input", n, f"by {scale:.6g}", lambda each: (each, int(each * scale)))
    if larger_m == m:
        return _Rule("input", n, f"to {m}", lambda each: (each, m))
    if larger_n == n:
        return _Rule("output", m, f"from {n}", lambda each: (n, each))
    if n > m:
        words, shrunk = _shrinking([own, larger])
        return _Rule("input", n, f"to {words}", lambda each: (each, shrunk(each)))
    words, shrunk = _shrinking([(m, n), (larger_m, larger_n)])
    return _Rule("output", m, f"from {words}", lambda each: (shrunk(each), each))


def _along(case: Case, axis: int, pair: Pair) -> Case:
    """The call on one plane, with this pair along one axis, and the others left as they are."""
    widest = _WIDEST_ACROSS if "nearest" in case.call.mode and len(case.shape) < 5 else 2
    across = {at: min(m, widest) for at, (_, m) in pairs(case).items()}
    channels = min(case.shape[1], 4) if case.layout == "channels-last" else 1
    shape = put(case.shape, {0: 1, 1: channels, **across, axis: pair[0]})
    thin = replace(case, shape=shape, parameters=(), example=None)
    if scales := given_scales(case):
        return with_arguments(
            thin, scale_factor=tuple(s if at == axis else 1.0 for at, s in scales.items())
        )
    return with_arguments(thin, size=put(shape, {axis: pair[1]})[2:])


def _is_tie_prone(case: Case) -> bool:
    """A power of two is exact in any arithmetic."""
    scales = given_scales(case).values()
    is_exact = bool(scales) and all(math.log2(scale).is_integer() for scale in scales)
    return "nearest" in case.call.mode and not is_exact


def _rules(each: Replayed) -> Iterator[tuple[list[int], _Rule]]:
    """Like axes of a call that is right are tried as one."""
    case, larger = each.case, each.site.larger
    others = pairs(larger) if larger and len(larger.shape) == len(case.shape) else pairs(case)
    alike: dict[object, tuple[list[int], _Rule]] = {}
    for axis, own in pairs(case).items():
        scale = given_scales(case).get(axis)
        is_left_alone = own[0] == own[1] and others[axis][0] == others[axis][1] != own[0]
        if not is_left_alone and 1 < max(own) <= _LONGEST:
            key = own, others[axis], scale, each.is_wrong and axis
            alike.setdefault(key, ([], _rule(own, others[axis], scale)))[0].append(axis)
    return iter(alike.values())


def _cases(case: Case, axis: int, rule: _Rule, offer: Offer) -> dict[int, Case]:
    """A dynamic export of area is wrong where a fixed one is right, so it cannot stand for one."""
    shares = offer.dynamic and case.call.mode != "area"
    reach = min(max(rule.own // 2, _LEAST), _MOST)
    if offer.sample and not shares:
        reach = _MOST_IF_SLOW
    lengths = range(max(rule.own - reach, 2), rule.own + reach + 1)
    # An exporter takes a length of 1 for a constant.
    cases = {n: _along(case, axis, rule.pair(n)) for n in lengths if min(rule.pair(n)) > 1}
    if not (shares and cases):
        return cases
    example = cases.get(rule.own) or cases[min(cases)]
    return {n: replace(each, example=example) for n, each in cases.items()}


def _is_worth_trying(each: Replayed) -> bool:
    if each.case.op != "interpolate" or not (each.judgement.computed or each.is_wrong):
        return False
    if each.part and each.part.explanation in (ONLY_IF_DYNAMIC, ONLY_IF_FOLDED):
        return False
    # A parameter that an exporter works out ahead would not be so here.
    is_plain = each.is_wrong or not each.case.parameters
    return is_plain and not each.site.at and (each.is_wrong or _is_tie_prone(each.case))


def _merged(found: list[Nearby]) -> list[Nearby]:
    merged: dict[str, Nearby] = {}
    for each in found:
        same = merged.setdefault(repr(replace(each, axes=[])), replace(each, axes=[]))
        same.axes.extend(each.axes)
    return list(merged.values())


def nearby(worker: Worker, offer: Offer, replayed: Sequence[Replayed]) -> list[list[Nearby]]:
    """For each call that is a wrong resize, or a right one that ties could make wrong."""
    plans = [
        [(axes, rule, _cases(each.case, axes[-1], rule, offer)) for axes, rule in _rules(each)]
        if _is_worth_trying(each)
        else []
        for each in replayed
    ]
    every = {case_id(c): c for plan in plans for _, _, cases in plan for c in cases.values()}
    judgements = dict(zip(every, worker.judge(list(every.values())) if every else (), strict=True))
    found: list[list[Nearby]] = [[] for _ in plans]
    for plan, its in zip(plans, found, strict=True):
        for axes, rule, cases in plan:
            verdicts = {n: judgements[case_id(case)] for n, case in cases.items()}
            tried = [n for n, each in verdicts.items() if each.computed]
            if tried:
                its.append(
                    Nearby(
                        axes=axes,
                        side=rule.side,
                        other=rule.other,
                        own=rule.own,
                        first=min(tried),
                        last=max(tried),
                        tried=len(tried),
                        wrong=[n for n in tried if verdicts[n].verdict is Verdict.FAIL],
                    )
                )
    return list(map(_merged, found))
