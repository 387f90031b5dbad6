"""ggml_interpolate (rule preset.ggml.1). Shapes are in NumPy's order, the reverse of ggml's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from opconform.spec.dtypes import DType, Shape
from opconform.spec.resize.convention import (
    Border,
    Convention,
    Coordinate,
    Filter,
    Order,
    Precision,
    Resize,
    resizing,
)
from opconform.spec.resize.presets.preset import Preset, not_modelled

_NEAREST = Convention(
    filter=Filter.NEAREST,
    coordinate=Coordinate.TOP_LEFT,
    precision=Precision.FLOAT32,
    order=Order.DIVIDE,
)
_FILTERS = {"nearest": Filter.NEAREST, "bilinear": Filter.LINEAR, "bicubic": Filter.CUBIC}


@dataclass(frozen=True, kw_only=True)
class Ggml(Preset):
    name = "ggml"
    about = "ggml_interpolate"
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {
        "mode": tuple(_FILTERS),
        "align_corners": (False, True),
        "antialias": (False, True),
    }

    mode: str = "nearest"
    align_corners: bool = field(default=False, metadata={"short": "corners"})
    antialias: bool = False

    def spatial(self, rank: int) -> Sequence[int]:
        return range(rank)

    def _lower(self, shape: Shape, out: Shape, dtype: DType, backward: bool) -> Resize:
        if self.antialias and (self.mode != "bilinear" or self.align_corners):
            raise not_modelled("antialias other than bilinear with half-pixel centres")
        if self.mode == "nearest" and self.align_corners:
            raise not_modelled("nearest with aligned corners")
        plain = self.align_corners or self.mode == "nearest"
        image = replace(
            _NEAREST,
            filter=_FILTERS[self.mode],
            coordinate=Coordinate.TOP_LEFT if plain else Coordinate.HALF_PIXEL,
            corners=self.align_corners,
            antialias=self.antialias,
            border=Border.DROP if self.antialias else Border.REPLICATE,
        )
        return resizing(shape, out, {0: _NEAREST, 1: _NEAREST, 2: image, 3: image})
