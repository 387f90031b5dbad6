"""Plain NumPy kernels, written to be read beside the spec. They take any strides."""

from opconform.reference import pooling
from opconform.reference.filling import fill_, full, full_like
from opconform.reference.padding import pad, pad_backward
from opconform.reference.resizing import interpolate, interpolate_backward, resize, resize_backward
from opconform.reference.sampling import grid_sample, grid_sample_backward
from opconform.spec.pool.functions import PoolFunctions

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

_pools = PoolFunctions(pooling)

avg_pool1d = _pools.avg_pool1d
avg_pool2d = _pools.avg_pool2d
avg_pool3d = _pools.avg_pool3d
avg_pool1d_backward = _pools.avg_pool1d_backward
avg_pool2d_backward = _pools.avg_pool2d_backward
avg_pool3d_backward = _pools.avg_pool3d_backward
max_pool1d = _pools.max_pool1d
max_pool2d = _pools.max_pool2d
max_pool3d = _pools.max_pool3d
max_pool1d_backward = _pools.max_pool1d_backward
max_pool2d_backward = _pools.max_pool2d_backward
max_pool3d_backward = _pools.max_pool3d_backward
adaptive_avg_pool1d = _pools.adaptive_avg_pool1d
adaptive_avg_pool2d = _pools.adaptive_avg_pool2d
adaptive_avg_pool3d = _pools.adaptive_avg_pool3d
adaptive_avg_pool1d_backward = _pools.adaptive_avg_pool1d_backward
adaptive_avg_pool2d_backward = _pools.adaptive_avg_pool2d_backward
adaptive_avg_pool3d_backward = _pools.adaptive_avg_pool3d_backward
adaptive_max_pool1d = _pools.adaptive_max_pool1d
adaptive_max_pool2d = _pools.adaptive_max_pool2d
adaptive_max_pool3d = _pools.adaptive_max_pool3d
adaptive_max_pool1d_backward = _pools.adaptive_max_pool1d_backward
adaptive_max_pool2d_backward = _pools.adaptive_max_pool2d_backward
adaptive_max_pool3d_backward = _pools.adaptive_max_pool3d_backward
