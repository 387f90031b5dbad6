"""Resizes with the options of a given one, at sizes that are chosen to tell something."""

from collections.abc import Iterator
from dataclasses import replace

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.resize.lengths import (
    Pair,
    is_by_scale,
    pairs,
    plain_axes,
    with_lengths,
    with_pairs,
    with_scales,
)

# Primes, so that no coordinate is a tie.
_TYPICAL = (13, 29)
_TYPICAL_VOLUME = (11, 17)
# Lengths and factors whose product is not whole: growing, shrinking, and just past 2 and 1.
_SCALES = ((11, 1.73), (17, 0.61), (9, 2.09), (9, 1.09))
# Whole and other ratios, each way, some with ties; a length of 1 on each side; and no change.
_OTHER_SIZES = (
    *((4, 8), (5, 15), (3, 12), (2, 14), (8, 4), (15, 5), (14, 2)),
    *((14, 16), (10, 15), (15, 10), (1, 5), (5, 1), (6, 6)),
)


def plain(case: Case) -> Case:
    leading = {at: min(max(case.shape[at], 1), 5) for at in plain_axes(case)}
    return with_lengths(replace(case, data="noise", seed=0), leading)


def square(case: Case, pair: Pair) -> Case:
    """The pair on the last three resized axes, so that mixing them up does no harm."""
    resized = list(pairs(case))
    return with_pairs(
        plain(case), dict.fromkeys(resized, (1, 1)) | dict.fromkeys(resized[-3:], pair)
    )


def alone(case: Case, position: int, pair: Pair) -> Case:
    return with_pairs(plain(case), dict.fromkeys(pairs(case), (2, 2)) | {position: pair})


def typical(case: Case) -> list[Case]:
    """Growing and shrinking. The way that the case itself goes comes first."""
    short, long = _TYPICAL if len(pairs(case)) < 3 else _TYPICAL_VOLUME
    ways = [(short, long), (long, short)]
    grows = any(n < m for n, m in pairs(case).values())
    return [square(case, pair) for pair in (ways if grows else ways[::-1])]


def _by_scale(case: Case, n: int, scale: float) -> Case:
    resized = pairs(case)
    longer = with_lengths(plain(case), dict.fromkeys(resized, n))
    return with_scales(longer, (scale,) * len(resized))


def probes(case: Case) -> list[Case]:
    """The typical sizes. A call by scale gets typical factors too: a target may take no size."""
    scaled = [_by_scale(case, *each) for each in _SCALES] if is_by_scale(case) else []
    return [*typical(case), *scaled]


def other_sizes(case: Case) -> Iterator[Case]:
    yield from probes(case)
    for n, m in _OTHER_SIZES:
        yield _by_scale(case, n, m / n) if is_by_scale(case) else square(case, (n, m))
