"""jax.image.resize on the CPU. It compiles for each shape, so a check runs a sample."""

from typing import Any

import jax
import numpy as np

from opconform.implementations.libraries import spellings
from opconform.implementations.libraries.equivalents import LIBRARIES, require
from opconform.spec.dtypes import HALVES, Array, Shape
from opconform.spec.resize.presets.jax_image import JaxImage

__version__ = f"JAX {jax.__version__}"
_LIBRARY = LIBRARIES["jax.image"]
# JAX keeps about a megabyte for each shape, which would come to gigabytes over a sweep.
_MOST_COMPILED = 200
_compiled: set[object] = set()


def resize(x: Array, shape: Shape, convention: JaxImage) -> Array:
    spellings.of_preset(convention, "jax.image")
    # Its filters turn integers into floats, and it narrows 64-bit types.
    integers = ("uint8", "int8", "int16", "int32") if convention.mode == "nearest" else ()
    require(x.dtype, "float32", *HALVES, *integers)
    _compiled.add((x.shape, x.dtype, tuple(shape), convention))
    if len(_compiled) > _MOST_COMPILED:
        _compiled.clear()
        jax.clear_caches()  # type: ignore[no-untyped-call]
    held = jax.device_put(x.copy(), jax.devices("cpu")[0])
    return np.array(jax.image.resize(held, shape, convention.mode, convention.antialias))


def interpolate(x: Array, **options: Any) -> Array:
    return _LIBRARY.interpolate(resize, x, **options)


def describe_call(operator: str, *leading: Any, **options: Any) -> str:
    return spellings.RESIZES["jax.image"](*_LIBRARY.arguments(operator, *leading, **options))
