"""CUDA kernels, launched through CuPy. They take CuPy arrays or NumPy arrays, and need a GPU."""

from opconform.implementations.cupy.gpu import Gpu
from opconform.implementations.cupy.kernels import Kernels

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool1d_backward",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool2d_backward",
    "adaptive_avg_pool3d",
    "adaptive_avg_pool3d_backward",
    "adaptive_max_pool1d",
    "adaptive_max_pool1d_backward",
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_backward",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
    "avg_pool1d",
    "avg_pool1d_backward",
    "avg_pool2d",
    "avg_pool2d_backward",
    "avg_pool3d",
    "avg_pool3d_backward",
    "fill_",
    "full",
    "full_like",
    "grid_sample",
    "grid_sample_backward",
    "interpolate",
    "interpolate_backward",
    "max_pool1d",
    "max_pool1d_backward",
    "max_pool2d",
    "max_pool2d_backward",
    "max_pool3d",
    "max_pool3d_backward",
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
grid_sample = _on_gpu.grid_sample
grid_sample_backward = _on_gpu.grid_sample_backward
avg_pool1d = _on_gpu.avg_pool1d
avg_pool2d = _on_gpu.avg_pool2d
avg_pool3d = _on_gpu.avg_pool3d
avg_pool1d_backward = _on_gpu.avg_pool1d_backward
avg_pool2d_backward = _on_gpu.avg_pool2d_backward
avg_pool3d_backward = _on_gpu.avg_pool3d_backward
max_pool1d = _on_gpu.max_pool1d
max_pool2d = _on_gpu.max_pool2d
max_pool3d = _on_gpu.max_pool3d
max_pool1d_backward = _on_gpu.max_pool1d_backward
max_pool2d_backward = _on_gpu.max_pool2d_backward
max_pool3d_backward = _on_gpu.max_pool3d_backward
adaptive_avg_pool1d = _on_gpu.adaptive_avg_pool1d
adaptive_avg_pool2d = _on_gpu.adaptive_avg_pool2d
adaptive_avg_pool3d = _on_gpu.adaptive_avg_pool3d
adaptive_avg_pool1d_backward = _on_gpu.adaptive_avg_pool1d_backward
adaptive_avg_pool2d_backward = _on_gpu.adaptive_avg_pool2d_backward
adaptive_avg_pool3d_backward = _on_gpu.adaptive_avg_pool3d_backward
adaptive_max_pool1d = _on_gpu.adaptive_max_pool1d
adaptive_max_pool2d = _on_gpu.adaptive_max_pool2d
adaptive_max_pool3d = _on_gpu.adaptive_max_pool3d
adaptive_max_pool1d_backward = _on_gpu.adaptive_max_pool1d_backward
adaptive_max_pool2d_backward = _on_gpu.adaptive_max_pool2d_backward
adaptive_max_pool3d_backward = _on_gpu.adaptive_max_pool3d_backward
