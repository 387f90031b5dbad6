"""A wrong kernel for each kind of fault that real kernels have shipped."""

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import as_strided

from kernels.catalogue import as_if_dense, but, wrong

F32 = "float32 and forward and "


@wrong("coordinate", F32 + "nearest-exact", "index")
def nearest_exact_lacks_the_offset(right, c, n, m, step):
    return right(but(c, mode="nearest"), n, m, step)


@wrong("coordinate", "float32 and linear", "coordinate")
def linear_lacks_the_offset_both_ways(right, c, m, step):
    return np.arange(m) * step


@wrong("coordinate", F32 + "bicubic and not antialias", "coordinate")
def a_hundredth_of_a_pixel(right, c, m, step):
    return right(c, m, step) + 0.01


@wrong("index-rounding", F32 + "nearest", "index")
def divides_by_the_inverse_step(right, c, n, m, step):
    if c.scale_factor:
        return right(c, n, m, step)
    i = np.arange(m, dtype=np.float32) + np.float32(0.5 * (c.mode == "nearest-exact"))
    return np.minimum((i / (np.float32(m) / np.float32(n))).astype(np.int64), n - 1)


@wrong("axes-mixed", F32 + "bilinear and not antialias and not scale", "tables")
def height_takes_the_step_of_the_width(right, c, shape, out):
    scale = out[-1] / shape[-1]
    return right(c if c.align_corners else but(c, scale_factor=(scale, scale)), shape, out)


@wrong("axes-mixed", F32 + "pad and replicate", "amounts")
def pad_sides_exchanged(right, pad, rank):
    return [(at, after, before) for at, before, after in right(pad, rank)]


@wrong("unit-axis", F32 + "bilinear and corners", "taps")
def corners_divide_by_zero(right, c, n, m, scale):
    source, weight = right(c, n, m, scale)
    return source, weight * (np.nan if c.align_corners and m == 1 else 1)


@wrong("scale", F32 + "linear", "step")
def scale_is_always_recomputed(right, c, n, m, scale):
    return right(c, n, m, None)


@wrong("scale", F32 + "bicubic and not antialias", "step")
def shortcut_at_twice_the_length(right, c, n, m, scale):
    return right(c, n, m, None if m == 2 * n else scale)


@wrong("output-size", F32 + "area", "out_shape")
def output_length_in_float32(right, call, shape):
    out = right(call, shape)
    if call.scale_factor is None:
        return out
    lengths = np.float32(shape[2:]) * np.float32(call.scale_factor)
    return (*out[:2], *map(int, lengths))


@wrong("filter", F32 + "bicubic", "cubic_a")
def cubic_is_catmull_rom(right, c):
    return -0.5


@wrong("filter", F32 + "bilinear and antialias", "width")
def antialias_does_not_widen(right, c, step):
    return 1


@wrong("border", F32 + "trilinear", "border")
def zeros_outside(right, c, n, source, weight):
    return source.clip(0, n - 1), weight * ((source >= 0) & (source < n))


@wrong("mode", F32 + "bicubic", "resize")
def cubic_falls_through_to_nearest(right, c, x, out):
    return right(but(c, mode="nearest", align_corners=None) if c.mode == "bicubic" else c, x, out)


@wrong("strides", F32 + "pad and reflect", "pad")
def pad_ignores_strides(right, x, *arguments, **options):
    return right(as_if_dense(x), *arguments, **options)


@wrong("strides", "int16 and fill_", "fill_")
def fill_ignores_strides(right, x, value):
    return right(as_if_dense(x), value)


@wrong("strides", F32 + "bilinear and not antialias", "interpolate")
def resize_ignores_strides(right, x, **options):
    return right(as_if_dense(x), **options)


@wrong("stray-write", "bool and fill_", "fill_")
def fill_writes_whole_vectors(right, x, value):
    right(x, value)
    if x.flags.c_contiguous and x.size:
        right(as_strided(x, (-(-x.size // 16) * 16,), (x.itemsize,)), value)


@wrong("tail", F32 + "nearest and 4d", "finish")
def last_columns_unwritten(right, c, y):
    y = right(c, y)
    y[..., y.shape[-1] // 8 * 8 :] *= y.shape[-1] < 8
    return y


@wrong("launch-limit", F32 + "pad and reflect", "pad")
def batch_on_the_grid(right, x, *arguments, **options):
    y = right(x, *arguments, **options)
    if y.ndim > 1:
        y[65535:] = 0
    return y


@wrong("precision", "bfloat16 and forward and bilinear", "coordinate")
def coordinates_in_the_storage_type(right, c, m, step):
    return right(c, m, step).astype(c.dtype).astype(np.float64)


@wrong("precision", F32 + "area", "weigh")
def sums_in_float16(right, c, x, source, weight):
    with np.errstate(all="ignore"):
        return right(c, x, source, weight.astype(np.float16)).astype(np.float16)


@wrong("precision", F32 + "nearest-exact", "index")
def indices_in_bfloat16(right, c, n, m, step):
    at = (np.arange(m) + 0.5 * (c.mode == "nearest-exact")) * step
    return at.astype(ml_dtypes.bfloat16).astype(np.int64).clip(0, n - 1)


@wrong("wrap", F32 + "circular", "sources")
def wraps_only_once(right, mode, n, before, after):
    if mode != "circular" or min(before, after) < 0:
        return right(mode, n, before, after)
    j = np.arange(-before, n + after)
    return np.where(j < 0, j + n, np.where(j >= n, j - n, j)).clip(0, n - 1)


@wrong("negative-pad", F32 + "circular", "sources")
def wraps_before_it_crops(right, mode, n, before, after):
    return np.arange(-before, n + after) % max(n, 1)


@wrong("value-cast", "int64 and fill", "cast")
def value_passes_through_float64(right, value, dtype):
    return right(float(value) if type(value) is int and abs(value) < 2**62 else value, dtype)


@wrong("value-cast", F32 + "pad and constant", "pad_value")
def negative_zero_is_no_value(right, call, plan, dtype):
    return right(call, plan, dtype) if call.value else np.zeros((), dtype)


@wrong("integer-rounding", "uint8 and bilinear and not antialias", "interpolate")
def uint8_is_truncated(right, x, **options):
    return right(x.astype(np.float64), **options).astype(x.dtype)


@wrong("gradient", "float32 and nearest", "scatter")
def gradients_overwrite(right, c, grad, n, source, weight):
    total = np.zeros((*grad.shape[:-1], n))
    total[..., source[:, 0]] = grad
    return total


@wrong("accepts-invalid", F32 + "nearest", "out_shape")
def empty_input_accepted(right, call, shape):
    return (*shape[:2], *[0] * (len(shape) - 2)) if 0 in shape[2:] else right(call, shape)


@wrong("non-finite", F32 + "linear", "weigh")
def dense_weight_matrix(right, c, x, source, weight):
    if x.shape[-1] * len(source) > 10**5:
        return right(c, x, source, weight)
    matrix = np.zeros((len(source), x.shape[-1]))
    np.add.at(matrix, (np.arange(len(source))[:, None], source), weight)
    with np.errstate(all="ignore"):
        return x @ matrix.T


@wrong("wrap", F32 + "circular", "sources")
def no_left_side_takes_the_whole_axis(right, mode, n, before, after):
    return right(mode, n, before or n, after)


@wrong("refuses-valid", F32 + "pad and constant", "amounts")
def empty_list_refused(right, pad, rank):
    max(pad)
    return right(pad, rank)


@wrong("aliasing", F32 + "area", "resize")
def same_size_returns_the_input(right, c, x, out):
    return x if x.shape == out else right(c, x, out)


@wrong("input-modified", F32 + "linear", "resize")
def scratch_space_is_the_input(right, c, x, out):
    y = right(c, x, out)
    if x.shape == out:
        x[...] = 0
    return y


_CONSTANTS = {}


@wrong("stale-state", F32 + "pad and constant", "pad_value")
def cached_program_keeps_its_constant(right, call, plan, dtype):
    return _CONSTANTS.setdefault((plan, dtype), right(call, plan, dtype))


_GRADIENTS = {}


@wrong("stale-state", "float32 and linear and backward", "interpolate_backward")
def gradient_buffer_is_not_cleared(right, grad_output, input_shape, **options):
    total = _GRADIENTS.setdefault(input_shape, np.zeros(input_shape, grad_output.dtype))
    total += right(grad_output, input_shape, **options)
    return total.copy()


_TABLES = {}


@wrong("stale-state", F32 + "linear and not scale", "taps")
def tables_are_cached_by_size_alone(right, c, n, m, scale):
    return _TABLES.setdefault((n, m), right(c, n, m, scale))
