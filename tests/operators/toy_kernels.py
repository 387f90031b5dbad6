"""Correct kernels of the toy operators. A test's target overrides one of them."""

import numpy as np


def mul(x, other):
    return x * other


def mul_backward(grad_output, x, other):
    return grad_output * other, grad_output * x


def cummax(x, dim, replaces=np.greater_equal):
    x = np.moveaxis(x, dim, 0)
    values, indices = x.copy(), np.zeros(x.shape, np.int64)
    for at in range(1, len(x)):
        larger = replaces(x[at], values[at - 1])
        values[at] = np.where(larger, x[at], values[at - 1])
        indices[at] = np.where(larger, at, indices[at - 1])
    return np.moveaxis(values, 0, dim), np.moveaxis(indices, 0, dim)


def unfold(x, dimension, size, step):
    starts = range(0, x.shape[dimension] - size + 1, step)
    windows = [np.moveaxis(x.take(range(at, at + size), dimension), dimension, -1) for at in starts]
    return np.stack(windows, dimension % x.ndim)


def as_if_dense(x):
    """What a kernel reads if it ignores the strides."""
    return np.ndarray(x.shape, x.dtype, x.base, x.ctypes.data - x.base.ctypes.data)
