"""Views inside poisoned buffers, which show stray reads and writes."""

import math
from functools import cache

import numpy as np

from opconform.conformance.layouts import geometry
from opconform.implementations.arrays import Geometry
from opconform.spec.dtypes import Array, DType, Shape, bits, component, is_integral

# One block of the most threads that CUDA allows, so a launch with no bounds check lands inside.
_GUARD = 1024
_ALIGNMENT = 64


@cache
def poison(dtype: DType) -> Array:
    """A NaN where the dtype has one, since it spreads through any arithmetic that reads it."""
    if is_integral(dtype):
        return np.frombuffer(b"\xa5" * dtype.itemsize, dtype).reshape(())
    nan = np.full(dtype.itemsize // component(dtype).itemsize, np.nan, component(dtype))
    # The payload tells it from a NaN that a stray write stores.
    bits(nan)[...] |= 0x25
    return nan.view(dtype).reshape(())


def _same_bits(a: Array, b: Array) -> Array:
    same = bits(a) == bits(b)
    return np.asarray(same.all(axis=-1) if a.dtype.kind == "c" else same)


class Guarded:
    """A view with a layout's strides. Everything around and between its elements is poison."""

    def __init__(self, shape: Shape, dtype: DType, layout: str, values: Array | None = None):
        inner = geometry(layout, shape)
        reach = sum(s * (n - 1) for n, s in zip(shape, inner.strides, strict=True) if s > 0 and n)
        # A kernel that takes the view for dense must stay inside too.
        length = 2 * _GUARD + inner.offset + max(reach + 1, math.prod(shape))
        raw = np.empty(length * dtype.itemsize + _ALIGNMENT, np.uint8)
        skip = -raw.__array_interface__["data"][0] % _ALIGNMENT
        self.buffer = raw[skip : skip + length * dtype.itemsize].view(dtype)
        self.buffer[...] = poison(dtype)
        self.geometry = Geometry(shape, inner.strides, _GUARD + inner.offset)
        self.view = self.geometry.view(self.buffer)
        if values is not None:
            once = (..., *(slice(None) if stride else slice(1) for stride in inner.strides))
            self.view[once] = values[once]
        self._before = self.buffer.tobytes()

    def changes(self) -> tuple[list[int], int]:
        """Changed places outside the view, counted from its first element; changes inside it."""
        if self.buffer.tobytes() == self._before:
            return [], 0
        changed = ~_same_bits(self.buffer, np.frombuffer(self._before, self.buffer.dtype))
        inside = self.geometry.view(changed)
        count = int(np.count_nonzero(inside))
        inside[...] = False
        return (np.flatnonzero(changed) - self.geometry.offset).tolist(), count
