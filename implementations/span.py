"""A strided NumPy array as the flat run of memory that a kernel is given."""

import ctypes
import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from opconform.spec.dtypes import Array


def address(x: Array) -> int:
    """That of its first element. The first way is several times as fast, where it applies."""
    if x.dtype.char == "B" and x.size and x.flags.carray:
        return ctypes.addressof(ctypes.c_char.from_buffer(x))  # type: ignore[arg-type]
    return x.ctypes.data


def check_strides(x: Array) -> None:
    """A field of a packed record is the one kind of view that no kernel here can address."""
    if math.gcd(*x.strides) % x.itemsize:
        raise ValueError(f"strides {x.strides} are not whole elements of {x.itemsize} bytes")


def span(x: Array) -> tuple[Array, int]:
    """The bytes from its lowest element to its highest, and where its first element lies."""
    if not x.size:
        return np.empty(0, np.uint8), 0
    if x.flags.c_contiguous:
        return x.reshape(-1).view(np.uint8), 0
    reaches = [stride * (length - 1) for length, stride in zip(x.shape, x.strides, strict=True)]
    lowest = x[(..., *(slice(-1, None) if reach < 0 else slice(1) for reach in reaches))]
    start = lowest.reshape(1).view(np.uint8)
    memory = as_strided(start, (sum(map(abs, reaches)) + x.itemsize,), (1,))
    return memory, -sum(reach for reach in reaches if reach < 0)
