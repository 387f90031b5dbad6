"""ONNX Resize given `sizes`, in the arithmetic of ONNX Runtime (rule preset.onnx.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from opconform.spec.convention import (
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
from opconform.spec.dtypes import DType, Shape
from opconform.spec.presets.preset import Preset, not_modelled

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
        return resizing(shape, out, dict.fromkeys(changed(shape, out), chosen))
