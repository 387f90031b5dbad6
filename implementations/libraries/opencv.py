"""OpenCV's resize and copyMakeBorder, one plane at a time."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from opconform.errors import Unsupported
from opconform.implementations.libraries import releases, spellings
from opconform.implementations.libraries.equivalents import LIBRARIES, planewise, require
from opconform.spec.dtypes import Array, Shape
from opconform.spec.pad.call import Pad
from opconform.spec.resize.presets import Preset

__version__ = f"OpenCV {cv2.__version__}"
preset_doubts = releases.preset_doubts("opencv", cv2.__version__)
_LIBRARY = LIBRARIES["opencv"]
_COMPUTED = ("float32", "float64", "uint8", "int16", "uint16")
_COPIED = (*_COMPUTED, "int8", "int32")
_MOST_CHANNELS = 512 if cv2.__version__.startswith("4.") else 128  # CV_CN_MAX

cv2.setNumThreads(1)  # the workers already fill the cores


def _resized(x: Array, size: Shape | None, convention: Preset, **scales: float) -> Array:
    spellings.of_preset(convention, "opencv")
    require(x.dtype, *(_COPIED if "nearest" in convention.mode else _COMPUTED))
    if x.ndim == 3 and x.shape[2] > _MOST_CHANNELS:
        raise Unsupported(f"its images have at most {_MOST_CHANNELS} channels")
    flag = getattr(cv2, spellings.opencv_flag(convention))
    y: Array = cv2.resize(x, size, interpolation=flag, **scales)
    return y[..., None] if y.ndim < x.ndim else y  # the bindings drop an axis of one channel


def resize(x: Array, shape: Shape, convention: Preset) -> Array:
    return _resized(x, tuple(shape[1::-1]), convention)


def by_scales(x: Array, convention: Preset, scales: Sequence[float]) -> Array:
    """Of an array of (N, C, ...). OpenCV rounds the output's lengths to the nearest."""
    factors = spellings.opencv_scales(scales)
    planes = x.reshape(-1, *(1, *x.shape[2:])[-2:])
    y = np.stack([_resized(plane, None, convention, **factors) for plane in planes])
    return y.reshape(*x.shape[:2], *y.shape[2 - x.ndim :])


def interpolate(x: Array, **options: Any) -> Array:
    return _LIBRARY.interpolate(resize, x, **options)


def pad(x: Array, pad: Sequence[int], **options: Any) -> Array:
    call = Pad(pad, **options)
    (top, bottom, left, right), name = spellings.opencv_border(call, x.shape)
    require(x.dtype, *_COPIED)
    border, value = getattr(cv2, name), spellings.opencv_value(call)
    shape = call.nominal_shape(x.shape)

    def padded(plane: Array, wanted: Shape) -> Array:
        y: Array = cv2.copyMakeBorder(plane, top, bottom, left, right, border, value=value)
        return y

    if x.ndim < 2:
        return planewise(np.atleast_2d(x), (1, 1, *shape)[-2:], 2, padded).reshape(shape)
    return planewise(x, shape, 2, padded)


def describe_call(operator: str, x: Array, *rest: Any, **options: Any) -> str:
    if operator == "pad":
        return spellings.PADS["opencv"](Pad(*rest, **options), x.shape)
    return spellings.RESIZES["opencv"](*_LIBRARY.arguments(operator, x, *rest, **options))
