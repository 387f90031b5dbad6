"""The particular sizes, scales and broken calls of the resize matrix, each with its reason."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from opconform.spec.dtypes import Shape
from opconform.spec.resize.interpolate import ANTIALIASED, MODES, Interpolate

# (input length, scale factor)
SCALES = (
    # The step 1 / s is far from n / m.
    (4, 1.6),
    (5, 1.5),
    (7, 0.5),
    # m is n or 2 n although s is not 1 or 2, which springs a shortcut.
    (3, 1.3),
    (20, 1.02),
    (3, 2.3),
    (17, 2.05),
    # The product is a hair below a whole number in float64, and whole in decimal or in float32.
    (25, 1.16),
    (100, 0.29),
    (11, 15 / 11),
    (36600, 1 / 300),
    # The product is whole in float64, but falls short with the scale or the product in float32.
    (10, 0.7),
    (50, 1.06),
)

# ((input length, output length), data)
LONG = (
    ((320, 640), "noise"),  # bfloat16 holds whole numbers only up to 256
    ((10, 1920), "noise"),  # a step added up output by output drifts
    ((2500, 3001), "noise"),  # float16 holds whole numbers only up to 2048
    ((4097, 4096), "noise"),  # coordinates that float32 rounds up to a whole number
    ((1500, 7), "noise"),  # hundreds of taps
    ((6000, 2), "constant"),  # a half-precision sum stalls, going forward
    ((2, 6000), "constant"),  # and going backward
)

# Each kind of SCALES again. Twice the length keeps the rounding of the product.
MORE_SCALES = (
    *((7, 1.6), (9, 0.6)),
    *((6, 1.1), (5, 2.1)),
    *((50, 1.16), (22, 15 / 11), (200, 0.29)),
    *((20, 0.7), (100, 1.06)),
)

# (input length, output length)
MEDIUM = (
    (193, 227),  # their product lies between 2^15 and 2^16
    (256, 273),  # the shortest at which LiteRT's 16.16 step was seen to pick another source
    (1297, 997),  # by the end, such a step is off by a hundredth of a pixel
)
# Windows of more than twice 64, 256 and 1,024, so that what a buffer drops has weight.
WINDOWS = ((421, 3), (1601, 3), (4507, 2))
# By the product of the two. The first of these is short of 2^32.
PAST_31_BITS = (46351, 46399)
SAME_PAST_31_BITS = (46342, 46342)
PAST_32_BITS = (65537, 65579)


def _model(
    shape: Shape, mode: str, layout: str = "dense", in_quick: bool = True, **options: Any
) -> tuple[Shape, Interpolate, str, bool]:
    return shape, Interpolate(mode=mode, **options), layout, in_quick


# Calls from real models, most with fewer channels: (shape, call, layout, in the quick tier)
MODELS = (
    _model((1, 1024, 43), "nearest", size=(187,)),  # tortoise-tts
    _model((1, 4, 20, 20), "nearest", scale_factor=(2.0, 2.0)),  # YOLOv5, Stable Diffusion
    _model((1, 4, 40, 40), "nearest", scale_factor=(2.0, 2.0)),
    _model((1, 4, 13, 19), "nearest", size=(25, 37)),  # feature pyramids
    _model((1, 4, 28, 28), "bilinear", scale_factor=(2.0, 2.0), align_corners=True),  # U-Net
    _model((1, 2, 9, 9), "bilinear", "channels-last", size=(257, 257)),  # DeepLabv3+
    _model((1, 21, 9, 9), "bilinear", "channels-last", False, size=(257, 257)),
    _model((1, 1, 256, 256), "bilinear", in_quick=False, size=(1024, 1024)),  # Segment Anything
    _model((1, 1, 171, 256), "bilinear", "cropped", size=(120, 180)),
    _model((1, 4, 37, 37), "bicubic", size=(16, 16)),  # DINOv2
    _model((1, 4, 37, 37), "bicubic", scale_factor=(16.1 / 37, 16.1 / 37)),
    _model((1, 4, 16, 16), "bilinear", size=(8, 32), antialias=True),  # SigLIP 2
    _model((1, 2, 48, 48), "bilinear", size=(160, 112), align_corners=True),  # Qwen3-VL
)


def refusals(shape: Shape, valid: Interpolate) -> Iterator[tuple[Shape, Interpolate]]:
    """Calls that differ from a valid one, given by size, in breaking one rule."""
    count, mode = len(shape) - 2, MODES[valid.mode]
    size, twos = valid.nominal_shape(shape)[2:], (2.0,) * count
    changes: list[dict[str, Any]] = [
        {"size": None},
        {"scale_factor": twos},
        {"size": (*size, 2)},
        {"size": (*size[:-1], 2.5)},
        {"size": (*size[:-1], -1)},
        {"size": None, "scale_factor": (*twos, 2.0)},
        {"recompute_scale_factor": True},
    ]
    bad_scales = [-1.0, math.nan, math.inf]
    if valid.mode != "area":
        changes += [{"size": (0, *size[1:])}, {"size": (*size[:-1], 0)}]
        bad_scales += [0.0, 0.01]
        yield (shape[0], 0, *shape[2:]), valid
    changes += [{"size": None, "scale_factor": (*twos[1:], scale)} for scale in bad_scales]
    if count > 1:
        changes.append({"size": size[1:]})
    if not mode.interpolates:
        changes += [{"align_corners": True}, {"align_corners": False}]
    if valid.mode not in ANTIALIASED:
        changes.append({"antialias": True})
    if valid.mode == "lanczos":
        changes += [{"antialias": False}, {"align_corners": True}]
    yield from ((shape, replace(valid, **change)) for change in changes)
    yield (*shape[:-1], 0), valid
    for rank in {len(shape) - 1, len(shape) + 1} - set(mode.ranks):
        yield (*shape, 2)[:rank], replace(valid, size=(*size, 3)[: max(rank - 2, 1)])
