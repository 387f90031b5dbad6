"""Kinds of data that decide which element of a window is its maximum."""

import math
from collections.abc import Callable

import numpy as np

from opconform.spec.dtypes import (
    Array,
    DType,
    Shape,
    float_info,
    is_integral,
    round_once,
    value_range,
)


def _drawn(words: Array, count: int) -> Array:
    return ((words >> 32) % count).astype(np.int64)


def _negative(words: Array, dtype: DType, shape: Shape) -> Array:
    if dtype.kind in "bu":
        return _drawn(words, 2)
    if is_integral(dtype):
        return -1 - _drawn(words, min(int(value_range(dtype)[1]), 1000))
    return np.asarray((_drawn(words, 2**24) + 1) * -(2.0**-24))


def _ties(words: Array, dtype: DType, shape: Shape) -> Array:
    return _drawn(words, 3) - (0 if dtype.kind in "bu" else 1)


def _falling(words: Array, dtype: DType, shape: Shape) -> Array:
    exact = value_range(dtype)[1] if is_integral(dtype) else 2 ** (float_info(dtype).nmant + 1) - 1
    return np.arange(len(words))[::-1] % min(int(exact), 2**31)


def _lowest(words: Array, dtype: DType, shape: Shape) -> Array:
    least = value_range(dtype)[0]
    ends = [least, least + 1, least + 2] if is_integral(dtype) else [-np.inf, least, least / 2]
    return np.array([*[ends[0]] * 14, *ends[1:]], dtype).take(_drawn(words, 16))


def _nans(words: Array, dtype: DType, shape: Shape) -> Array:
    if is_integral(dtype):
        return _ties(words, dtype, shape)
    values = np.array([np.nan, -np.nan, np.inf, -np.inf, -2.5, -1, 0.5, 3])
    return values.take(_drawn(words, len(values)))


def _zeros(words: Array, dtype: DType, shape: Shape) -> Array:
    if is_integral(dtype):
        return _ties(words, dtype, shape)
    return np.array([-0.0, -0.0, 0.0, -1, -2]).take(_drawn(words, 5))


def _close(words: Array, dtype: DType, shape: Shape) -> Array:
    if not is_integral(dtype):
        return 1 + _drawn(words, 16) * float(float_info(dtype).eps)
    # Room is left for the sum of a window.
    base = int(value_range(dtype)[1]) >> (8 if dtype.itemsize == 8 else 1)
    return base + _drawn(words, 16)


def _mixed(words: Array, dtype: DType, shape: Shape) -> Array:
    negative = round_once(_negative(words, dtype, shape), dtype)
    nans = _nans(words, dtype, shape).astype(dtype)
    kinds = [negative, _ties(words, dtype, shape), _lowest(words, dtype, shape)]
    kinds += [np.where(words % 3 == 0, nans, negative), _close(words, dtype, shape)]
    plane = max(math.prod(shape[2:] if len(shape) > 2 else shape[1:]), 1)
    turns = (np.arange(len(words)) // plane + int(words[:1].sum() % len(kinds))) % len(kinds)
    return np.asarray(turns.choose([kind.astype(dtype) for kind in kinds]))


# Each takes a random 64-bit word for each element.
MAKERS: dict[str, Callable[[Array, DType, Shape], Array]] = {
    "negative": _negative,  # a maximum that starts from 0, or that counts the padding
    "ties": _ties,  # three values, so most windows have several equal maxima
    "falling": _falling,  # the first tap of every window wins
    "lowest": _lowest,  # mostly -inf or the least integer, and otherwise barely above
    "nans": _nans,  # several NaN in a window, of either sign, among infinities
    "zeros": _zeros,  # maxima of -0.0, alone and beside 0.0
    "close": _close,  # differs only in the last bits, which a narrower type loses
    "mixed": _mixed,  # those kinds in turn, a channel each, for a case that must try them all
}
