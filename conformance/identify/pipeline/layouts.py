"""The ways in which an array holds the planes of an image."""

import itertools
from dataclasses import dataclass

import numpy as np

from opconform.spec.dtypes import Array, Shape

MOST_CHANNELS = 4


@dataclass(frozen=True)
class Layout:
    """`order` is CHW, HWC or HW. Where `relabelled`, the memory is in the other of the first two.

    `flips` has the axes of the planes that run backwards: 1 for the height, 2 for the width.
    """

    order: str
    relabelled: bool = False
    transposed: bool = False
    flips: tuple[int, ...] = ()

    @property
    def is_upright(self) -> bool:
        return not (self.relabelled or self.transposed or self.flips)

    def planes(self, values: Array) -> Array:
        if self.order == "HW":
            planes = values[None]
        elif self.order == "HWC":
            planes = np.moveaxis(values, -1, 0)
            planes = values.reshape(planes.shape) if self.relabelled else planes
        elif self.relabelled:
            planes = np.moveaxis(values.reshape(*values.shape[1:], -1), -1, 0)
        else:
            planes = values
        return np.flip(planes.swapaxes(1, 2) if self.transposed else planes, self.flips)

    def store(self, planes: Array) -> Array:
        """The inverse of `planes`."""
        planes = np.flip(planes, self.flips)
        planes = planes.swapaxes(1, 2) if self.transposed else planes
        if self.order == "HW":
            return np.asarray(planes[0])
        last = np.moveaxis(planes, 0, -1)
        if self.order == "HWC":
            return planes.reshape(last.shape) if self.relabelled else last
        return last.reshape(planes.shape) if self.relabelled else planes


def unbatched(values: Array) -> Array:
    """Without the axes of length 1 that come before an image's three."""
    while values.ndim > 3 and len(values) == 1:
        values = values[0]
    return values


def upright(shape: Shape) -> Layout | None:
    """The layout that a shape suggests; None if it is no image's."""
    if len(shape) == 2:
        return Layout("HW")
    if len(shape) == 3 and min(shape[0], shape[-1]) <= MOST_CHANNELS:
        return Layout("CHW" if shape[0] < shape[-1] else "HWC")
    return None


def layouts(plain: Layout) -> list[Layout]:
    """It, and then the others that give the same shape."""
    turns = itertools.product(((), (2,), (1,), (1, 2)), (False, True))
    found = [Layout(plain.order, transposed=transposed, flips=flips) for flips, transposed in turns]
    if plain.order != "HW":
        found.insert(1, Layout(plain.order, relabelled=True))
    return found
