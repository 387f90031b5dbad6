"""Fresh pairs of an input length and an output length, for any operator that changes an axis."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from opconform.conformance.matrix.search.fresh import Fresh

Pair = tuple[int, int]

_CANDIDATES = 24
_FACTORS = (2, 2, 2, 3, 4, 4, 5, 6, 7, 8, 16, 32)


def _fixed_point_error(bits: int, n: int, m: int) -> float:
    return (n << bits) % m / m


def _float32_error(n: int, m: int) -> float:
    return float(np.float32(n / m)) * m / n - 1


# What a kernel rounds as it works out its step. Each is taken at its largest and at its smallest.
_ROUNDINGS: tuple[Callable[[int, int], float], ...] = (
    *(partial(_fixed_point_error, bits) for bits in (8, 11, 16)),
    _float32_error,
    lambda n, m: _float32_error(m, n),
    # Many coordinates are whole, with a step that no float holds.
    lambda n, m: math.gcd(n, m) * abs(_float32_error(n, m)),
)


def _extreme(fresh: Fresh, long: int, grows: bool) -> int:
    rounding, sign = fresh.pick(_ROUNDINGS), fresh.pick((1, -1))
    least = fresh.pick((1, long // 2 + 1))
    shorts = [fresh.between(min(least, long), long) for _ in range(_CANDIDATES)]
    return max(shorts, key=lambda n: sign * (rounding(n, long) if grows else rounding(long, n)))


def _fraction(fresh: Fresh, long: int) -> Pair:
    """Lengths in a plain ratio, whose coordinates are often whole or half."""
    top = fresh.between(2, min(long, fresh.pick((5, 16, 64))))
    unit = max(long // top, 1)
    return fresh.between(1, top - 1) * unit, top * unit


def _ordered(fresh: Fresh, long: int, grows: bool) -> Pair:
    """The shorter length, and the longer one, which is about `long`."""
    odds = {"any": 5, "far": 4, "extreme": 3, "whole": 3, "fraction": 2, "near": 2}
    way = fresh.weighted(odds | {"corners": 1, "same": 1.5, "one": 0.6})
    factor = fresh.pick(_FACTORS)
    unit = max(long // factor, 1)
    if way == "whole":
        return unit, unit * min(factor, max(long, 2))
    if way == "near":
        # A hair off a whole ratio, where a weight comes closest to 0 or to 1.
        short = fresh.pick((long, unit))
        return short, max(long // short * short + fresh.pick((-1, 1, 1, 2)), 1)
    if way == "corners":
        return unit + 1, unit * min(factor, long) + 1
    if way == "fraction":
        return _fraction(fresh, long)
    if way == "extreme":
        return _extreme(fresh, long, grows), long
    if way == "far":
        return fresh.length(long, min(long, fresh.between(1, 4))), long
    return {"any": fresh.between(long // 4 + 1, long), "same": long, "one": 1}[way], long


def pair(fresh: Fresh, long: int, grows: bool) -> Pair:
    """The longer of the two is about `long`."""
    short, long = _ordered(fresh, max(long, fresh.between(1, 4)), grows)
    return (short, long) if grows else (long, short)


def pairs(fresh: Fresh, lengths: tuple[int, ...]) -> list[Pair]:
    """One for each axis. Fast paths want them all in one direction, in one ratio, or square."""
    way, grows = (
        fresh.weighted({"apart": 9, "along": 6, "ratio": 3, "square": 2}),
        fresh.chance(0.5),
    )
    if way == "ratio":
        factor = fresh.pick((1, *_FACTORS[:10]))
        units = [max(n // factor, fresh.between(1, 2)) for n in lengths]
        return [(n, n * factor) if grows else (n * factor, n) for n in units]
    if way == "square":
        side = fresh.length(most := round(math.prod(lengths) ** (1 / len(lengths))), most // 2)
        return [pair(fresh, side, grows)] * len(lengths)
    return [pair(fresh, n, grows if way == "along" else fresh.chance(0.5)) for n in lengths]
