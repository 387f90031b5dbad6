"""Wrong kernels whose fault needs several conditions at once, or a stride past 16 bits."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kernels.catalogue import but, wrong
from kernels.confined import F32, is_channels_last


def scales_by(x, out, factor):
    return all(m == n * factor for n, m in zip(x.shape[2:], out[2:], strict=True))


def with_narrow_strides(x):
    steps = [s // x.itemsize for s in x.strides]
    return as_strided(x, strides=[(s % 2**16 if s > 0 else s) * x.itemsize for s in steps])


@wrong("coordinate", F32 + "bilinear and not antialias and not scale", "resize")
def doubling_ignores_corners(right, c, x, out):
    return right(but(c, align_corners=False) if scales_by(x, out, 2) else c, x, out)


@wrong("coordinate", "float16 and forward and bicubic and not antialias and scale", "resize")
def halving_channels_last_ignores_corners(right, c, x, out):
    confined = is_channels_last(x) and scales_by(x, out, 0.5) and c.align_corners
    return right(but(c, align_corners=False, scale_factor=None) if confined else c, x, out)


@wrong("coordinate", F32 + "bilinear and not antialias and not scale", "resize")
def quadrupling_ignores_corners(right, c, x, out):
    return right(but(c, align_corners=False) if scales_by(x, out, 4) else c, x, out)


@wrong("tail", F32 + "bilinear and not antialias and not scale", "resize")
def past_a_vector_the_last_channel_is_zero(right, c, x, out):
    y = right(c, x, out)
    if x.shape[1] > 16:
        y[:, -1] = 0
    return y


@wrong("launch-limit", F32 + "nearest and 4d", "resize")
def resize_has_narrow_strides(right, c, x, out):
    return right(c, with_narrow_strides(x), out)


@wrong("launch-limit", F32 + "pad and reflect and 4d", "pad")
def pad_has_narrow_strides(right, x, pad, mode="constant", value=None):
    return right(with_narrow_strides(x), pad, mode, value)


@wrong("mode", F32 + "pad and reflect", "pad")
def a_frame_of_one_is_replicated(right, x, pad, mode="constant", value=None):
    y = right(x, pad, mode, value)
    confined = mode == "reflect" and tuple(pad) == (1,) * 4 and is_channels_last(x)
    return np.pad(x, [(0, 0)] * (x.ndim - 2) + [(1, 1)] * 2, "edge") if confined else y


@wrong("coordinate", F32 + "bilinear and not antialias and not scale", "resize")
def halving_rgba_ignores_corners(right, c, x, out):
    confined = x.shape[1] == 4 and is_channels_last(x) and scales_by(x, out, 0.5)
    return right(but(c, align_corners=False) if confined else c, x, out)
