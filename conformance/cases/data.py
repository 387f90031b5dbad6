"""The values of a case. The same kind, shape, dtype and seed give the same bits anywhere."""

import hashlib
import math
from collections.abc import Callable
from functools import cache

import numpy as np

from opconform.conformance.cases import grid_data, window_data
from opconform.spec.dtypes import (
    Array,
    DType,
    Shape,
    component,
    float_info,
    is_integral,
    round_once,
    value_range,
)

# A prime, so that no row or plane of a large case repeats another.
_PERIOD = 524_287
# The data "point" has a value that is a multiple of 1 / POINT_STEPS, up to POINT_REACH of them.
POINT_STEPS, POINT_REACH = 64, 192


@cache
def stream() -> Array:
    return np.frombuffer(hashlib.shake_128(b"opconform").digest(8 * _PERIOD), "<u8")


@cache
def float_stream(dtype: DType) -> Array:
    """The stream as noise. Most cases take a stretch of it, which then needs no conversion."""
    return round_once(_uniform(stream()), dtype)


def _stretch(period: Array, seed: int, count: int) -> Array:
    """A copy. The seed chooses where it starts."""
    start = seed * 0x9E3779B97F4A7C15 % _PERIOD
    if start + count <= _PERIOD:
        return period[start : start + count].copy()
    whole, rest = divmod(start + count - _PERIOD, _PERIOD)
    return np.concatenate([period[start:], *[period] * whole, period[:rest]])


def _words(seed: int, count: int, size: int = 8) -> Array:
    return _stretch(stream(), seed, count).astype(f"u{size}", copy=False)


def _uniform(words: Array) -> Array:
    """In [-1, 1), from the high bits. The low bits are left for other choices."""
    return np.asarray(words.view(np.int64) * 2.0**-63)


def _scaled(values: Array, exponents: Array, offset: int) -> Array:
    return np.asarray(np.ldexp(values, exponents.astype(np.int32) + offset))


def _noise(count: int, dtype: DType, seed: int) -> Array:
    if dtype.kind == "b":
        return _words(seed, count, 1) > 127
    if is_integral(dtype):
        return _words(seed, count, dtype.itemsize).astype(dtype)
    return _uniform(_words(seed, count))


def _index(count: int, dtype: DType, seed: int) -> Array:
    exact = value_range(dtype)[1] + 1 if is_integral(dtype) else 2 ** (float_info(dtype).nmant + 1)
    # An odd period keeps rows of a power-of-two length from repeating each other.
    return (np.arange(count) + seed % 7) % max(min(int(exact), 2**31) - 1, 2)


def _constant(count: int, dtype: DType, seed: int) -> Array:
    return np.full(count, min(value_range(dtype)[1], 255) if is_integral(dtype) else 1)


def _contrast(count: int, dtype: DType, seed: int) -> Array:
    ends = np.array(value_range(dtype) if is_integral(dtype) else (-100, 200), dtype)
    return ends.take(_words(seed, count, 1) & 1)


def _sparse(count: int, dtype: DType, seed: int) -> Array:
    values = _constant(count, dtype, seed)
    values[2:-2] *= _words(seed, count, 1)[2:-2] == 0
    return values


def _slope(count: int, dtype: DType, seed: int) -> Array:
    share = np.arange(count) * (0.875 / max(count, 1)) + (_uniform(_words(seed, count)) + 1) * 0.06
    if not is_integral(dtype):
        return np.asarray(2 * share - 1)
    low, high = value_range(dtype)
    return np.asarray(np.floor(float(low) + float(high - low + 1) * share))


def _wide(count: int, dtype: DType, seed: int) -> Array:
    words, reach = _words(seed, count), min(float_info(dtype).maxexp - 6, 20)
    return _scaled(_uniform(words), words % (2 * reach), -reach)


def _signed(count: int, dtype: DType, seed: int) -> Array:
    words = _words(seed, count)
    values = _scaled(_uniform(words), words % 12, -3) * (words % 7 != 0)
    values[:1] = -1.5
    return np.asarray(values)


def _large(count: int, dtype: DType, seed: int) -> Array:
    top = float_info(dtype).maxexp
    return _scaled(_noise(count, dtype, seed), np.array(top), -5 if top <= 16 else -20)


def _tiny(count: int, dtype: DType, seed: int) -> Array:
    words = _words(seed, count)
    least = float_info(dtype).minexp
    return _scaled(_uniform(words), words % 4 * (-least // 8 + 1), least - 1)


def _nonfinite(count: int, dtype: DType, seed: int) -> Array:
    values = _noise(count, dtype, seed)
    places = _words(seed + 1, min(count, 3, 1 + count // 40))
    values[places % max(count, 1)] = np.array([np.nan, np.inf, -np.inf])[(places >> 32) % 3]
    return values


def _bits(count: int, dtype: DType, seed: int) -> Array:
    info, words = float_info(dtype), _words(seed, count)
    sign = 1 << (8 * dtype.itemsize - 1)
    infinity = sign - (1 << info.nmant)
    special = [sign, 1, sign + 3, infinity, sign + infinity, infinity + 1, sign - 1, infinity - 1]
    unsigned = np.dtype(f"u{dtype.itemsize}")
    chosen = np.array(special, unsigned)[(words >> 33) % len(special)]
    return np.where((words >> 32) & 1, chosen, words.astype(unsigned)).view(dtype)


def _point(shape: Shape, dtype: DType, seed: int) -> Array:
    """One point of a grid, many times. The seed names an entry of the last axis and its value."""
    values = np.zeros(shape)
    if shape and shape[-1]:
        entry, step = divmod(seed, 2 * POINT_REACH + 1)
        values[..., entry % shape[-1]] = (step - POINT_REACH) / POINT_STEPS
    return round_once(values, dtype)


_Maker = Callable[[int, DType, int], Array]
_ANY_DTYPE: dict[str, _Maker] = {
    "noise": _noise,  # full range for integers, [-1, 1) for floats: any wrong tap shows
    "index": _index,  # a ramp, in which a result names its source
    "constant": _constant,  # shows weights that do not sum to 1, and borders read from outside
    "contrast": _contrast,  # two extremes: overshoot, saturation and rounding
    "sparse": _sparse,  # mostly zero but never at the ends, so one term of a long sum shows
    "slope": _slope,  # one noisy climb, so the mean of part of a long window is not that of all
}
_FLOATS_ONLY: dict[str, _Maker] = {
    "wide": _wide,  # magnitudes far apart: a small error in a large neighbour's weight shows
    "signed": _signed,  # both signs, zeros, and sizes either side of 1; the first is negative
    "large": _large,  # overflows if it passes through a narrower type
    "tiny": _tiny,  # subnormal or close to it
    "nonfinite": _nonfinite,  # noise with a few isolated NaN and Inf
    "bits": _bits,  # any pattern, with -0.0, subnormals, Inf and signalling NaN
}
_FROM_WORDS = window_data.MAKERS | grid_data.MAKERS
KINDS = (*_ANY_DTYPE, *_FLOATS_ONLY, *_FROM_WORDS, "point")


def generate(kind: str, shape: Shape, dtype: DType, seed: int) -> Array:
    """Integers take noise for the kinds that only floats have."""
    if kind == "point":
        return _point(shape, dtype, seed)
    part = component(dtype)
    count = math.prod(shape) * (dtype.itemsize // part.itemsize)
    if kind == "noise" and not is_integral(dtype):
        return _stretch(float_stream(part), seed, count).view(dtype).reshape(shape)
    if kind in _FROM_WORDS:
        values = _FROM_WORDS[kind](_words(seed, count), part, shape)
        return round_once(values, part).view(dtype).reshape(shape)
    maker = _ANY_DTYPE.get(kind) or (_noise if is_integral(dtype) else _FLOATS_ONLY[kind])
    return round_once(maker(count, part, seed), part).view(dtype).reshape(shape)
