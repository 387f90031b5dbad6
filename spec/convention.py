"""A convention says how the tap table of one axis is made. Kernels implement only these."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np


class Filter(StrEnum):
    NEAREST = "nearest"
    LINEAR = "linear"
    CUBIC = "cubic"
    LANCZOS = "lanczos"
    BINS = "bins"  # the plain mean of every source that the output touches


class Coordinate(StrEnum):
    """Where output i lies among the sources, for a step r."""

    TOP_LEFT = "top-left"  # i * r
    CENTRE = "centre"  # (i + 0.5) * r
    HALF_PIXEL = "half-pixel"  # (i + 0.5) * r - 0.5


class Precision(StrEnum):
    """The type to which each operation on a coordinate is rounded."""

    FLOAT32 = "float32"
    FLOAT64 = "float64"


class Border(StrEnum):
    """What a tap outside the input reads."""

    REPLICATE = "replicate"
    DROP = "drop"  # nothing: the other weights are rescaled to sum to 1


class Integer(StrEnum):
    """How a weighted sum becomes an integer. Each saturates."""

    NEAREST = "nearest"  # once, at the end
    FIXED_POINT = "fixed-point"  # 16-bit weights, and halves up after each axis


@dataclass(frozen=True, kw_only=True)
class Convention:
    filter: Filter
    coordinate: Coordinate = Coordinate.HALF_PIXEL
    corners: bool = False
    precision: Precision = Precision.FLOAT64
    cubic_a: float = -0.75
    antialias: bool = False
    border: Border = Border.REPLICATE
    integer: Integer = Integer.NEAREST


@dataclass(frozen=True)
class Steps:
    """The numbers of one axis: the coordinate of output i is `(i + offset) * step - shift`.

    The filter is widened by `stretch`, which gives it `radius`; no output has more than `taps`.
    """

    offset: float
    step: float
    shift: float
    stretch: float
    radius: float
    taps: int


_RADIUS = {Filter.LINEAR: 1, Filter.CUBIC: 2, Filter.LANCZOS: 3}


@dataclass(frozen=True)
class Axis:
    """One axis to resize. `scale` is the caller's scale factor, where that sets the step."""

    in_size: int
    out_size: int
    convention: Convention
    scale: float | None = None

    @property
    def is_identity(self) -> bool:
        return self.in_size == self.out_size and self.scale in (None, 1)

    @cached_property
    def steps(self) -> Steps:
        convention = self.convention
        real = np.dtype(convention.precision).type
        if convention.corners:
            step = real(self.in_size - 1) / real(self.out_size - 1) if self.out_size > 1 else 0
        elif self.scale is not None:
            step = real(1 / self.scale)
        else:
            step = real(self.in_size) / real(max(self.out_size, 1))
        stretch = max(float(step), 1.0) if convention.antialias else 1.0
        radius = _RADIUS.get(convention.filter, 0.5) * stretch
        if convention.filter is Filter.BINS:
            taps = -(-self.in_size // max(self.out_size, 1)) + 1
        else:
            taps = int(np.ceil(2 * radius))
        return Steps(
            offset=0.0 if convention.coordinate is Coordinate.TOP_LEFT else 0.5,
            step=float(step),
            shift=0.5 if convention.coordinate is Coordinate.HALF_PIXEL else 0.0,
            stretch=stretch,
            radius=radius,
            taps=taps,
        )


@dataclass(frozen=True)
class Resize:
    """A lowered call: the axes to resize by their position, in the order of the passes."""

    out_shape: tuple[int, ...]
    axes: tuple[tuple[int, Axis], ...]

    @property
    def copies(self) -> bool:
        return all(axis.convention.filter is Filter.NEAREST for _, axis in self.axes)

    @property
    def passes(self) -> list[tuple[int, Axis]]:
        """The axes that change anything."""
        return [(position, axis) for position, axis in self.axes if not axis.is_identity]
