"""Small windows of arrays, for a report to draw."""

import numpy as np

from opconform.conformance.diagnosis.finding import Grid, Picture
from opconform.spec.dtypes import Array

_SIDE = 32


def _grid(values: Array) -> Grid:
    return [[float(f"{v:.9g}") if np.isfinite(v) else None for v in row] for row in values.tolist()]


def picture(caption: str, expected: Array, got: Array, about: tuple[int, ...] = (0, 0)) -> Picture:
    """Two real matrices of one shape, cut down to a window about one element."""
    starts = [
        max(min(at - _SIDE // 2, n - _SIDE), 0) for at, n in zip(about, got.shape, strict=True)
    ]
    window = tuple(slice(start, start + _SIDE) for start in starts)
    if any(starts):
        caption += f", from row {starts[0]} and column {starts[1]}"
    return Picture(caption=caption, expected=_grid(expected[window]), got=_grid(got[window]))
