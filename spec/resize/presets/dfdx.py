"""dfdx's upscale2d on the CPU (rules preset.dfdx.1 to 3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from opconform.spec.dtypes import DType, Shape
from opconform.spec.resize.convention import (
    Axis,
    Convention,
    Coordinate,
    Filter,
    Precision,
    Resize,
    Single,
)
from opconform.spec.resize.presets.preset import Preset, not_modelled

_NEAREST = Convention(
    filter=Filter.NEAREST, coordinate=Coordinate.TOP_LEFT, precision=Precision.FLOAT32
)
_BILINEAR = replace(_NEAREST, filter=Filter.LINEAR, corners=True, single=Single.NAN)


@dataclass(frozen=True, kw_only=True)
class Dfdx(Preset):
    """`broadcast` is an axis along which the input had stride 0. Only backward heeds it."""

    name = "dfdx"
    about = "dfdx's upscale2d"
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {
        "mode": ("nearest", "bilinear"),
        "broadcast": (None, 0, 1, 2),
    }
    dtypes = ("float32", "float64")
    ranks = (3, 4)

    mode: str = "nearest"
    broadcast: int | None = None

    def forbidding_rule(self, shape: Shape, out: Shape) -> str | None:
        shrinks = any(out[at] < shape[at] for at in self.spatial(len(shape)))
        return "preset.dfdx.3" if shrinks else None

    def _lower(self, shape: Shape, out: Shape, dtype: DType, backward: bool) -> Resize:
        if dtype.kind in "biu":
            raise not_modelled(f"{dtype} input")
        plan = self._resizing(shape, out, _NEAREST if self.mode == "nearest" else _BILINEAR)
        if not backward or self.broadcast is None:
            return plan
        if not 0 <= self.broadcast < len(shape) or 0 in shape:
            raise not_modelled(f"a broadcast along axis {self.broadcast} of {shape}")
        # The stored input has one element there, in which every gradient along the axis lands.
        axes = dict(plan.axes)
        convention = axes[self.broadcast].convention if self.broadcast in axes else _NEAREST
        axes[self.broadcast] = Axis(1, out[self.broadcast], convention)
        return replace(plan, axes=tuple(axes.items()))
