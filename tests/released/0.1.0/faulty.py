"""Kernels with one fault of each kind that a baseline pins. The files beside it record them."""

import numpy as np

from opconform import reference


def pad(x, pad, mode="constant", value=None, out=None):
    y = reference.pad(x, pad, mode, value)
    if mode == "reflect" and x.ndim == 3:
        y = reference.pad(x, pad, "replicate")
    # Tests add a fault here.
    if out is None:
        return y
    out[...] = y
    if mode == "circular" and out.ndim == 4:
        np.lib.stride_tricks.as_strided(out, (2,), (-9 * out.itemsize,))[1] = 1
    return out


def full(shape, value, dtype):
    y = reference.full(shape, value, dtype)
    return y.astype(np.int32) if y.ndim == 2 else y


def full_like(x, value):
    y = reference.full_like(x, value)
    return y.ravel() if y.ndim == 4 else y


def interpolate(x, size, mode):
    if mode != "linear":
        raise NotImplementedError("only linear")
    return reference.interpolate(x, size, mode=mode, align_corners=True)
