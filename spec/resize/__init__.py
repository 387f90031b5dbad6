"""The resize family: PyTorch's `interpolate`, and `resize` by any library's convention."""

from opconform.spec.resize.interpolate import Interpolate

__all__ = ["Interpolate"]
