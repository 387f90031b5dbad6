"""SciPy's ndimage.zoom, one channel at a time. Its cubic is a spline, which PyTorch lacks."""

from typing import Any

import scipy
from scipy import ndimage

from opconform.implementations.libraries import equivalents
from opconform.implementations.libraries.spellings import written
from opconform.spec.dtypes import INTEGERS, Array, Shape
from opconform.spec.resize.interpolate import Interpolate

__version__ = f"SciPy {scipy.__version__}"


def _options(call: Interpolate, shape: Shape) -> dict[str, Any]:
    out_shape = equivalents.sized(call, shape)
    order = int(equivalents.named(call.mode, nearest_exact="0", linear="1"))
    equivalents.without(call, "antialias")
    zoom = tuple(m / n for n, m in zip(shape[2:], out_shape[2:], strict=True))
    return {"zoom": zoom, "order": order, "mode": "nearest", "grid_mode": not call.align_corners}


def interpolate(x: Array, **options: Any) -> Array:
    call = Interpolate(**options)
    own = _options(call, x.shape)
    # It computes in float64, which does not hold every 64-bit integer.
    equivalents.require(x.dtype, "float32", "float64", *(n for n in INTEGERS if "64" not in n))
    return equivalents.planewise(
        x, call.out_shape(x.shape), x.ndim - 2, lambda channel, _: ndimage.zoom(channel, **own)
    )


def describe_call(operator: str, x: Array, **options: Any) -> str:
    return written("scipy.ndimage.zoom", "x[n, c]", **_options(Interpolate(**options), x.shape))
