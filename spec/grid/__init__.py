"""The grid family: PyTorch's `grid_sample` and its gradient."""

from opconform.spec.grid.call import GridSample

__all__ = ["GridSample"]
