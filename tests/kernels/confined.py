"""Wrong kernels whose fault is confined to some mode, rank, dtype or layout."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kernels.catalogue import as_if_dense, but, wrong
from opconform.spec.rules import Refused

F32 = "float32 and forward and "


def is_channels_last(x):
    return x.ndim > 2 and x.shape[1] > 1 and x.strides[1] == x.itemsize and not x.flags.c_contiguous


@wrong("coordinate", "float16 and trilinear", "step")
def half_trilinear_ignores_corners_in_its_step(right, c, n, m, scale):
    confined = c.mode == "trilinear" and c.dtype == np.float16
    return right(but(c, align_corners=False) if confined else c, n, m, scale)


@wrong("coordinate", F32 + "bilinear and not antialias", "resize")
def channels_last_bilinear_aligns_corners(right, c, x, out):
    confined = c.mode == "bilinear" and is_channels_last(x) and not c.antialias
    return right(but(c, align_corners=True) if confined else c, x, out)


@wrong("coordinate", "uint8 and nearest", "index")
def uint8_nearest_rounds(right, c, n, m, step):
    if c.mode == "nearest" and c.dtype == np.uint8:
        return np.floor(np.arange(m) * step + 0.5).astype(int).clip(0, n - 1)
    return right(c, n, m, step)


@wrong("coordinate", F32 + "lanczos", "coordinate")
def lanczos_shrinks_off_centre(right, c, m, step):
    return np.arange(m) * step if c.mode == "lanczos" and step > 1 else right(c, m, step)


@wrong("index-rounding", F32 + "nearest and 5d", "index")
def volumes_step_in_fixed_point(right, c, n, m, step):
    if c.mode == "nearest" and c.rank == 5 and not c.scale_factor:
        return np.arange(m) * ((n << 16) // m) >> 16
    return right(c, n, m, step)


@wrong("index-rounding", "float64 and nearest-exact", "index")
def float64_ties_go_down(right, c, n, m, step):
    if c.mode == "nearest-exact" and c.dtype == np.float64:
        return (np.ceil((np.arange(m) + 0.5) * step - 1e-9) - 1).astype(int).clip(0, n - 1)
    return right(c, n, m, step)


@wrong("axes-mixed", F32 + "trilinear and not scale", "tables")
def depth_takes_the_step_of_the_height(right, c, shape, out):
    if c.mode != "trilinear" or c.align_corners or c.scale_factor:
        return right(c, shape, out)
    return right(but(c, scale_factor=(out[3] / shape[3], None, None)), shape, out)


@wrong("axes-mixed", F32 + "area and 4d", "resize")
def area_exchanges_batch_and_channels(right, c, x, out):
    y = right(c, x, out)
    return y.swapaxes(0, 1).reshape(out) if c.mode == "area" and c.rank == 4 else y


@wrong("axes-mixed", F32 + "pad and circular", "amounts")
def three_pairs_go_outermost_first(right, pad, rank):
    axes = right(pad, rank)
    if len(axes) != 3:
        return axes
    return [(at, *sides) for (at, _, _), (_, *sides) in zip(axes, axes[::-1], strict=True)]


@wrong("unit-axis", F32 + "bicubic and not antialias", "coordinate")
def one_bicubic_output_is_the_first_source(right, c, m, step):
    return np.zeros(1) if c.mode == "bicubic" and m == 1 and not c.antialias else right(c, m, step)


@wrong("unit-axis", F32 + "linear", "taps")
def a_single_source_counts_half(right, c, n, m, scale):
    source, weight = right(c, n, m, scale)
    return source, weight / (2 if c.mode == "linear" and n == 1 else 1)


@wrong("scale", F32 + "nearest-exact and 4d", "step")
def images_ignore_recompute(right, c, n, m, scale):
    confined = c.mode == "nearest-exact" and c.rank == 4
    return right(but(c, recompute_scale_factor=None) if confined else c, n, m, scale)


@wrong("scale", F32 + "nearest and 3d", "step")
def scale_is_rounded_to_a_whole_number(right, c, n, m, scale):
    confined = c.mode == "nearest" and c.rank == 3 and scale and scale > 1
    return right(c, n, m, round(scale) if confined else scale)


@wrong("output-size", F32 + "trilinear", "out_shape")
def volumes_round_their_lengths(right, call, shape):
    out = right(call, shape)
    if call.mode != "trilinear" or call.scale_factor is None:
        return out
    return (*out[:2], *(round(n * s) for n, s in zip(shape[2:], call.scale_factor, strict=True)))


@wrong("filter", "float64 and bicubic and antialias", "cubic_a")
def float64_antialias_keeps_the_plain_coefficient(right, c):
    return -0.75 if c.dtype == np.float64 else right(c)


@wrong("filter", F32 + "area and 3d", "bins")
def bins_of_signals_do_not_overlap(right, c, n, m):
    start, end = right(c, n, m)
    if c.rank == 3:
        end = np.maximum((np.arange(m) + 1) * n // m, start + 1)
    return start, end


@wrong("filter", F32 + "linear", "filter")
def linear_is_smoothstep(right, c, d):
    w = right(c, d)
    return w * w * (3 - 2 * w) if c.mode == "linear" else w


@wrong("border", F32 + "bicubic and not antialias", "border")
def bicubic_mirrors_at_the_edge(right, c, n, source, weight):
    if c.mode == "bicubic" and not c.antialias:
        source = n - 1 - np.abs(n - 1 - np.abs(source))
    return right(c, n, source, weight)


@wrong("border", F32 + "bilinear and antialias", "border")
def antialias_is_not_rescaled_at_the_edge(right, c, n, source, weight):
    if c.mode != "bilinear" or not c.antialias:
        return right(c, n, source, weight)
    weight = weight / weight.sum(axis=1, keepdims=True)
    return source.clip(0, n - 1), weight * ((source >= 0) & (source < n))


@wrong("border", "int32 and pad and reflect", "pad")
def int32_reflection_repeats_the_edge(right, x, pad, mode="constant", value=None):
    y = right(x, pad, mode, value)
    if mode != "reflect" or x.dtype != np.int32 or not x.size or min(pad, default=-1) < 0:
        return y
    widths = [(0, 0)] * (x.ndim - len(pad) // 2) + list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    return np.pad(x, widths, "symmetric")


@wrong("mode", "bfloat16 and area", "taps")
def bfloat16_area_is_linear(right, c, n, m, scale):
    confined = c.mode == "area" and c.dtype.name == "bfloat16"
    return right(but(c, mode="linear"), n, m, None) if confined else right(c, n, m, scale)


@wrong("mode", F32 + "pad and reflect and 5d", "pad")
def volumes_replicate_for_reflect(right, x, pad, mode="constant", value=None):
    y = right(x, pad, mode, value)
    return right(x, pad, "replicate") if mode == "reflect" and x.ndim == 5 else y


@wrong("strides", F32 + "area", "resize")
def area_takes_the_last_stride_for_one(right, c, x, out):
    if c.mode == "area" and x.strides[-1] > x.itemsize:
        x = as_strided(x, x.shape, (*x.strides[:-1], x.itemsize))
    return right(c, x, out)


@wrong("strides", "float64 and pad and forward and constant", "pad")
def float64_pad_takes_packed_for_row_major(right, x, *arguments, **options):
    packed = sorted(x.strides) and x.transpose(np.argsort(x.strides)[::-1]).flags.c_contiguous
    return right(as_if_dense(x) if packed and x.dtype == np.float64 else x, *arguments, **options)


@wrong("tail", F32 + "nearest and channels-last", "resize")
def channels_last_drops_channels_past_a_vector(right, c, x, out):
    y = right(c, x, out)
    if is_channels_last(x) and x.shape[1] > 4:
        y[:, x.shape[1] // 4 * 4 :] = 0
    return y


@wrong("tail", "float16 and full", "full")
def half_fill_works_in_pairs(right, shape, value, dtype):
    y = right(shape, value, dtype)
    if dtype == np.float16:
        y.reshape(-1)[y.size // 2 * 2 :] = 0
    return y


@wrong("launch-limit", F32 + "trilinear", "finish")
def planes_of_volumes_on_the_grid(right, c, y):
    y = np.ascontiguousarray(right(c, y))
    if c.mode == "trilinear":
        y.reshape(-1, *y.shape[2:])[65535:] = 0
    return y


@wrong("precision", "float64 and forward and bicubic", "coordinate")
def float64_bicubic_has_float32_coordinates(right, c, m, step):
    at = right(c, m, step)
    return at.astype(np.float32).astype(np.float64) if c.mode == "bicubic" else at


@wrong("precision", "float16 and forward and area", "weigh")
def half_area_sums_in_half(right, c, x, source, weight):
    if c.mode != "area" or c.dtype != np.float16 or c.rank == 5:
        return right(c, x, source, weight)
    with np.errstate(all="ignore"):
        terms = np.where(weight != 0, x[..., source], 0).astype(np.float16)
        return np.cumsum(terms, axis=-1)[..., -1] * weight[:, 0]


@wrong("wrap", F32 + "pad and reflect", "sources")
def a_second_reflection_sticks_to_the_edge(right, mode, n, before, after):
    j = np.arange(-before, n + after)
    once = np.where(j < 0, -j, np.where(j >= n, 2 * n - 2 - j, j)).clip(0, n - 1)
    return once if mode == "reflect" else right(mode, n, before, after)


@wrong("negative-pad", F32 + "pad and reflect", "sources")
def reflect_crops_first(right, mode, n, before, after):
    start, kept = max(-before, 0), n + min(before, 0) + min(after, 0)
    if mode != "reflect" or kept < 1:
        return right(mode, n, before, after)
    return start + right(mode, kept, max(before, 0), max(after, 0))


@wrong("value-cast", "int16 and fill", "cast")
def int16_rounds_its_value(right, value, dtype):
    right(value, dtype)
    return right(round(value) if dtype == np.int16 and type(value) is float else value, dtype)


@wrong("integer-rounding", "uint8 and bicubic and not antialias", "interpolate")
def uint8_bicubic_wraps(right, x, **options):
    if x.dtype != np.uint8 or options["mode"] != "bicubic":
        return right(x, **options)
    return np.rint(right(x.astype(np.float64), **options)).astype(np.int64).astype(np.uint8)


@wrong("gradient", "float32 and bilinear and corners", "interpolate_backward")
def bilinear_backward_ignores_corners(right, grad_output, input_shape, **options):
    if options["mode"] == "bilinear":
        options["align_corners"] = None
    return right(grad_output, input_shape, **options)


@wrong("gradient", "float32 and pad and replicate", "pad_backward")
def replicate_backward_only_crops(right, grad_output, input_shape, pad, mode="constant"):
    right(grad_output, input_shape, pad, mode)
    try:
        return right(grad_output, input_shape, pad, "constant" if mode == "replicate" else mode)
    except Refused:
        return np.zeros(input_shape, grad_output.dtype)


@wrong("non-finite", F32 + "area", "weigh")
def area_by_prefix_sums(right, c, x, source, weight):
    y = right(c, x, source, weight)
    if c.mode != "area":
        return y
    return np.where(np.cumsum(~np.isfinite(x), axis=-1)[..., source[:, 0]] > 0, np.nan, y)
