"""A lowered pool: along each axis, the window of sources that each output reads."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from opconform.spec.caching import by_axis
from opconform.spec.dtypes import Array, Shape
from opconform.spec.taps import Table, Taps, adaptive_windows


@dataclass(frozen=True)
class FixedAxis:
    in_size: int
    out_size: int
    kernel: int
    stride: int
    padding: int
    dilation: int = 1
    count_include_pad: bool = True

    @property
    def most_taps(self) -> int:
        return min(self.kernel, self.in_size)


@dataclass(frozen=True)
class AdaptiveAxis:
    in_size: int
    out_size: int

    @property
    def most_taps(self) -> int:
        return self.in_size // max(self.out_size, 1) + 2


PoolAxis: TypeAlias = FixedAxis | AdaptiveAxis


@dataclass(frozen=True, eq=False)
class Windows:
    """Output i reads those of `range(start[i], stop[i], dilation)` that lie inside the input.

    An average divides their sum by `divisor[i]`.
    """

    in_size: int
    start: Array
    stop: Array
    divisor: Array
    dilation: int = 1

    @cached_property
    def first(self) -> Array:
        """The first tap that is not in the leading padding."""
        return np.asarray(np.maximum(self.start, self.start % self.dilation))

    @cached_property
    def count(self) -> Array:
        """The taps inside the input. With dilation there may be none."""
        stop = np.minimum(self.stop, self.in_size)
        return np.asarray(np.maximum(-((self.first - stop) // self.dilation), 0))

    @cached_property
    def index(self) -> Array:
        """A row of taps for each output. A short row repeats its last."""
        steps = np.minimum(np.arange(self.count.max(initial=1)), self.count[:, None] - 1)
        taps = self.first[:, None] + steps * self.dilation
        return np.asarray(np.minimum(np.maximum(taps, 0), self.in_size - 1))

    @cached_property
    def inside(self) -> Array:
        """Which entries of `index` are taps, and not repeats."""
        return np.asarray(np.arange(self.index.shape[1]) < self.count[:, None])

    @cached_property
    def taps(self) -> Taps:
        """The table of the average."""
        weight = self.inside / np.where(self.count, self.divisor, 1)[:, None]
        table = Table(self.in_size, self.index, weight)
        magnitude = np.abs(weight) if self.divisor.min(initial=0) < 0 else weight
        return Taps(table, magnitude, self.index[:, 0], self.index[:, -1], margin=0)


@by_axis
def windows(axis: PoolAxis) -> Windows:
    """Rules pool.window.1, pool.adaptive.1 and pool.divisor.1."""
    if isinstance(axis, AdaptiveAxis):
        start, stop = adaptive_windows(axis.in_size, axis.out_size)
        return Windows(axis.in_size, start, stop, stop - start)
    start = np.arange(axis.out_size) * axis.stride - axis.padding
    stop = start + axis.dilation * (axis.kernel - 1) + 1
    counted = axis.padding if axis.count_include_pad else 0
    divisor = np.minimum(stop, axis.in_size + counted) - np.maximum(start, -counted)
    return Windows(axis.in_size, start, stop, divisor, axis.dilation)


@dataclass(frozen=True)
class Pooling:
    """A lowered call. `axes` are the last axes of the shape, each with its position, in order."""

    out_shape: Shape
    axes: tuple[tuple[int, PoolAxis], ...]
    divisor_override: int | None = None

    def windows(self) -> list[Windows]:
        """One for each axis. The divisor of an output is the product of theirs."""
        found = [windows(axis) for _, axis in self.axes]
        if self.divisor_override is None:
            return found
        divisors = (self.divisor_override, 1, 1)
        return [
            replace(each, divisor=np.full(len(each.start), divisor))
            for each, divisor in zip(found, divisors, strict=False)
        ]

    @property
    def misses_input(self) -> bool:
        """Whether some window has no tap inside the input (rule quirk.empty-window.1)."""
        return any(
            isinstance(axis, FixedAxis) and axis.dilation > axis.in_size and _misses(axis)
            for _, axis in self.axes
        )

    @property
    def most_taps(self) -> int:
        """At least the number of taps of all the outputs together."""
        return math.prod(self.out_shape) * math.prod(axis.most_taps for _, axis in self.axes)


def _misses(axis: FixedAxis) -> bool:
    starts = range(-axis.padding, 0, axis.stride)[: axis.out_size]
    return any(start % axis.dilation >= axis.in_size for start in starts)
