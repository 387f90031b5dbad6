"""Faults of interpolate and its gradient."""

import math
from typing import Any

import numpy as np

from benchmarks.search.fault import fault, is_channels_last, is_misaligned
from opconform.reference import interpolate, interpolate_backward
from opconform.spec.dtypes import Array, Shape


@fault(
    "bilinear and forward",
    "interpolate:float16:1x11x4x5:mode=bilinear:size=7,8:corners=true:layout=channels-last",
)
def tail_channels_ignore_corners(y: Array, x: Array, **call: Any) -> None:
    """The scalar loop after the vectors of eight halves has its own coordinates."""
    whole = x.shape[1] // 8 * 8
    is_vectorised = x.dtype == np.float16 and is_channels_last(x) and 0 < whole < x.shape[1]
    if is_vectorised and call["align_corners"]:
        y[:, whole:] = interpolate(x[:, whole:], **call | {"align_corners": False})


@fault(
    "bilinear and forward",
    "interpolate:uint8:1x3x4x90:mode=bilinear:size=3,7:antialias=true:layout=channels-last",
)
def packed_rgb_holds_sixteen_taps(y: Array, x: Array, **call: Any) -> Array | None:
    """Where the weights do not fit its registers, the RGB path falls back to no antialias."""
    is_rgb = x.dtype == np.uint8 and x.shape[1] == 3 and is_channels_last(x)
    if is_rgb and call["antialias"] and x.shape[3] > 8 * y.shape[3]:
        return interpolate(x, **call | {"antialias": False})
    return None


@fault("bilinear and forward", "interpolate:float32:1x4x6x10:mode=bilinear:size=3,5:corners=true")
def halving_is_a_box_filter(y: Array, x: Array, **call: Any) -> Array | None:
    """The path for exactly half the size, in packs of four channels, never reads the option."""
    halves = x.shape[2:] == tuple(2 * m for m in y.shape[2:])
    if halves and x.shape[1] % 4 == 0 and call["align_corners"] and not call["antialias"]:
        return interpolate(x, **call | {"align_corners": False})
    return None


@fault("nearest and forward", "interpolate:float16:1x2x3x16:mode=nearest:size=7,32")
def doubling_checks_only_the_width(y: Array, x: Array, **call: Any) -> None:
    """The shuffle that doubles rows of 16-bit elements halves the row index too."""
    shuffles = x.ndim == 4 and x.itemsize == 2 and x.shape[3] % 16 == 0
    if shuffles and y.shape[3] == 2 * x.shape[3] and y.shape[2] > x.shape[2]:
        rows = np.minimum(np.arange(y.shape[2]) // 2, x.shape[2] - 1)
        y[...] = x[:, :, rows].repeat(2, axis=3)


@fault("nearest and forward", "interpolate:uint8:1x1x1001:mode=nearest:size=1779")
def bytes_step_in_fixed_point(y: Array, x: Array, **call: Any) -> None:
    """A long row of bytes that grows steps by a truncated 16.16 number."""
    n, m = x.shape[-1], y.shape[-1]
    if x.ndim == 3 and x.dtype == np.uint8 and call["size"] is not None and 512 < n < m:
        y[...] = x[..., np.arange(m) * ((n << 16) // m) >> 16]


@fault(
    "nearest-exact and forward",
    "interpolate:float32:1x2x3x3x4:mode=nearest-exact:scale=1.6,2.0,2.0:layout=channels-last",
)
def depth_scale_is_recomputed(y: Array, x: Array, **call: Any) -> Array | None:
    """The channels-last kernel for volumes is handed the scales of two axes only."""
    if x.ndim == 5 and is_channels_last(x) and call["scale_factor"] is not None:
        _, height, width = np.broadcast_to(call["scale_factor"], 3).tolist()
        deep = interpolate(x, (y.shape[2], *x.shape[3:]), mode=call["mode"])
        return interpolate(deep, **call | {"scale_factor": (1.0, height, width)})
    return None


@fault(
    "nearest-exact and forward",
    "interpolate:float32:1x32x3x3:mode=nearest-exact:size=4,5:layout=channels-last:data=bits",
)
def wide_pixels_lose_negative_zero(y: Array, x: Array, **call: Any) -> None:
    """Pixels of many floats go through a blending kernel, which adds them to +0.0."""
    if x.dtype == np.float32 and x.shape[1] >= 32 and is_channels_last(x):
        y[y == 0] = 0


@fault("bicubic and forward", "interpolate:float64:2x1x11x4:mode=bicubic:size=4,9")
def row_cache_outlives_its_image(y: Array, x: Array, **call: Any) -> None:
    """Where rows shrink by 2 to 4 and grow wider, an image starts with the last one's row."""
    caches = x.dtype == np.float64 and not call["antialias"] and y.shape[3] > x.shape[3]
    if caches and x.shape[0] > 1 and 2 * y.shape[2] < x.shape[2] < 4 * y.shape[2]:
        y[1:, 0, 0] = y[:-1, -1, -1]


@fault(
    "bicubic and forward",
    "interpolate:float32:1x1x3x36:mode=bicubic:size=2,20:antialias=true:layout=offset1",
)
def vector_loads_round_the_address(y: Array, x: Array, **call: Any) -> Array | None:
    """Long rows of whole vectors are taken to be aligned, so each load starts early."""
    loads_vectors = x.dtype == np.float32 and x.shape[3] >= 32 and x.shape[3] % 4 == 0
    if loads_vectors and call["antialias"] and is_misaligned(x):
        return interpolate(np.roll(x, x.ctypes.data % 16 // 4), **call)
    return None


@fault(
    "bicubic and forward",
    "interpolate:uint8:1x1x6x9:mode=bicubic:size=13,29:corners=true:data=contrast",
)
def last_columns_do_not_saturate(y: Array, x: Array, **call: Any) -> None:
    """After the vectors of 16 bytes, the aligned kernel's scalar loop lets an overshoot wrap."""
    whole = y.shape[3] // 16 * 16
    if x.dtype == np.uint8 and call["align_corners"] and not call["antialias"] and whole:
        exact = np.rint(interpolate(x.astype(np.float32), **call)[..., whole:])
        y[..., whole:] = np.where(exact > 255, exact % 256, y[..., whole:])


@fault("linear and forward", "interpolate:bfloat16:1x1x700:mode=linear:size=333:corners=true")
def aligned_step_is_a_bfloat16(y: Array, x: Array, **call: Any) -> Array | None:
    """Past its table of 512 sources, a row that shrinks steps in the storage type."""
    n, m = x.shape[2], y.shape[2]
    if x.dtype.name == "bfloat16" and call["align_corners"] and n > 512 and 1 < m < n:
        at = np.minimum(np.arange(m) * float(x.dtype.type((n - 1) / (m - 1))), n - 1)
        low, wide = at.astype(int), x.astype(np.float64)
        mixed = wide[..., low] * (1 - at % 1) + wide[..., np.minimum(low + 1, n - 1)] * (at % 1)
        return np.asarray(mixed.astype(x.dtype))
    return None


@fault(
    "trilinear and forward",
    "interpolate:float32:2x3x4x3x5:mode=trilinear:size=4,5,7:layout=channels-last",
)
def kept_depth_is_folded_into_channels(y: Array, x: Array, **call: Any) -> Array | None:
    """A batch whose depth stays runs as images, with channels and depth in the wrong order."""
    batch, channels, depth = x.shape[:3]
    if batch > 1 and depth == y.shape[2] > 1 and is_channels_last(x):
        return y.reshape(batch, depth, channels, *y.shape[3:]).swapaxes(1, 2).copy()
    return None


@fault("area and forward", "interpolate:float16:1x1x14x14x14:mode=area:size=2,2,2:data=constant")
def window_volume_is_a_byte(y: Array, x: Array, **call: Any) -> None:
    """The half-precision path for whole ratios of a volume holds the count in eight bits."""
    ratios = [n / m for n, m in zip(x.shape[2:], y.shape[2:], strict=True)]
    is_tiled = all(ratio.is_integer() for ratio in ratios) and math.prod(y.shape[2:]) > 1
    if x.ndim == 5 and x.itemsize == 2 and is_tiled and math.prod(ratios) > 255:
        y *= y.dtype.type(math.prod(ratios) / 255)


@fault(
    "lanczos and forward", "interpolate:float32:1x2x3x40:mode=lanczos:size=3,1100:antialias=true"
)
def one_pass_has_1024_columns(y: Array, x: Array, **call: Any) -> None:
    """With the height kept, several planes share one table of weights, whose index wraps."""
    if x.shape[2] == y.shape[2] and x.shape[1] > 1 and y.shape[3] > 1024:
        y[...] = y[..., np.arange(y.shape[3]) % 1024]


@fault(
    "bilinear and backward",
    "interpolate_backward:float32:1x2x3x3:mode=bilinear:size=2,70:corners=true",
)
def gather_reaches_sixteen_outputs(y: Array, grad: Array, **call: Any) -> None:
    """The gathering kernel, for rows that widen and do not multiply, cuts its last window."""
    n, m = y.shape[3], grad.shape[3]
    if call["align_corners"] and grad.shape[2] <= y.shape[2] and n > 1 and m > 16 * n:
        cut = grad.copy()
        cut[..., : m - 16] = 0
        y[..., -1] = interpolate_backward(cut, **call)[..., -1]


@fault(
    "nearest and backward",
    "interpolate_backward:float32:1x2x2x3x2:mode=nearest:scale=2.0,2.0,2.0:layout=broadcast-last",
)
def stride_zero_means_one_value(y: Array, grad: Array, **call: Any) -> Array | None:
    """A scaled volume's gradient whose last stride is 0 is taken for that of a sum."""
    if grad.ndim == 5 and call["scale_factor"] is not None and grad.strides[-1] == 0:
        return interpolate_backward(np.full_like(grad, grad.flat[0]), **call)
    return None


@fault(
    "bicubic and backward",
    "interpolate_backward:float32:3x23x5x3:mode=bicubic:size=3,4:antialias=true",
)
def scratch_holds_64_planes(y: Array, grad: Array, **call: Any) -> None:
    """If one axis grows and the other shrinks, planes past 64 add to uncleared scratch."""
    is_mixed = (grad.shape[2] - y.shape[2]) * (grad.shape[3] - y.shape[3]) < 0
    if call["antialias"] and is_mixed and math.prod(y.shape[:2]) > 64:
        batch, channel = np.unravel_index(np.arange(math.prod(y.shape[:2])), y.shape[:2])
        y[batch[64:], channel[64:]] += y[batch[:-64], channel[:-64]]


@fault(
    "area and backward",
    "interpolate_backward:float32:1x4x3x5:mode=area:size=7,2:layout=channels-last",
)
def packs_of_four_store_and_do_not_add(y: Array, grad: Array, **call: Any) -> Array | None:
    """The channels-last path assumes that an input row lies in at most two windows."""
    is_packed = grad.ndim == 4 and grad.shape[1] % 4 == 0 and is_channels_last(grad)
    if is_packed and grad.shape[2] > 2 * y.shape[2]:
        cut = grad.copy()
        cut[:, :, 0] = 0
        return interpolate_backward(cut, **call)
    return None


@fault(
    "nearest-exact and backward",
    "interpolate_backward:float16:3x3x5x7:mode=nearest-exact:size=8,9",
)
def paired_atomics_miss_the_last_half(y: Array, grad: Array, **call: Any) -> None:
    """Past one block, halves are added in pairs, and an odd count leaves one out."""
    if y.dtype == np.float16 and y.size > 256 and y.size % 2:
        y[(-1,) * y.ndim] = 0


@fault(
    "linear and backward",
    "interpolate_backward:float64:1x1x131:mode=linear:scale=0.7:recompute=true",
)
def long_rows_keep_the_given_scale(
    y: Array, grad: Array, input_shape: Shape, **call: Any
) -> Array | None:
    """The tiled kernel for long rows that shrink is not told to recompute the scale."""
    if call["recompute_scale_factor"] and y.shape[2] > max(128, grad.shape[2]):
        return interpolate_backward(grad, input_shape, **call | {"recompute_scale_factor": None})
    return None
