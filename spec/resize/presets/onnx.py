"""ONNX Resize given `sizes` or `scales`, in the arithmetic of ONNX Runtime (rule preset.onnx.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.resize.convention import (
    Axis,
    Border,
    Convention,
    Coordinate,
    Filter,
    Order,
    Precision,
    Resize,
    Rounding,
    Single,
    changed,
    resizing,
)
from opconform.spec.resize.presets.preset import Preset, not_modelled
from opconform.spec.resize.taps import coordinates, nearest_index
from opconform.spec.rules import Refused

_FILTERS = {"nearest": Filter.NEAREST, "linear": Filter.LINEAR, "cubic": Filter.CUBIC}
_COORDINATES: dict[str, dict[str, Any]] = {
    "half_pixel": {},
    "half_pixel_symmetric": {},
    "pytorch_half_pixel": {"single": Single.FIRST},
    "align_corners": {"coordinate": Coordinate.TOP_LEFT, "corners": True, "order": Order.PRODUCT},
    "asymmetric": {"coordinate": Coordinate.TOP_LEFT},
    "tf_half_pixel_for_nn": {"coordinate": Coordinate.CENTRE},
}
# The last opset of each coordinate mode that ONNX has since dropped.
LAST_OPSETS = {"tf_half_pixel_for_nn": 12}
_ROUNDINGS = {
    "round_prefer_floor": Rounding.HALF_DOWN,
    "round_prefer_ceil": Rounding.HALF_UP,
    "floor": Rounding.FLOOR,
    "ceil": Rounding.CEIL,
}
_TIE = 1e-6


def _runtime_index(axis: Axis, symmetric: bool) -> Array:
    """The index that ONNX Runtime reads, for which a hair off one half is still a tie."""
    coordinate, n, m = coordinates(axis), np.float32(axis.in_size), np.float32(axis.out_size)
    if symmetric:
        shift = n / 2 * (1 - m / (m / n * n))
        centres = (np.arange(axis.out_size) + 0.5) / float(m / n)
        coordinate = (float(shift) + centres - 0.5).astype(np.float32).astype(np.float64)
    floor, rounding = np.floor(coordinate), axis.convention.rounding
    past = coordinate - floor
    threshold = {Rounding.HALF_DOWN: 0.5 + _TIE, Rounding.HALF_UP: 0.5 - _TIE, Rounding.CEIL: 0}
    return np.asarray(np.clip(floor + (past > threshold.get(rounding, 1)), 0, axis.in_size - 1))


@lru_cache(maxsize=4096)
def _breaking_ties(axis: Axis, symmetric: bool) -> Convention:
    """The first arithmetic that gives the runtime's table. Its own comes first, then exact."""
    wanted, own = _runtime_index(axis, symmetric), axis.convention
    exact = replace(own, precision=Precision.FLOAT64, order=Order.PRODUCT)
    others = (replace(own, precision=p, order=order) for p in Precision for order in Order)
    for convention in (own, exact, *others):
        if np.array_equal(nearest_index(replace(axis, convention=convention)), wanted):
            return convention
    raise not_modelled(f"how the ties of {axis.in_size} -> {axis.out_size} fall")


@dataclass(frozen=True, kw_only=True)
class Onnx(Preset):
    """`scales` has one for every axis. Without them, the output's shape is given as `sizes`."""

    name = "onnx"
    about = "ONNX Resize, as ONNX Runtime computes it"
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {
        "mode": tuple(_FILTERS),
        "coordinate_transformation_mode": tuple(_COORDINATES),
        "nearest_mode": tuple(_ROUNDINGS),
        "cubic_coeff_a": (-0.75, -0.5),
        "exclude_outside": (False, True),
        "antialias": (False, True),
    }
    ranks = (4, 3, 5)

    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str = "round_prefer_floor"
    cubic_coeff_a: float = -0.75
    exclude_outside: bool = False
    antialias: bool = False
    scales: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "scales", tuple(map(float, self.scales)))

    def scaled_shape(self, shape: Shape) -> Shape:
        """The shape that `scales` give. ONNX Runtime rounds each product to float32 first."""
        if len(self.scales) != len(shape) or not all(0 < each < 2**31 for each in self.scales):
            raise Refused("preset.onnx.1", f"{shape} needs a positive scale for each of its axes")
        lengths = np.array(shape, np.float32) * np.array(self.scales, np.float32)
        return tuple(map(int, lengths))

    def convention(self, precision: Precision, order: Order) -> Convention:
        """What the attributes say, in this arithmetic."""
        chosen = Convention(
            filter=_FILTERS[self.mode],
            precision=precision,
            order=order,
            rounding=_ROUNDINGS[self.nearest_mode],
            cubic_a=self.cubic_coeff_a,
            antialias=self.antialias,
            border=Border.DROP if self.exclude_outside else Border.REPLICATE,
        )
        return replace(chosen, **_COORDINATES[self.coordinate_transformation_mode])

    def axes(self, shape: Shape, out: Shape, convention: Convention) -> dict[int, Axis]:
        """Those that move. A scale moves an axis even where it leaves the length as it is."""
        if not self.scales:
            return {at: Axis(shape[at], out[at], convention) for at in changed(shape, out)}
        if self.coordinate_transformation_mode == "half_pixel_symmetric":
            raise not_modelled("half_pixel_symmetric with scales")
        scales = enumerate(np.array(self.scales, np.float32).tolist())
        return {at: Axis(shape[at], out[at], convention, s) for at, s in scales if s != 1}

    def spatial(self, rank: int) -> Sequence[int]:
        return range(0 if self.mode == "nearest" else 2, rank)

    def _lower(self, shape: Shape, out: Shape, dtype: DType, backward: bool) -> Resize:
        nearest = self.mode == "nearest"
        if nearest and self.antialias:
            raise not_modelled("antialias with nearest")
        if self.exclude_outside and not (self.antialias or self.mode == "cubic"):
            raise not_modelled("exclude_outside without cubic or antialias")
        if self.coordinate_transformation_mode == "tf_half_pixel_for_nn" and not nearest:
            raise not_modelled("tf_half_pixel_for_nn other than with nearest")
        if self.antialias and self.coordinate_transformation_mode == "align_corners":
            raise not_modelled("antialias with aligned corners")
        if self.scales and out != (scaled := self.scaled_shape(shape)):
            raise Refused("preset.onnx.1", f"the scales take {shape} to {scaled}, not to {out}")
        if not changed(shape, out):  # the runtime then copies, whatever the scales
            return Resize(out, ())
        axes = self.axes(shape, out, self.convention(Precision.FLOAT32, Order.DIVIDE))
        if self.antialias:  # then it copies each axis whose length stays
            axes = {at: axes[at] for at in changed(shape, out)}
        if nearest:
            symmetric = self.coordinate_transformation_mode == "half_pixel_symmetric"
            axes = {
                at: replace(axis, convention=_breaking_ties(axis, symmetric))
                for at, axis in axes.items()
            }
        plan = resizing(shape, out, {at: axis.convention for at, axis in axes.items()})
        return replace(plan, axes=tuple((at, axes[at]) for at, _ in plan.axes))
