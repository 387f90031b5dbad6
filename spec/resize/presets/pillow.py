"""Image.resize on an image of (height, width), in mode F or L (rule preset.pillow.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from opconform.spec.dtypes import DType, Shape
from opconform.spec.resize.convention import (
    Border,
    Convention,
    Coordinate,
    Filter,
    Integer,
    Order,
    Resize,
)
from opconform.spec.resize.presets.preset import Preset

_FILTERS = {"bilinear": Filter.LINEAR, "bicubic": Filter.CUBIC, "lanczos": Filter.LANCZOS}
_NEAREST = Convention(filter=Filter.NEAREST, coordinate=Coordinate.CENTRE, order=Order.RUNNING)


@dataclass(frozen=True, kw_only=True)
class Pillow(Preset):
    name = "pillow"
    about = "Pillow's Image.resize"
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {"mode": ("nearest", *_FILTERS)}
    dtypes = ("float32", "uint8")
    ranks = (2,)

    mode: str = "bicubic"

    def _lower(self, shape: Shape, out: Shape, dtype: DType, backward: bool) -> Resize:
        if self.mode == "nearest":
            return self._resizing(shape, out, _NEAREST)
        chosen = Convention(
            filter=_FILTERS[self.mode],
            cubic_a=-0.5,
            antialias=True,
            border=Border.DROP,
            integer=Integer.FIXED_22 if dtype == "uint8" and not backward else Integer.LOOSE,
        )
        plan = self._resizing(shape, out, chosen)
        # The order shows in uint8, which is rounded after each pass.
        height_first = shape[0] - out[0] > max(2 * (shape[1] - out[1]), 0)
        return replace(plan, axes=plan.axes[::-1]) if height_first else plan
