"""Views inside poisoned buffers, which show stray reads and writes."""

import math
import zlib
from functools import cache, lru_cache
from typing import Any

import numpy as np

from opconform.conformance.cases.layouts import geometry
from opconform.conformance.cases.slabs import slabs
from opconform.implementations.geometry import Geometry
from opconform.implementations.span import address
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


def aligned(size: int) -> Array:
    """Bytes that start on a boundary, so that a layout's offset alone decides its alignment."""
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    # The slack goes along to a program, and must hold nothing of an earlier reply.
    raw[:_ALIGNMENT] = raw[-_ALIGNMENT:] = 0
    skip = -address(raw) % _ALIGNMENT
    return raw[skip : skip + size]


def _same_bits(a: Array, b: Array) -> Array:
    same = bits(a) == bits(b)
    return np.asarray(same.all(axis=-1) if a.dtype.kind == "c" else same)


@lru_cache(maxsize=4096)
def _placed(layout: str, shape: Shape) -> tuple[Geometry, int]:
    """Where the view lies in its buffer, and the buffer's length."""
    inner = geometry(layout, shape)
    reach = sum(s * (n - 1) for n, s in zip(shape, inner.strides, strict=True) if s > 0 and n)
    # A kernel that takes the view for dense must stay inside too.
    length = 2 * _GUARD + inner.offset + max(reach + 1, math.prod(shape))
    return Geometry(shape, inner.strides, _GUARD + inner.offset), length


class Guarded:
    """A view with a layout's strides. Everything around and between its elements is poison."""

    def __init__(self, shape: Shape, dtype: DType, layout: str, values: Array | None = None):
        self.geometry, length = _placed(layout, shape)
        self._bytes = aligned(length * dtype.itemsize)
        self.buffer = self._bytes.view(dtype)
        self.buffer[...] = poison(dtype)
        self.view = self.geometry.view(self.buffer)
        if values is not None:
            strides = self.geometry.strides
            once: Any = ...
            if 0 in strides:
                once = tuple(slice(None) if stride else slice(1) for stride in strides)
            self.view[once] = values[once]
        self.remember()

    def remember(self) -> None:
        """Takes the present state as the one that `changes` compares with."""
        self._before = bytearray(self._bytes.data)  # unlike bytes, it compares with any buffer

    @property
    def is_intact(self) -> bool:
        return self._before == self._bytes.data

    def changes(self) -> tuple[str, bool]:
        """Where it changed outside the view, or "" if nowhere; and whether the view changed."""
        if self.is_intact:
            return "", False
        explained, dtype = self._before.copy(), self.buffer.dtype
        self.geometry.view(np.frombuffer(explained, dtype))[...] = self.view
        if explained == self._bytes.data:
            return "", True
        changed = ~_same_bits(self.buffer, np.frombuffer(self._before, dtype))
        inside = self.geometry.view(changed)
        within = bool(inside.any())
        inside[...] = False
        places = [str(at) for at in np.flatnonzero(changed)[:5] - self.geometry.offset]
        listed = ", ".join([*places[:4], "..."] if len(places) > 4 else places)
        return listed and f"at offset {listed} from its start", within

    def damage(self, is_written: bool) -> int:
        """How many elements have changed, other than those of a view that is to be written."""
        changed = ~_same_bits(self.buffer, np.frombuffer(self._before, self.buffer.dtype))
        if is_written:
            self.geometry.view(changed)[...] = False
        return int(np.count_nonzero(changed))


class Vast(Guarded):
    """Keeps a checksum instead of a copy. No two elements of its view may share memory."""

    def _checksum(self) -> int:
        total = 0
        for slab in slabs(self.view.shape):
            total = zlib.crc32(np.ascontiguousarray(bits(self.view[slab])).data, total)
        return total

    def _not_poison(self, values: Array) -> int:
        filler = poison(values.dtype)
        parts = (bits(values[slab]) != bits(filler) for slab in slabs(values.shape))
        return sum(map(np.count_nonzero, parts))

    def remember(self) -> None:
        self._sum = self._checksum()

    def changes(self) -> tuple[str, bool]:
        stray = self.damage(is_written=True)
        return f"in {stray:,} places" if stray else "", self._checksum() != self._sum

    def damage(self, is_written: bool) -> int:
        return self._not_poison(self.buffer) - self._not_poison(self.view)
