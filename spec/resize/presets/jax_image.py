"""jax.image.resize, as XLA compiles it for the CPU (rule preset.jax.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
    changed,
    resizing,
)
from opconform.spec.resize.presets.preset import Preset

_FILTERED = Convention(filter=Filter.LINEAR, cubic_a=-0.5, border=Border.DROP)
_MODES = {
    "nearest": Convention(
        filter=Filter.NEAREST,
        coordinate=Coordinate.CENTRE,
        precision=Precision.FLOAT32,
        order=Order.FOLDED,
    ),
    "linear": _FILTERED,
    "cubic": replace(_FILTERED, filter=Filter.CUBIC),
    "lanczos3": replace(_FILTERED, filter=Filter.LANCZOS),
    "lanczos5": replace(_FILTERED, filter=Filter.LANCZOS, lobes=5),
    "cubic-pytorch": Convention(filter=Filter.CUBIC),
}


@dataclass(frozen=True, kw_only=True)
class JaxImage(Preset):
    name = "jax.image"
    about = "jax.image.resize"
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {
        "mode": tuple(_MODES),
        "antialias": (True, False),
    }
    ranks = (4, 1, 2, 3)

    mode: str = "linear"
    antialias: bool = True

    def spatial(self, rank: int) -> Sequence[int]:
        return range(rank)

    def _lower(self, shape: Shape, out: Shape, dtype: DType, backward: bool) -> Resize:
        mode = "cubic" if self.mode == "cubic-pytorch" and self.antialias else self.mode
        chosen = replace(_MODES[mode], antialias=self.antialias and self.mode != "nearest")
        return resizing(shape, out, dict.fromkeys(changed(shape, out), chosen))
