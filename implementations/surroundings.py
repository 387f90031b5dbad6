"""The whole buffer around a view, for kernels that run on a copy of it in another place."""

import mmap
from dataclasses import dataclass
from typing import Self

import numpy as np

from opconform.implementations.geometry import Geometry
from opconform.implementations.span import address, check_strides, span
from opconform.spec.dtypes import Array

_ALIGNMENT = 64


class Fenced(mmap.mmap):
    """A mapping whose one array has unreadable pages at its "end" or at its "start"."""

    fence = ""


@dataclass(frozen=True)
class Surrounded:
    """`memory` is the bytes that `view` lies in, guards included, shared with it.

    `fence` is "end" or "start" if an unreadable page lies there.
    """

    view: Array
    memory: Array
    geometry: Geometry
    fence: str = ""

    @classmethod
    def of(cls, view: Array) -> Self:
        check_strides(view)
        owner, size = view, view.itemsize
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        memory, mapping = span(owner)[0], getattr(owner.base, "obj", owner.base)
        fence = mapping.fence if isinstance(mapping, Fenced) else ""
        first = address(view) - address(memory) if memory.size else 0
        # Starting on a boundary lets an aligned copy keep the view as misaligned as it is here.
        skip = -address(memory) % _ALIGNMENT
        if fence or skip > first - span(view)[1] or (first - skip) % size:
            skip = first % size
        length = (memory.size - skip) // size * size
        strides = tuple(stride // size for stride in view.strides)
        geometry = Geometry(view.shape, strides, (first - skip) // size)
        return cls(view, memory[skip : skip + length], geometry, fence)

    def update(self, copy: Array) -> None:
        """Takes over the bytes of a copy. A read-only buffer is fine if they are unchanged."""
        if self.memory.flags.writeable or not np.array_equal(self.memory, copy):
            self.memory[...] = copy
