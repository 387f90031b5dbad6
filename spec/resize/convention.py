"""A convention says how the tap table of one axis is made. Kernels implement only these."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import ClassVar

import numpy as np

from opconform.spec.dtypes import DType, Shape
from opconform.spec.rules import Refused


class Filter(StrEnum):
    NEAREST = "nearest"
    LINEAR = "linear"
    CUBIC = "cubic"
    LANCZOS = "lanczos"
    BINS = "bins"  # the plain mean of every source that the output touches
    COVERAGE = "coverage"  # each source counts by the share of it that the output covers
    WINDOW = "window"  # the plain mean of a window of whole sources about the coordinate


class Coordinate(StrEnum):
    """Where output i lies among the sources, for a step r."""

    TOP_LEFT = "top-left"  # i * r
    CENTRE = "centre"  # (i + 0.5) * r
    HALF_PIXEL = "half-pixel"  # (i + 0.5) * r - 0.5


class Precision(StrEnum):
    """The type to which each operation on a coordinate is rounded."""

    FLOAT32 = "float32"
    FLOAT64 = "float64"


class Order(StrEnum):
    """How a position p is scaled from length m to length n."""

    MULTIPLY = "multiply"  # p * (n / m)
    FUSED = "fused"  # the same, but a float32 product is not rounded before 0.5 is taken off
    DIVIDE = "divide"  # p / (m / n)
    RECIPROCAL = "reciprocal"  # p * (1 / (m / n))
    PRODUCT = "product"  # (p * n) / m, which in float64 rounds as exact arithmetic does
    FOLDED = "folded"  # p * (n * (1 / m)), which a compiler makes of the last
    RUNNING = "running"  # n / m is added once for each output


class Rounding(StrEnum):
    """How the nearest filter turns a coordinate into an index."""

    FLOOR = "floor"
    CEIL = "ceil"
    HALF_UP = "half-up"
    HALF_DOWN = "half-down"
    HALF_EVEN = "half-even"


class Single(StrEnum):
    """What an output of length 1 holds."""

    USUAL = "usual"
    FIRST = "first"  # coordinate 0
    NAN = "nan"  # the last source with a weight of NaN


class Border(StrEnum):
    """What a tap outside the input reads. The nearest filter always reads the edge."""

    REPLICATE = "replicate"
    DROP = "drop"  # nothing: the other weights are rescaled to sum to 1
    CONSTANT = "constant"
    UNDEFINED = "undefined"  # anything; our kernels replicate


class Integer(StrEnum):
    """How a weighted sum becomes an integer. Each saturates."""

    LOOSE = "loose"  # within 1 for each axis; our kernels round to nearest
    NEAREST = "nearest"
    TRUNCATE = "truncate"
    UP = "up"
    FIXED_POINT = "fixed-point"  # 16-bit weights, and halves up after each axis
    FIXED_22 = "fixed-22"  # the same with 22 binary places, whatever the largest weight


@dataclass(frozen=True, kw_only=True)
class Convention:
    """Passed to `resize`, it applies to every axis whose length changes, the last axis first."""

    name: ClassVar[str] = "custom"

    filter: Filter
    coordinate: Coordinate = Coordinate.HALF_PIXEL
    corners: bool = False
    precision: Precision = Precision.FLOAT64
    order: Order = Order.MULTIPLY
    rounding: Rounding = Rounding.FLOOR
    single: Single = Single.USUAL
    cubic_a: float = -0.75
    lobes: int = 3
    antialias: bool = False
    border: Border = Border.REPLICATE
    constant: float = 0
    integer: Integer = Integer.LOOSE

    def __post_init__(self) -> None:
        for name, kind in WORDED.items():
            object.__setattr__(self, name, kind(getattr(self, name)))
        if not 1 <= self.lobes <= _MOST_LOBES:
            raise ValueError(f"lobes must be from 1 to {_MOST_LOBES}, not {self.lobes}")

    @property
    def mode(self) -> str:
        return self.filter.value

    @property
    def weight_limit(self) -> int:
        """What a weight in fixed point must stay below; 0 if weights are not in fixed point."""
        return {Integer.FIXED_POINT: 2**15, Integer.FIXED_22: 2**31}.get(self.integer, 0)

    @property
    def is_fixed(self) -> bool:
        return bool(self.weight_limit)

    @property
    def normalises(self) -> bool:
        """Whether each output's weights are rescaled to sum to 1."""
        unit_sum = self.filter in (Filter.LINEAR, Filter.CUBIC) and not self.antialias
        return self.border is Border.DROP or not unit_sum

    def essential(self, *, integers: bool = False) -> "Convention":
        """The same, with every field that cannot change a result at its default."""
        idle = {"cubic_a"} if self.filter is not Filter.CUBIC else set()
        idle |= {"lobes"} if self.filter is not Filter.LANCZOS else set()
        idle |= {"constant"} if self.border is not Border.CONSTANT else set()
        idle |= {"integer"} if not integers else set()
        if self.filter is Filter.NEAREST:
            idle |= {"antialias", "border", "constant", "integer"}
        else:
            idle.add("rounding")
        return replace(self, **{name: getattr(Convention, name) for name in idle})

    def lower(self, shape: Shape, out: Shape, dtype: DType, *, backward: bool = False) -> "Resize":
        if self.is_fixed and (dtype != np.uint8 or backward):
            raise Refused("convention.integer.1", "fixed point is for resizing uint8, forward")
        if self.single is Single.NAN and dtype.kind in "biu":
            raise Refused("convention.single.1", f"{dtype} has no NaN")
        centred = self.coordinate is Coordinate.HALF_PIXEL and not self.corners
        if self.filter in BOXES and not centred:
            raise Refused("convention.filter.1", f"{self.filter} needs half-pixel centres")
        plan = resizing(shape, out, dict.fromkeys(changed(shape, out), self))
        if self.border is Border.DROP and any(axis.leaves_input for _, axis in plan.axes):
            raise Refused("convention.border.1", "an output lies so far out that no tap is left")
        return plan


WORDED: dict[str, type[StrEnum]] = {
    "filter": Filter,
    "coordinate": Coordinate,
    "precision": Precision,
    "order": Order,
    "rounding": Rounding,
    "single": Single,
    "border": Border,
    "integer": Integer,
}
BOXES = (Filter.COVERAGE, Filter.WINDOW)
_MOST_LOBES = 8
# Our kernels take a float64 sum this close to an integer for that integer, before they truncate.
WHOLE_WITHIN = 1e-9


@dataclass(frozen=True)
class Steps:
    """The numbers of one axis: output i lies at `(i + offset) * step / divisor - shift`.

    The filter is widened by `stretch`, which gives it `radius`; no output has more than `taps`.
    """

    offset: float
    step: float
    divisor: float
    shift: float
    stretch: float
    radius: float
    taps: int


@dataclass(frozen=True)
class Axis:
    """One axis to resize. `scale` is the caller's scale factor, where that sets the step."""

    in_size: int
    out_size: int
    convention: Convention
    scale: float | None = None

    @property
    def is_nan(self) -> bool:
        return self.out_size == 1 and self.convention.single is Single.NAN

    @cached_property
    def is_identity(self) -> bool:
        if self.in_size != self.out_size or self.scale not in (None, 1) or self.is_nan:
            return False
        c = self.convention
        if c.coordinate is Coordinate.CENTRE and c.filter is not Filter.BINS:
            return c.filter is Filter.NEAREST and c.rounding in (Rounding.FLOOR, Rounding.HALF_DOWN)
        return c.filter is not Filter.WINDOW

    @cached_property
    def margin(self) -> int:
        """A constant border is one more source on either side, which the table counts in."""
        reads_border = self.convention.filter not in (Filter.NEAREST, Filter.BINS)
        constant = self.convention.border is Border.CONSTANT
        return int(constant and reads_border and not (self.is_identity or self.is_nan))

    @property
    def sources(self) -> int:
        return self.in_size + 2 * self.margin

    @property
    def leaves_input(self) -> bool:
        """Whether the last output is so far out that the filter's main lobe misses the input."""
        steps, filter = self.steps, self.convention.filter
        last = (self.out_size - 1 + steps.offset) * steps.step / steps.divisor - steps.shift
        lobed = filter in (Filter.LINEAR, Filter.CUBIC, Filter.LANCZOS)
        return lobed and last > self.in_size - 1.001 + steps.stretch

    def _factors(self) -> tuple[float, float]:
        """The step and the divisor (rule convention.order.1)."""
        convention = self.convention
        real, cut = np.dtype(convention.precision).type, int(convention.corners)
        if self.out_size <= cut or self.in_size <= cut:
            return 0.0, 1.0
        if self.scale is not None and not cut:
            n, m, step = real(1), real(self.scale), real(1 / self.scale)
        else:
            n, m = real(self.in_size - cut), real(self.out_size - cut)
            step = n / m
        match convention.order:
            case Order.DIVIDE:
                return 1.0, float(m / n)
            case Order.RECIPROCAL:
                return float(1 / (m / n)), 1.0
            case Order.PRODUCT:
                return float(n), float(m)
            case Order.FOLDED:
                return float(n * (1 / m)), 1.0
        return float(step), 1.0

    @cached_property
    def steps(self) -> Steps:
        convention, (step, divisor) = self.convention, self._factors()
        ratio = step / divisor
        stretch = max(ratio, 1.0) if convention.antialias else 1.0
        match convention.filter:
            case Filter.COVERAGE:
                stretch = ratio or 1.0
                radius = (stretch + 1) / 2
            case Filter.WINDOW:
                radius = float(np.ceil(ratio / 2)) + 0.5
            case Filter.BINS:
                radius = (-(-self.in_size // max(self.out_size, 1)) + 1) / 2
            case Filter.LANCZOS:
                radius = convention.lobes * stretch
            case other:
                radius = {Filter.LINEAR: 1, Filter.CUBIC: 2}.get(other, 0.5) * stretch
        offset = 0.0 if convention.coordinate is Coordinate.TOP_LEFT else 0.5
        shift = 0.5 if convention.coordinate is Coordinate.HALF_PIXEL else 0.0
        if self.out_size == 1 and convention.single is Single.FIRST:
            offset = shift = 0.0
        return Steps(offset, step, divisor, shift, stretch, radius, int(np.ceil(2 * radius)))


@dataclass(frozen=True)
class Resize:
    """A lowered call: the axes to resize by their position, in the order of the passes.

    `zero_point` is what a quantized kernel takes off before it sums, and adds back after.
    """

    out_shape: Shape
    axes: tuple[tuple[int, Axis], ...]
    zero_point: int = 0

    @property
    def copies(self) -> bool:
        return all(
            axis.convention.filter is Filter.NEAREST and not axis.is_nan for _, axis in self.axes
        )

    @property
    def passes(self) -> list[tuple[int, Axis]]:
        """The axes that change anything."""
        return [(position, axis) for position, axis in self.axes if not axis.is_identity]

    @property
    def convention(self) -> Convention:
        """That of the first pass, which decides the constant and the integer rounding."""
        return self.axes[0][1].convention

    @property
    def source_shape(self) -> Shape:
        """The shape that the tables read: the input with its margins."""
        lengths = {position: axis.sources for position, axis in self.axes}
        return tuple(lengths.get(at, length) for at, length in enumerate(self.out_shape))

    @property
    def margins(self) -> Shape:
        """The constant pad that gives the input its margins; empty if it needs none."""
        return self._amounts({at: (axis.margin,) * 2 for at, axis in self.axes if axis.margin})

    def trim(self, shape: Shape) -> Shape:
        """The replicate pad that takes a gradient from the source shape to the input's.

        It crops the margins, and repeats the sum along an axis that was a broadcast.
        """
        return self._amounts(
            {
                at: (-axis.margin, shape[at] - axis.in_size - axis.margin)
                for at, axis in self.axes
                if axis.margin or shape[at] != axis.in_size
            }
        )

    def _amounts(self, pairs: dict[int, Shape]) -> Shape:
        positions = reversed(range(len(self.out_shape))) if pairs else ()
        return tuple(amount for at in positions for amount in pairs.get(at, (0, 0)))


def changed(shape: Shape, out: Shape) -> list[int]:
    """The axes whose length changes. Refuses shapes that no resize connects."""
    if len(shape) != len(out):
        raise Refused("convention.shape.1", f"cannot resize {shape} to another rank, {out}")
    positions = [at for at, (n, m) in enumerate(zip(shape, out, strict=True)) if n != m]
    if any(min(shape[at], out[at]) < 1 for at in positions):
        raise Refused("convention.shape.1", f"cannot resize {shape} to {out}")
    return positions


def resizing(shape: Shape, out: Shape, conventions: dict[int, Convention]) -> Resize:
    """These axes by these conventions, the last first. No other axis may change."""
    if stray := [at for at in changed(shape, out) if at not in conventions]:
        raise Refused("convention.shape.1", f"axis {stray[0]} of {shape} cannot be resized")
    if not all(shape[at] for at in conventions):
        raise Refused("convention.shape.1", f"cannot resize an empty axis of {shape}")
    order = sorted(conventions, reverse=True)
    return Resize(out, tuple((at, Axis(shape[at], out[at], conventions[at])) for at in order))
