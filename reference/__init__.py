"""Plain NumPy kernels, written to be read beside the spec. They take any strides."""

from opconform.reference.filling import fill_, full, full_like
from opconform.reference.padding import pad, pad_backward
from opconform.reference.resizing import interpolate, interpolate_backward, resize, resize_backward

__all__ = [
    "fill_",
    "full",
    "full_like",
    "interpolate",
    "interpolate_backward",
    "pad",
    "pad_backward",
    "resize",
    "resize_backward",
]
