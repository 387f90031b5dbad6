"""Wrong kernels whose fault looks like one of another cause."""

import numpy as np

from kernels.catalogue import wrong
from kernels.confined import F32
from opconform.reference import interpolate


@wrong("dropped-taps", "float32 and bilinear and backward and not antialias", "scatter")
def a_source_takes_64_gradients(right, c, grad, n, source, weight):
    flat, rank = source.ravel(), np.empty(source.size, int)
    order = np.argsort(flat, kind="stable")
    rank[order] = np.arange(flat.size) - np.searchsorted(flat[order], flat[order])
    return right(c, grad, n, source, weight * (rank.reshape(source.shape) < 64))


@wrong("dropped-taps", F32 + "area and 3d", "bins")
def a_bin_holds_64_sources(right, c, n, m):
    start, end = right(c, n, m)
    return start, np.minimum(end, start + 64)


@wrong("dropped-taps", F32 + "bilinear and antialias", "weigh")
def the_sum_stops_after_32_taps(right, c, x, source, weight):
    return right(c, x, source[:, :32], weight[:, :32])


@wrong("overflow", "uint8 and bilinear and not antialias", "interpolate")
def uint8_is_read_as_int8(right, x, **options):
    if x.dtype != np.uint8 or x.max(initial=0) < 128:
        return interpolate(x, **options)
    return np.rint(right(x.view(np.int8).astype(float), **options)).astype(int).astype(np.uint8)


@wrong("overflow", F32 + "area and 3d", "bins")
def bins_in_16_bits(right, c, n, m):
    i = np.arange(m)
    start, end = (i * n) % 2**16 // m, -(-((i + 1) * n % 2**16) // m)
    return start, np.maximum(end, start + 1)


@wrong("tail", F32 + "nearest and 4d", "resize")
def channels_wrap_after_256(right, c, x, out):
    return right(c, x[:, np.arange(x.shape[1]) % 256], out)


@wrong("coordinate", F32 + "linear and scale", "taps")
def the_grid_is_centred(right, c, n, m, scale):
    if not scale or c.align_corners or c.recompute_scale_factor:
        return right(c, n, m, scale)
    at = ((np.arange(m) - (m - 1) / 2) / scale + (n - 1) / 2).clip(0, n - 1)[:, None]
    source = np.floor(at).astype(int) + np.arange(2)
    return source.clip(0, n - 1), 1 - np.abs(source - at)


@wrong("coordinate", F32 + "bicubic and not antialias", "coordinate")
def the_first_tap_is_truncated(right, c, m, step):
    at = right(c, m, step)
    return np.trunc(at) + at % 1


@wrong("scale", F32 + "linear and scale", "step")
def a_kept_axis_is_resampled(right, c, n, m, scale):
    is_resampled = scale and not (c.align_corners or c.recompute_scale_factor)
    return 1 / scale if is_resampled else right(c, n, m, scale)


@wrong("filter", F32 + "bilinear and not antialias", "weigh")
def weights_are_a_little_heavy(right, c, x, source, weight):
    return right(c, x, source, weight * 1.002)
