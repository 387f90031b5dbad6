"""A vectorised NumPy kernel of the size that people write: nearest and bilinear, by size."""

import numpy as np


def interpolate(x, size, mode):
    if mode not in ("nearest", "bilinear") or x.ndim != 4:
        raise NotImplementedError
    for axis, m in zip((2, 3), size, strict=True):
        n = x.shape[axis]
        if mode == "nearest":
            step = np.float32(n) / np.float32(m)
            x = x.take((np.arange(m, dtype=np.float32) * step).astype(np.intp), axis)
            continue
        # The half-pixel offset is missing, so that a check has a fault to diagnose.
        at = np.minimum(np.arange(m) * n / m, n - 1)
        low = at.astype(np.intp)
        t = (at - low).reshape(-1, *[1] * (3 - axis))
        y = x.take(low, axis) * (1 - t) + x.take(np.minimum(low + 1, n - 1), axis) * t
        x = y.astype(x.dtype)
    return x
