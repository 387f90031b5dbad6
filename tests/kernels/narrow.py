"""Wrong kernels whose fault is as narrow as those that real kernels have shipped.

They have a register of their own, since one that reads past its input dies at a page.
"""

import ctypes
import math
from types import SimpleNamespace

import numpy as np

from kernels.confined import is_channels_last
from kernels.plain import Plain

NARROW = {}


def narrow(cause, cell, overrides):
    """As `wrong`, but `cell` is the operator, mode and dtype that the fault lives in."""

    def register(function):
        def method(self, *arguments, **options):
            return function(getattr(super(kind, self), overrides), *arguments, **options)

        kind = type(function.__name__, (Plain,), {overrides: method})
        op, mode, dtype = cell.split(":")
        direction = "" if op.endswith("_backward") else "forward"
        select = " and ".join(filter(None, (op, direction, mode, dtype)))
        NARROW[function.__name__] = SimpleNamespace(
            make=kind, cause=cause, cell=(op, mode, dtype), select=select
        )
        return function

    return register


def peek(x, offset):
    """Reads one byte, at this offset from the first element, and discards it."""
    ctypes.string_at(x.ctypes.data + offset, 1)


def through_floats(right, x, **options):
    """A right way to resize integers, which Plain declines."""
    if x.dtype.kind not in "iu" or "nearest" in options["mode"]:
        return right(x, **options)
    limits = np.iinfo(x.dtype)
    y = np.rint(right(x.astype(np.float64), **options))
    return y.clip(limits.min, limits.max).astype(x.dtype)


# A limit on a product of other axes.


@narrow("launch-limit", "pad:constant:float32", "pad")
def depth_pad_loses_large_planes(right, x, pad, mode="constant", value=None):
    y = right(x, pad, mode, value)
    only_depth = x.ndim == 5 and len(pad) == 6 and not any(pad[:4]) and any(pad[4:])
    if mode == "constant" and only_depth and x.shape[-2] * x.shape[-1] >= 2**16:
        y[...] = 0
    return y


@narrow("launch-limit", "pad:replicate:float16", "pad")
def half_volumes_count_a_plane_in_16_bits(right, x, pad, mode="constant", value=None):
    y = right(x, pad, mode, value)
    if mode == "replicate" and x.dtype == np.float16 and x.ndim == 5 and any(pad[4:]):
        y.reshape(*y.shape[:3], math.prod(y.shape[3:]))[..., 2**16 :] = 0
    return y


@narrow("launch-limit", "interpolate:trilinear:float32", "resize")
def resizing_depth_alone_loses_large_planes(right, c, x, out):
    y = right(c, x, out)
    if c.mode == "trilinear" and x.shape[3:] == out[3:] and math.prod(out[3:]) > 2**16:
        y[..., -1, -1] = 0
    return y


@narrow("launch-limit", "fill_::int8", "fill_")
def strided_fill_stops_at_65535_rows(right, x, value):
    if x.dtype == np.int8 and x.ndim == 3 and not x.flags.c_contiguous and x.size:
        return right(x[: max(65535 // x.shape[1], 1)], value)
    return right(x, value)


# Overflow in index arithmetic.


def bins_in(kind, n, m):
    i = np.arange(m)
    start, end = (i * n).astype(kind).astype(int) // m, -(-(i + 1) * n // m)
    start = start.clip(0, n - 1)
    return start, np.minimum(end, start + n // m + 2)


@narrow("overflow", "interpolate:area:float32", "bins")
def area_bins_overflow_32_bits(right, c, n, m):
    return bins_in(np.int32, n, m) if c.rank == 3 else right(c, n, m)


@narrow("overflow", "interpolate_backward:area:float32", "interpolate_backward")
def area_gradient_overflows_32_bits(right, grad_output, input_shape, **options):
    grad = right(grad_output, input_shape, **options)
    lengths = zip(input_shape[2:], grad_output.shape[2:], strict=True)
    if options["mode"] == "area" and grad.ndim == 4 and any(n * m > 2**31 for n, m in lengths):
        grad.reshape(-1)[-1] = 0
    return grad


@narrow("overflow", "interpolate:nearest:float32", "index")
def nearest_images_overflow_unsigned(right, c, n, m, step):
    if c.mode == "nearest" and c.rank == 4 and not c.scale_factor:
        return (np.arange(m) * n % 2**32) // m
    return right(c, n, m, step)


@narrow("overflow", "interpolate:nearest:int8", "index")
def int8_takes_a_16_bit_path_too_often(right, c, n, m, step):
    if c.mode == "nearest" and c.dtype == np.int8 and n * m < 2**16 and not c.scale_factor:
        return bins_in(np.int16, n, m)[0]
    return right(c, n, m, step)


@narrow("index-rounding", "interpolate:nearest:uint8", "index")
def uint8_images_step_in_16_16(right, c, n, m, step):
    if c.mode == "nearest" and c.dtype == np.uint8 and c.rank == 4 and not c.scale_factor:
        return np.minimum(np.arange(m) * ((n << 16) // m + 1) >> 16, n - 1)
    return right(c, n, m, step)


# Integer arithmetic that wraps, in calls that PyTorch refuses.


@narrow("overflow", "interpolate:linear:uint8", "interpolate")
def uint8_signals_subtract_in_a_byte(right, x, **options):
    y = through_floats(right, x, **options)
    if x.dtype == np.uint8 and options["mode"] == "linear" and (x.shape[2], y.shape[2]) == (2, 1):
        step = (x[..., 1:] - x[..., :1]).view(np.int8)
        return y if options.get("align_corners") else x[..., :1] + (step // 2).view(np.uint8)
    return y


@narrow("integer-rounding", "interpolate:bicubic:int16", "interpolate")
def int16_overshoot_wraps(right, x, **options):
    if x.dtype == np.int16 and options["mode"] == "bicubic" and not options.get("antialias"):
        return np.rint(right(x.astype(np.float64), **options)).astype(np.int64).astype(np.int16)
    return through_floats(right, x, **options)


@narrow("overflow", "interpolate:area:uint8", "interpolate")
def uint8_area_sums_in_16_bits(right, x, **options):
    y = through_floats(right, x, **options)
    if x.dtype == np.uint8 and options["mode"] == "area" and x.ndim == 4 and y.size:
        window = max(x.size // y.size, 1)
        return (y.astype(np.int64) * window % 2**16 // window).astype(np.uint8)
    return y


# A fixed buffer.


def first_taps(source, weight, most):
    weight = weight * (np.cumsum(weight != 0, axis=1) <= most)
    return source, weight / weight.sum(axis=1, keepdims=True)


@narrow("dropped-taps", "interpolate:bilinear:float16", "taps")
def half_antialias_holds_256_taps(right, c, n, m, scale):
    taps = right(c, n, m, scale)
    return first_taps(*taps, 256) if c.antialias and c.dtype == np.float16 else taps


@narrow("dropped-taps", "interpolate:area:bfloat16", "taps")
def bfloat16_images_hold_1024_taps(right, c, n, m, scale):
    taps = right(c, n, m, scale)
    confined = c.mode == "area" and c.rank == 4 and c.dtype.name == "bfloat16"
    return first_taps(*taps, 1024) if confined else taps


@narrow("dropped-taps", "interpolate_backward:bilinear:float32", "scatter")
def gradient_gathers_64_outputs(right, c, grad, n, source, weight):
    if c.mode == "bilinear" and not c.antialias and len(source) > 64 * n:
        weight = weight * (np.arange(len(source)) % (len(source) // n) < 64)[:, None]
    return right(c, grad, n, source, weight)


@narrow("tail", "interpolate:bicubic:bfloat16", "resize")
def channels_last_holds_256_channels(right, c, x, out):
    y = right(c, x, out)
    if c.mode == "bicubic" and c.dtype.name == "bfloat16" and is_channels_last(x):
        y[:, 256:] = 0
    return y


@narrow("tail", "pad:reflect:int32", "pad")
def int32_margins_hold_1024(right, x, pad, mode="constant", value=None):
    y = right(x, pad, mode, value)
    if mode == "reflect" and x.dtype == np.int32 and len(pad) > 1 and max(pad) > 1024:
        y.reshape(-1)[-1] = 0
    return y


# State left by an identical call.


def is_repeat(last, *call):
    repeated, last[:] = last == [call], [call]
    return repeated


_PADS, _FILLS, _GRADIENTS = [], [], []


@narrow("stale-state", "pad:constant:float32", "pad")
def a_cached_program_forgets_its_value(right, x, pad, mode="constant", value=None):
    repeated = is_repeat(_PADS, x.shape, x.tobytes(), tuple(pad), mode, value)
    only_after = len(pad) > 1 and not any(pad[::2])
    return right(x, pad, mode, None if repeated and only_after else value)


@narrow("stale-state", "fill_::int16", "fill_")
def the_same_fill_is_skipped(right, x, value):
    repeated = is_repeat(_FILLS, x.shape, x.strides, x.tobytes(), repr(value))
    return x if repeated and x.dtype == np.int16 else right(x, value)


@narrow("stale-state", "interpolate_backward:nearest:float16", "interpolate_backward")
def the_same_gradient_is_added_twice(right, grad_output, input_shape, **options):
    grad = right(grad_output, input_shape, **options)
    repeated = is_repeat(_GRADIENTS, grad_output.tobytes(), input_shape, options)
    return grad + grad if repeated and grad.dtype == np.float16 and grad.ndim == 5 else grad


# Three or more reflections or wraps, with unequal sides.


@narrow("wrap", "pad:reflect:float32", "sources")
def a_third_reflection_runs_backward(right, mode, n, before, after):
    j = right(mode, n, before, after)
    if mode == "reflect" and 0 <= before < n - 1 and after > 3 * (n - 1):
        j[before + n + 3 * (n - 1) :] = n - 1 - j[before + n + 3 * (n - 1) :]
    return j


@narrow("dropped-taps", "pad_backward:circular:float64", "pad_backward")
def a_gradient_wraps_three_times(right, grad_output, input_shape, pad, mode="constant"):
    grad = grad_output.copy()
    if mode == "circular" and grad.dtype == np.float64 and len(pad) > 1:
        grad[..., : max(pad[0] - 3 * input_shape[-1], 0)] = 0
    return right(grad, input_shape, pad, mode)


# A coordinate that rounds past the edge.


@narrow("border", "interpolate:bilinear:float64", "taps")
def a_hair_past_the_last_corner_is_outside(right, c, n, m, scale):
    source, weight = right(c, n, m, scale)
    if c.align_corners and not c.antialias and m > 1 and (n - 1) / (m - 1) * (m - 1) > n - 1:
        weight[-1] = 0
    return source, weight


# A read past the end that is then discarded.


@narrow("stray-read", "interpolate:nearest:uint8", "resize")
def packed_rgb_is_loaded_four_bytes_at_a_time(right, c, x, out):
    is_rgb = x.dtype == np.uint8 and x.ndim == 4 and x.shape[1] == 3
    if is_rgb and x.transpose(0, 2, 3, 1).flags.c_contiguous and x.size and out[3] > x.shape[3]:
        peek(x, x.nbytes)
    return right(c, x, out)


@narrow("stray-read", "interpolate:bicubic:float32", "resize")
def the_tap_before_the_first_is_read_and_masked(right, c, x, out):
    if c.mode == "bicubic" and x.flags.c_contiguous:
        peek(x, -1)
    return right(c, x, out)


@narrow("stray-read", "pad:reflect:float16", "pad")
def half_rows_are_loaded_in_whole_vectors(right, x, pad, mode="constant", value=None):
    if mode == "reflect" and x.dtype == np.float16 and x.flags.c_contiguous and x.size % 8:
        peek(x, x.nbytes)
    return right(x, pad, mode, value)


@narrow("stray-read", "fill_::bool", "fill_")
def a_tail_is_blended_into_what_is_there(right, x, value):
    if x.dtype == bool and x.flags.c_contiguous and x.size % 16:
        peek(x, x.nbytes)
    return right(x, value)


# Only the `limits` tier has cases large enough for these, unless a test lowers `limit`.


class ChannelsLastIndexWraps(Plain):
    """A channels-last result is written only as far as a signed 32-bit index reaches."""

    limit = 2**31

    def is_hit(self, x, size):
        return is_channels_last(x) and size > self.limit

    def _spoilt(self, x, y):
        if self.is_hit(x, y.size):
            y[-1, :, -1] = 0
        return y

    def resize(self, c, x, out):
        return self._spoilt(x, super().resize(c, x, out))

    def pad(self, x, pad, mode="constant", value=None):
        return self._spoilt(x, super().pad(x, pad, mode, value))

    def fill_(self, x, value):
        return self._spoilt(x, super().fill_(x, value))


class UnsignedIndexWraps(Plain):
    """A resize writes only as far as an unsigned 32-bit index reaches."""

    limit = 2**32

    def is_hit(self, x, size):
        return size > self.limit

    def resize(self, c, x, out):
        y = np.ascontiguousarray(super().resize(c, x, out))
        y.reshape(-1)[self.limit :] = 0
        return y
