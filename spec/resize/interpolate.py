"""The interpolate call: which are refused, and the lowering of the rest to conventions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from numbers import Integral
from typing import Any

from opconform.spec.answers import Ruling, Standing
from opconform.spec.dtypes import FLOATS, HALVES, DType, Shape, name_of
from opconform.spec.resize.convention import (
    Axis,
    Border,
    Convention,
    Coordinate,
    Filter,
    Integer,
    Precision,
    Resize,
)
from opconform.spec.rules import Refused


@dataclass(frozen=True)
class Mode:
    filter: Filter
    ranks: tuple[int, ...]
    has_uint8: bool
    rule: str

    @property
    def interpolates(self) -> bool:
        return self.filter not in (Filter.NEAREST, Filter.BINS)


MODES = {
    "nearest": Mode(Filter.NEAREST, (3, 4, 5), True, "resize.nearest.1"),
    "nearest-exact": Mode(Filter.NEAREST, (3, 4, 5), True, "resize.nearest.2"),
    "linear": Mode(Filter.LINEAR, (3,), False, "resize.linear.2"),
    "bilinear": Mode(Filter.LINEAR, (4,), True, "resize.linear.2"),
    "trilinear": Mode(Filter.LINEAR, (5,), False, "resize.linear.2"),
    "bicubic": Mode(Filter.CUBIC, (4,), True, "resize.cubic.1"),
    "lanczos": Mode(Filter.LANCZOS, (4,), True, "resize.lanczos.1"),
    "area": Mode(Filter.BINS, (3, 4, 5), False, "resize.area.1"),
}
ANTIALIASED = ("bilinear", "bicubic", "lanczos")


@cache
def convention(mode: str, corners: bool, antialias: bool, fixed_point: bool) -> Convention:
    """The convention of one of PyTorch's modes."""
    filter = MODES[mode].filter
    if filter is Filter.NEAREST:
        coordinate = Coordinate.TOP_LEFT if mode == "nearest" else Coordinate.CENTRE
        return Convention(filter=filter, coordinate=coordinate, precision=Precision.FLOAT32)
    integer = Integer.FIXED_POINT if fixed_point else Integer.LOOSE
    plain = Convention(filter=filter, corners=corners, integer=integer)
    if antialias:
        return replace(plain, antialias=True, border=Border.DROP, cubic_a=-0.5)
    return replace(plain, coordinate=Coordinate.TOP_LEFT) if corners else plain


# An axis works out its steps once, and is a cheaper key where it is the very same object.
_axis = lru_cache(maxsize=4096)(Axis)


def _per_axis(name: str, given: Any, count: int) -> tuple[Any, ...]:
    values = tuple(given) if isinstance(given, (tuple, Sequence)) else (given,) * count
    if len(values) != count:
        raise Refused("resize.args.1", f"{name} has {len(values)} entries for {count} axes")
    return values


@dataclass(frozen=True)
class Interpolate:
    size: int | Sequence[int] | None = None
    scale_factor: float | Sequence[float] | None = field(default=None, metadata={"short": "scale"})
    mode: str = "nearest"
    align_corners: bool | None = field(default=None, metadata={"short": "corners"})
    recompute_scale_factor: bool | None = field(default=None, metadata={"short": "recompute"})
    antialias: bool = False

    def _check_options(self, rank: int) -> None:
        mode = MODES.get(self.mode)
        if mode is None:
            raise Refused("resize.args.2", f"mode {self.mode!r} is not one of {', '.join(MODES)}")
        if rank not in mode.ranks:
            raise Refused("resize.args.2", f"mode {self.mode} does not take {rank}-D input")
        if (self.size is None) == (self.scale_factor is None):
            raise Refused("resize.args.1", "give exactly one of size and scale_factor")
        if self.recompute_scale_factor and self.size is not None:
            raise Refused("resize.args.1", "recompute_scale_factor needs a scale_factor")
        if self.align_corners is not None and not mode.interpolates:
            raise Refused("resize.args.3", f"mode {self.mode} takes no align_corners")
        if self.antialias and self.mode not in ANTIALIASED:
            raise Refused("resize.args.3", f"mode {self.mode} takes no antialias")
        if self.mode == "lanczos" and (self.align_corners or not self.antialias):
            raise Refused("resize.args.3", "lanczos needs antialias, and no aligned corners")

    def nominal_shape(self, shape: Shape) -> Shape:
        """The shape that the arguments ask for, whether or not the call is legal."""
        if self.size is not None:
            sizes = _per_axis("size", self.size, len(shape[2:]))
            if not all(isinstance(size, (int, Integral)) for size in sizes):
                raise Refused("resize.args.1", f"size {self.size} must hold integers")
            return (*shape[:2], *map(int, sizes))
        if self.scale_factor is None:
            return shape
        scales = _per_axis("scale_factor", self.scale_factor, len(shape[2:]))
        lengths = [n * float(scale) for n, scale in zip(shape[2:], scales, strict=True)]
        if not all(map(math.isfinite, lengths)):
            raise Refused("resize.args.4", f"scale_factor {self.scale_factor} must be finite")
        return (*shape[:2], *map(int, lengths))

    def sized(self, out: Shape) -> "Interpolate":
        """The same call, asking for this output shape by `size`."""
        return replace(self, size=out[2:], scale_factor=None, recompute_scale_factor=None)

    def out_shape(self, shape: Shape) -> Shape:
        """Rule resize.size.1. Raises Refused for a call that has no meaning."""
        self._check_options(len(shape))
        out = self.nominal_shape(shape)
        area = self.mode == "area"
        if 0 in shape[2:] or min(out[2:]) < (0 if area else 1):
            raise Refused("resize.args.4", f"cannot resize {shape[2:]} to {out[2:]}")
        if shape[1] == 0 and not (area and (len(shape) < 5 or out[2:] == (1, 1, 1))):
            raise Refused("resize.args.4", f"input {shape} has no channels")
        return out

    def scales(self, count: int) -> tuple[float | None, ...]:
        """The scale factor of each axis, where it sets the step (rule resize.step.1)."""
        unused = self.recompute_scale_factor or self.align_corners or self.mode == "area"
        if self.scale_factor is None or unused:
            return (None,) * count
        return tuple(map(float, _per_axis("scale_factor", self.scale_factor, count)))

    def lower(self, shape: Shape, dtype: DType, *, backward: bool = False) -> Resize:
        """One convention per spatial axis, the last axis first."""
        out = self.out_shape(shape)
        mode = MODES[self.mode]
        fixed = name_of(dtype) == "uint8" and mode.has_uint8 and not backward
        chosen = convention(self.mode, bool(self.align_corners), bool(self.antialias), fixed)
        # Rule resize.step.3.
        keeps = mode.interpolates and (mode.filter is Filter.LINEAR or self.antialias or fixed)
        axes = [
            (position, _axis(n, m, chosen, None if keeps and n == m else scale))
            for position, n, m, scale in zip(
                range(2, len(shape)), shape[2:], out[2:], self.scales(len(shape) - 2), strict=True
            )
        ]
        return Resize(out, tuple(reversed(axes)))

    def ruling(self, shape: Shape, strides: Shape, dtype: DType, *, backward: bool) -> Ruling:
        try:
            out = self.out_shape(shape)
        except Refused as refusal:
            mean_of_nothing = refusal.rule == "resize.args.4" and self._is_plain_mean(shape)
            if mean_of_nothing:
                return Ruling(Standing.UNDEFINED, "quirk.empty.1")
            return Ruling(Standing.INVALID, refusal.rule)
        mode, name = MODES[self.mode], name_of(dtype)
        has_kernel = name in FLOATS or (name == "uint8" and mode.has_uint8 and not backward)
        if self.antialias and name in HALVES:
            has_kernel = out == shape and not backward
        if not has_kernel:
            return Ruling(Standing.OPTIONAL, "resize.dtype.1")
        if backward:
            return Ruling(Standing.VALID, "resize.backward.1")
        if name == "uint8" and mode.interpolates:
            if shape[2] > shape[3] == 1 and strides[3] > strides[2] > 0:
                return Ruling(Standing.UNDEFINED, "quirk.column.2")
            return Ruling(Standing.VALID, "resize.uint8.1")
        return Ruling(Standing.VALID, "resize.antialias.1" if self.antialias else mode.rule)

    def _is_plain_mean(self, shape: Shape) -> bool:
        """PyTorch answers area to length 1 with `mean`, which skips the checks of area."""
        if self.mode != "area" or self.size is None:
            return False
        return set(self.nominal_shape(shape)[2:]) == {1}
