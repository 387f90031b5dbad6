"""The Python values that fill and constant pad cast into each dtype."""

import math

from opconform.spec.dtypes import DTYPES, Scalar, float_info, is_integral, value_range

_EVERY_DTYPE: tuple[Scalar, ...] = (
    *(0, 1, -1, True, False, 0.0, -0.0),
    *(123.0, 0.5, 2.9, -2.9, -0.5, 0.1),  # bits copied instead of converted; rounded, not cut
    *(256, 2**24 + 1, 2**32, 2**53 + 1),  # lost in a byte, a float32, 32 bits or a float64
    *(2**63 - 1, -(2**63), 2**64 - 1, 2**64, -(2**63) - 1),
    *(math.inf, -math.inf, math.nan, -math.nan, 1e-50, 1e39),
    *(1.5 - 2.25j, 3 + 0j, 1j),
)


def ordinary(dtype: str) -> Scalar:
    """A value that fits, whose bytes all differ, so that a fill by bytes or halves shows."""
    kind, size = DTYPES[dtype].kind, DTYPES[dtype].itemsize
    if kind == "b":
        return True
    # Pad takes its value through a float64, which holds six of the bytes exactly.
    return 0x1234_5678_9ABC_0000 >> (64 - 8 * size) if kind in "iu" else -1.2345678901234567


def telling(dtype: str) -> list[Scalar]:
    """A few that fit, and that a kernel alters if it carries the value in another type."""
    element = DTYPES[dtype]
    low, high = value_range(element)
    if not is_integral(element):
        return [-0.0, 3, 0.1, -math.inf, math.nan, high]
    wide = [value for value in (2**24 + 1, 2**53 + 1) if value < high]
    return [123.0, 2.9, low or True, min(high, 2**53), *wide]


def values(dtype: str) -> list[Scalar]:
    element = DTYPES[dtype]
    low, high = value_range(element)
    if is_integral(element):
        edges = [low, high, low - 1, high + 1, -high, -high - 1]
        return [*_EVERY_DTYPE, *edges, float(high), high + 0.5, high - 0.5, low - 0.5]
    info = float_info(element)
    half_step, least = float(info.eps) / 2, float(info.smallest_subnormal)
    return [
        *_EVERY_DTYPE,
        *(low, high, math.nextafter(high, math.inf), 2 * high),
        *(least, -3 * least, least / 2, float(info.smallest_normal)),
        # Ties go to even; a hair above one is lost if float32 comes first, and only then.
        *(1 + half_step, 1 + 3 * half_step, 1 + 1.5 * half_step, 1 + half_step + 2.0**-40),
        *(2**24 + 2**16 + 1, 2**60 + 2**36 + 1),
        *(complex(-0.0, -0.0), complex(1, math.nan), complex(0, 1e39)),
    ]
