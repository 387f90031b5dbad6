"""A resize with a common mistake: nearest-exact is taken for nearest."""

import numpy as np


def interpolate(x, size, mode):
    if mode not in ("nearest", "nearest-exact"):
        raise NotImplementedError
    for axis, length in enumerate(size, 2):
        x = x.take(np.arange(length) * x.shape[axis] // length, axis)
    return x
