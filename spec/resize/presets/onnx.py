"""ONNX Resize given `sizes`, in the arithmetic of ONNX Runtime (rule preset.onnx.1)."""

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

_FILTERS = {"nearest": Filter.NEAREST, "linear": Filter.LINEAR, "cubic": Filter.CUBIC}
_COORDINATES: dict[str, dict[str, Any]] = {
    "half_pixel": {},
    "half_pixel_symmetric": {},
    "pytorch_half_pixel": {"single": Single.FIRST},
    "align_corners": {"coordinate": Coordinate.TOP_LEFT, "corners": True, "order": Order.PRODUCT},
    "asymmetric": {"coordinate": Coordinate.TOP_LEFT},
    "tf_half_pixel_for_nn": {"coordinate": Coordinate.CENTRE},
}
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
        chosen = Convention(
            filter=_FILTERS[self.mode],
            precision=Precision.FLOAT32,
            order=Order.DIVIDE,
            rounding=_ROUNDINGS[self.nearest_mode],
            cubic_a=self.cubic_coeff_a,
            antialias=self.antialias,
            border=Border.DROP if self.exclude_outside else Border.REPLICATE,
        )
        chosen = replace(chosen, **_COORDINATES[self.coordinate_transformation_mode])
        conventions = dict.fromkeys(changed(shape, out), chosen)
        if nearest:
            symmetric = self.coordinate_transformation_mode == "half_pixel_symmetric"
            conventions = {
                at: _breaking_ties(Axis(shape[at], out[at], chosen), symmetric)
                for at in conventions
            }
        return resizing(shape, out, conventions)
