"""A small backend: nearest resize and mirrored padding for float32. It has two known faults."""

import numpy as np


def _require(supported, what):
    if not supported:
        raise NotImplementedError(what)


def interpolate(x, size, mode, align_corners=None):
    _require(mode == "nearest" and x.dtype == np.float32, "only nearest, in float32")
    _require(size is not None, "only by size")
    if align_corners is not None:
        raise ValueError("nearest has no corners to align")
    if not 3 <= x.ndim <= 5 or 0 in x.shape[1:]:
        raise ValueError(f"cannot resize an array of shape {x.shape}")
    lengths = [size] * (x.ndim - 2) if np.isscalar(size) else size
    if len(lengths) != x.ndim - 2 or not all(isinstance(n, int) and n > 0 for n in lengths):
        raise ValueError(f"bad size {size}")
    for axis, length in enumerate(lengths, 2):
        scale = np.float32(length) / np.float32(x.shape[axis])
        sources = (np.arange(length).astype(np.float32) / scale).astype(np.intp)
        x = x.take(sources, axis, mode="clip")
    return x


def pad(x, pad, mode):
    _require(mode == "reflect" and x.dtype == np.float32, "only reflect, in float32")
    if len(pad) % 2 or len(pad) > 2 * x.ndim:
        raise ValueError(f"bad amounts {pad}")
    pairs = list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    if 0 in x.shape[x.ndim > len(pairs) + 1 :]:
        raise ValueError("cannot mirror an empty axis")
    return np.pad(x, [(0, 0)] * (x.ndim - len(pairs)) + pairs, "reflect")
