"""Kinds of data for a grid, in which -1 and 1 are the two ends of an axis."""

from collections.abc import Callable

import numpy as np

from opconform.spec.dtypes import Array, DType, Shape, is_integral, value_range

_Maker = Callable[[Array, DType, Shape], Array]


def _uniform(words: Array) -> Array:
    return np.asarray(words.view(np.int64) * 2.0**-63)


def _drawn(words: Array, count: int, shift: int = 0) -> Array:
    return ((words >> shift) % 2**16 % count).astype(np.int64)


def _some(words: Array, one_in: int, special: Array, usual: Array) -> Array:
    """Most values stay ordinary, so that a point is special on one axis at a time."""
    return np.where(_drawn(words, one_in, 16) == 0, special, usual)


def _around(words: Array, dtype: DType, shape: Shape) -> Array:
    return _uniform(words) * 1.375


def _eighths(words: Array, dtype: DType, shape: Shape) -> Array:
    return _some(words, 4, _drawn(words, 81) - 40, _drawn(words, 17) - 8) / 8


def _quarters(words: Array, dtype: DType, shape: Shape) -> Array:
    return np.asarray((_drawn(words, 11) - 5) / 4)


def _beside(words: Array, dtype: DType, shape: Shape) -> Array:
    nudge = np.ldexp(_drawn(words, 2, 32) * 2.0 - 1, -6 - _drawn(words, 16, 33))
    if dtype == np.float64:
        nudge = _some(words, 2, nudge * 2.0**-22, nudge)
    return np.asarray((_drawn(words, 21) - 10) / 8 + nudge)


def _edges(words: Array, dtype: DType, shape: Shape) -> Array:
    values = _uniform(words)
    distance = np.ldexp(values, -_drawn(words, 8)) * (_drawn(words, 5, 8) != 0)
    return _some(words, 3, values, _drawn(words, 2, 32) * 2 - 1 + distance)


def _far(words: Array, dtype: DType, shape: Shape) -> Array:
    values = _uniform(words)
    return _some(
        words, 2, np.ldexp(values, 1 + _drawn(words, 8 if dtype.itemsize > 2 else 3)), values
    )


def _huge(words: Array, dtype: DType, shape: Shape) -> Array:
    reach = 7 if value_range(dtype)[1] < 2**17 else 70
    values = _uniform(words)
    return _some(words, 3, np.ldexp(values, 3 + _drawn(words, reach)), values)


def _wild(words: Array, dtype: DType, shape: Shape) -> Array:
    top = value_range(dtype)[1]
    special = np.array([np.nan, np.inf, -np.inf, np.nan, top, -top]).take(_drawn(words, 6))
    return _some(words, 6, special, _uniform(words))


def _identity(words: Array, dtype: DType, shape: Shape) -> Array:
    """The centres of the grid's own pixels, x first; at one time in two, with aligned corners."""
    if not len(words) or len(shape) < 3 or len(shape) != shape[-1] + 2:
        return _uniform(words)
    aligned = int(words[0] >> 40) % 2
    lines = [(2 * np.arange(n) + 1 - n) / max(n - aligned, 1) for n in shape[1:-1]]
    points = np.stack(np.meshgrid(*lines, indexing="ij")[::-1], axis=-1)
    return np.resize(points, len(words))


def _flow(words: Array, dtype: DType, shape: Shape) -> Array:
    return np.asarray(_identity(words, dtype, shape) + _uniform(words) / 16)


def _any_dtype(maker: _Maker) -> _Maker:
    return lambda words, dtype, shape: (
        _drawn(words, 2) if is_integral(dtype) else maker(words, dtype, shape)
    )


_OF_FLOATS: dict[str, _Maker] = {
    "around": _around,  # inside, and a little way out
    "eighths": _eighths,  # exact ties and whole coordinates, over more than a period of reflection
    "quarters": _quarters,  # the same, coarse enough to be exact in half precision
    "beside": _beside,  # a hair to either side of those
    "edges": _edges,  # on the ends, and at every scale of distance from them
    "far": _far,  # many periods of reflection away
    "huge": _huge,  # past what an int32 or an int64 can hold, and finite
    "wild": _wild,  # NaN, Inf and values whose coordinates overflow, among ordinary ones
    "identity": _identity,  # every point on or within rounding of a pixel, or evenly spaced
    "flow": _flow,  # near the identity, so that neighbours read the same pixels
}
# Each takes a random 64-bit word for each element.
MAKERS = {name: _any_dtype(maker) for name, maker in _OF_FLOATS.items()}
