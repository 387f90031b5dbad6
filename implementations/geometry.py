"""Where the elements of a view lie in a flat buffer."""

from dataclasses import dataclass

import numpy as np

from opconform.spec.dtypes import Array, Shape


@dataclass(frozen=True)
class Geometry:
    """A view of a flat buffer. The strides and the offset count elements."""

    shape: Shape
    strides: Shape
    offset: int

    def view(self, buffer: Array) -> Array:
        size = buffer.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, buffer.dtype, buffer, self.offset * size, strides)

    def __reduce__(self) -> tuple[type["Geometry"], tuple[Shape, Shape, int]]:
        """Several times as fast as the default, and each call's are pickled."""
        return Geometry, (self.shape, self.strides, self.offset)
