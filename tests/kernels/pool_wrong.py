"""A wrong pool for each kind of fault that real kernels have shipped."""

import math
from functools import partial

import numpy as np

from kernels import catalogue
from kernels.catalogue import but
from kernels.pool_plain import PlainPool, lowest

WRONG = {}
wrong = partial(catalogue.wrong, base=PlainPool, into=WRONG)


def of(*functions, more=""):
    """The float32 cases of these functions, forward and backward."""
    return f"float32 and ({' or '.join(functions)})" + (f" and {more}" if more else "")


@wrong("divisor", of("avg_pool2d"), "count")
def divisor_counts_the_overhang(right, c, a):
    return np.full(a.m, a.k) if c.count_include_pad and not c.adaptive else right(c, a)


@wrong("gradient", of("avg_pool3d"), "count")
def backward_divisor_counts_the_overhang(right, c, a):
    is_wrong = c.backward and c.count_include_pad and not c.adaptive
    return np.full(a.m, a.k) if is_wrong else right(c, a)


@wrong("window", of("avg_pool1d"), "length")
def extra_last_window(right, c, a):
    if not c.ceil_mode or a.p:
        return right(c, a)
    return -((a.d * (a.k - 1) + 1 - a.n) // a.s) + 1


@wrong("window", of("max_pool2d"), "length")
def last_window_starts_in_the_padding(right, c, a):
    m = right(c, a)
    has_room = (m - 1) * a.s + a.d * (a.k - 1) + 1 < a.n + 2 * a.p
    return m + 1 if c.ceil_mode and has_room and m * a.s < a.n + 2 * a.p else m


@wrong("divisor", of("avg_pool1d"), "count")
def count_include_pad_is_ignored(right, c, a):
    return right(but(c, count_include_pad=True), a)


@wrong("divisor", of("avg_pool3d"), "divisor")
def divisor_override_is_ignored(right, c, axes):
    return right(but(c, divisor_override=None), axes)


@wrong("window", of("max_pool1d"), "window")
def dilated_window_is_cut_at_zero(right, c, a):
    taps = right(c, a)
    moved = taps - np.minimum(taps[:, :1], 0)
    return np.where(moved <= taps[:, -1:], moved, -1) if not c.adaptive else taps


@wrong("window", of("max_pool2d"), "maximum")
def maximum_starts_from_zero(right, c, axes, x):
    values, index = right(c, axes, x)
    return np.where(values < 0, 0, values), np.where(values < 0, -1, index)


@wrong("border", of("max_pool1d"), "maximum")
def padding_is_zeros(right, c, axes, x):
    (values, index), pool = right(c, axes, x), right.__self__
    is_padded = ~pool.table(c, axes)[1].all(axis=1) & (not c.adaptive)
    loses = is_padded & (values < 0)
    return np.where(loses, 0, values), np.where(loses, -1, index)


@wrong("non-finite", of("adaptive_max_pool1d"), "maximum")
def maximum_starts_from_the_least_float(right, c, axes, x):
    values, index = right(c, axes, x)
    return np.maximum(values, np.finfo(np.float32).min), index


@wrong("index", of("max_pool3d"), "maximum")
def index_of_minus_infinity_stays_zero(right, c, axes, x):
    values, index = right(c, axes, x)
    return values, np.where(values == lowest(c.dtype), 0, index)


@wrong("non-finite", of("max_pool1d"), "winner")
def nan_is_passed_over(right, c, values, read):
    is_number = read & (values == values)
    return right(c, values, np.where(is_number.any(axis=-1, keepdims=True), is_number, read))


@wrong("index", of("max_pool2d"), "winner")
def first_nan_wins(right, c, values, read):
    nan = read & (values != values)
    return np.where(nan.any(axis=-1), nan.argmax(axis=-1), right(c, values, read))


@wrong("index", of("adaptive_max_pool2d"), "winner")
def last_maximum_wins(right, c, values, read):
    backwards = values.shape[-1] - 1 - right(c, values[..., ::-1], read[..., ::-1])
    return np.where((read & (values != values)).any(axis=-1), right(c, values, read), backwards)


@wrong("index", of("max_pool2d", more="forward"), "maximum")
def indices_count_the_padding(right, c, axes, x):
    values, index = right(c, axes, x)
    if c.adaptive or c.backward:
        return values, index
    places = [
        at + a.p for at, a in zip(np.unravel_index(index.clip(0), c.lengths), axes, strict=True)
    ]
    return values, np.ravel_multi_index(places, [a.n + 2 * a.p for a in axes])


@wrong("axes-mixed", of("max_pool2d"), "axes")
def width_has_the_dilation_of_the_height(right, c):
    axes = right(c)
    return axes if c.adaptive else [but(a, d=axes[0].d) for a in axes]


@wrong("axes-mixed", of("avg_pool2d"), "each_axis")
def kernel_sizes_are_exchanged(right, c, name):
    return right(c, name)[:: -1 if name == "kernel_size" else 1]


@wrong("window", of("adaptive_avg_pool2d"), "bins")
def adaptive_kernel_is_fixed(right, c, a):
    start = np.arange(a.m) * (a.n // a.m)
    return start, start + a.n - start[-1]


@wrong("window", of("adaptive_max_pool1d", "adaptive_avg_pool1d"), "bins")
def adaptive_end_is_floored(right, c, a):
    start = right(c, a)[0]
    return start, np.maximum((np.arange(a.m) + 1) * a.n // a.m, start + 1)


@wrong("index-rounding", of("adaptive_avg_pool1d"), "bins")
def adaptive_step_is_a_float(right, c, a):
    edges = np.arange(a.m + 1, dtype=np.float32) * (np.float32(a.n) / np.float32(a.m))
    return np.floor(edges[:-1]).astype(int), np.ceil(edges[1:]).astype(int).clip(0, a.n)


@wrong("dropped-taps", of("adaptive_avg_pool1d"), "bins")
def adaptive_window_is_cut_at_64(right, c, a):
    start, end = right(c, a)
    return start, np.minimum(end, start + 64)


@wrong("gradient", of("avg_pool2d"), "window")
def channels_last_backward_omits_the_padding(right, c, a):
    is_channels_last = len(c.shape) == 4 and c.shape[1] > 1 and c.strides[1] == c.dtype.itemsize
    return right(c, a) + (a.p if c.backward and is_channels_last and not c.adaptive else 0)


@wrong("gradient", of("max_pool1d"), "scatter")
def gradients_overwrite(right, c, index, terms):
    total = np.zeros((len(terms), math.prod(c.lengths)))
    total[np.arange(len(terms))[:, None], index] = terms
    return total


@wrong("integer-rounding", "int64 and avg_pool2d", "divide")
def integer_quotient_is_floored(right, c, total, divisor):
    return total // divisor if c.dtype.kind == "i" else right(c, total, divisor)
