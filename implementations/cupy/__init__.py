"""CUDA kernels, launched through CuPy. They take CuPy arrays or NumPy arrays, and need a GPU."""

from opconform.implementations.cupy.gpu import Gpu
from opconform.implementations.cupy.kernels import Kernels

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

_on_gpu = Kernels(Gpu())

interpolate = _on_gpu.interpolate
interpolate_backward = _on_gpu.interpolate_backward
resize = _on_gpu.resize
resize_backward = _on_gpu.resize_backward
pad = _on_gpu.pad
pad_backward = _on_gpu.pad_backward
full = _on_gpu.full
full_like = _on_gpu.full_like
fill_ = _on_gpu.fill_
