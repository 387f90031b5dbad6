"""The pool family: PyTorch's average and max pools, fixed and adaptive, and their gradients."""

from opconform.spec.pool.call import AdaptiveAvgPool, AdaptiveMaxPool, AvgPool, MaxPool, Pool

__all__ = ["AdaptiveAvgPool", "AdaptiveMaxPool", "AvgPool", "MaxPool", "Pool"]
