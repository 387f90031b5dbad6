"""Guarded buffers that a request needs, and that its caller does not bring."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opconform.errors import NotAnArray
from opconform.implementations.geometry import Geometry
from opconform.implementations.surroundings import Surrounded
from opconform.spec.dtypes import Array, DType, Shape, is_integral

_GUARD = 1024


class StrayWrite(NotAnArray):
    """A kernel changed a guard of one of these buffers. `results` are what it computed."""

    def __init__(self, message: str, results: tuple[Array, ...]) -> None:
        super().__init__(message)
        self.results = results


class Provided(np.ndarray[Any, Any]):
    """A result in one of these buffers, whose memory format was not the kernel's choice."""


def _poison(dtype: DType) -> int:
    """A byte that makes a NaN of any float, and an unlikely integer."""
    return 0xA5 if is_integral(dtype) else 0xFF


def _between_guards(inner: Array, geometry: Geometry, dtype: DType) -> Surrounded:
    memory = np.pad(inner, _GUARD * dtype.itemsize, constant_values=_poison(dtype))
    moved = replace(geometry, offset=geometry.offset + _GUARD)
    return Surrounded(moved.view(memory.view(dtype)), memory, moved)


def destination(shape: Shape, dtype: DType) -> Surrounded:
    """A dense view in a buffer of poison."""
    inner = np.full(math.prod(shape) * dtype.itemsize, _poison(dtype), np.uint8)
    strides = tuple(math.prod(max(n, 1) for n in shape[at + 1 :]) for at in range(len(shape)))
    return _between_guards(inner, Geometry(shape, strides, 0), dtype)


def copy_of(array: Surrounded) -> Surrounded:
    """The same buffer, with poison in place of its unreadable page."""
    return _between_guards(array.memory, array.geometry, array.view.dtype)


def inside(array: Surrounded) -> Array:
    """The bytes between the guards of one of these buffers."""
    guard = _GUARD * array.view.itemsize
    return array.memory[guard:-guard]


def check(arrays: Mapping[str, Surrounded], results: tuple[Array, ...]) -> None:
    """Raises StrayWrite if a guard of one of these buffers has changed."""
    for name, array in arrays.items():
        elements = array.memory.reshape(-1, array.view.itemsize)
        changed = (elements != _poison(array.view.dtype)).any(axis=1)
        changed[_GUARD:-_GUARD] = False
        if changed.any():
            where = f"at offset {changed.argmax() - array.geometry.offset} from its start"
            raise StrayWrite(f"wrote outside the array {name}, {where}", results)
