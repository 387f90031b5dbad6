"""The pad family: PyTorch's `pad` and its gradient."""

from opconform.spec.pad.call import Pad

__all__ = ["Pad"]
