"""The whole buffer around a view, for kernels that run on a copy of it in another place."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from opconform.implementations.geometry import Geometry
from opconform.implementations.span import address, check_strides, span
from opconform.spec.dtypes import Array

_ALIGNMENT = 64


@dataclass(frozen=True)
class Surrounded:
    """`memory` is the bytes that `view` lies in, guards included, shared with it."""

    view: Array
    memory: Array
    geometry: Geometry

    @classmethod
    def of(cls, view: Array) -> Self:
        check_strides(view)
        owner, size = view, view.itemsize
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        memory = span(owner)[0]
        first = address(view) - address(memory) if memory.size else 0
        # Starting on a boundary lets an aligned copy keep the view as misaligned as it is here.
        skip = -address(memory) % _ALIGNMENT
        if skip > first - span(view)[1] or (first - skip) % size:
            skip = first % size
        length = (memory.size - skip) // size * size
        strides = tuple(stride // size for stride in view.strides)
        geometry = Geometry(view.shape, strides, (first - skip) // size)
        return cls(view, memory[skip : skip + length], geometry)

    def update(self, copy: Array) -> None:
        """Takes over the bytes of a copy. A read-only buffer is fine if they are unchanged."""
        if self.memory.flags.writeable or not np.array_equal(self.memory, copy):
            self.memory[...] = copy
