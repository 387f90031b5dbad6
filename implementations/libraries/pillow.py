"""Pillow's Image.resize, one plane at a time, in mode F or L."""

from typing import Any

import numpy as np
import PIL
from PIL import Image

from opconform.implementations.libraries import releases, spellings
from opconform.implementations.libraries.equivalents import LIBRARIES, require
from opconform.spec.dtypes import Array, Shape
from opconform.spec.resize.presets import Preset

__version__ = f"Pillow {PIL.__version__}"
preset_doubts = releases.preset_doubts("pillow", PIL.__version__)
_LIBRARY = LIBRARIES["pillow"]


def resize(x: Array, shape: Shape, convention: Preset) -> Array:
    spellings.of_preset(convention, "pillow")
    require(x.dtype, "float32", "uint8")
    resampling = Image.Resampling[convention.mode.upper()]
    return np.array(Image.fromarray(x).resize(tuple(shape[::-1]), resampling))


def interpolate(x: Array, **options: Any) -> Array:
    return _LIBRARY.interpolate(resize, x, **options)


def describe_call(operator: str, *leading: Any, **options: Any) -> str:
    return spellings.RESIZES["pillow"](*_LIBRARY.arguments(operator, *leading, **options))
