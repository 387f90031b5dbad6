"""Small windows of arrays, for a report to draw."""

import math

from opconform.conformance.diagnosis.finding import Grid, Picture
from opconform.spec.dtypes import Array

_SIDE = 32


def _number(value: complex, digits: int) -> float | str:
    is_long = isinstance(value, int) and abs(value) > 2**53
    if isinstance(value, complex) or is_long or not math.isfinite(value):
        return repr(value)
    return float(f"{value:.{digits}g}")


def _grid(values: Array, digits: int) -> Grid:
    return [[_number(value, digits) for value in row] for row in values.tolist()]


def picture(caption: str, expected: Array, got: Array, about: tuple[int, ...] = (0, 0)) -> Picture:
    """Two matrices of one shape, cut down to a window about one element."""
    starts = [
        max(min(at - _SIDE // 2, n - _SIDE), 0) for at, n in zip(about, got.shape, strict=True)
    ]
    window = tuple(slice(start, start + _SIDE) for start in starts)
    if any(starts):
        caption += f", from row {starts[0]} and column {starts[1]}"
    # Nine digits tell any two float32 apart.
    digits = 9 if got.dtype.kind not in "iu" and got.itemsize <= 4 else 17
    return Picture(
        caption=caption, expected=_grid(expected[window], digits), got=_grid(got[window], digits)
    )
