"""Arm Compute Library's Scale, on OpenCL and on NEON (rules preset.acl.1 to 3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from opconform.spec.dtypes import DType, Shape, name_of
from opconform.spec.resize.convention import (
    Border,
    Convention,
    Coordinate,
    Filter,
    Integer,
    Order,
    Precision,
    Resize,
    Rounding,
    changed,
)
from opconform.spec.resize.presets.preset import Preset, not_modelled
from opconform.spec.rules import Refused

_REFUSED = "preset.acl.3"


@dataclass(frozen=True, kw_only=True)
class _Scale(Preset):
    """A `scale` makes uint8 QASYMM8 and int8 QASYMM8_SIGNED. `constant` is a stored value.

    `output_scale` is the destination's, if it differs from the source's.
    """

    choices: ClassVar[Mapping[str, Sequence[Any]]] = {
        "mode": ("nearest", "bilinear", "area"),
        "sampling": ("center", "top-left"),
        "align_corners": (False, True),
        "border": ("replicate", "constant", "undefined"),
        "constant": (0, 7, 101),
        "scale": (None, 0.5, 0.0235),
        "zero_point": (0, 10, 121),
        "output_scale": (None, 0.25),
        "data_layout": ("nchw", "nhwc"),
    }
    dtypes = ("float32", "float16", "uint8", "int16", "int8")
    refused_dtypes = ("float64", "int32")
    quantized_rounding: ClassVar[Integer]

    mode: str = "bilinear"
    sampling: str = "center"
    align_corners: bool = field(default=False, metadata={"short": "corners"})
    border: str = "replicate"
    constant: float = 0
    scale: float | None = None
    zero_point: int = 0
    output_scale: float | None = None
    data_layout: str = "nchw"

    def spatial(self, rank: int) -> Sequence[int]:
        return (1, 2) if self.data_layout == "nhwc" else (2, 3)

    def _check(self, name: str) -> None:
        if name not in self.dtypes:
            raise Refused(_REFUSED, f"Scale does not take {name}")
        if name == "int8" and self.scale is None:
            raise Refused(_REFUSED, "int8 must be quantized, so it needs a scale")
        if self.scale is None and (self.zero_point or self.output_scale is not None):
            raise not_modelled("quantization without a scale")
        if self.scale is not None and name not in ("uint8", "int8"):
            raise not_modelled(f"quantized {name}")
        if self.align_corners and self.sampling != "top-left":
            raise Refused(_REFUSED, "aligned corners need top-left sampling")

    def _shrinking_area(self, plain: Convention, name: str, shape: Shape, out: Shape) -> Convention:
        raise Refused(_REFUSED, "OpenCL does not shrink by area")

    def _requantized(self) -> Refused:
        return Refused(_REFUSED, "the destination's quantization differs from the source's")

    def _lower(self, shape: Shape, out: Shape, dtype: DType, backward: bool) -> Resize:
        self._check(name_of(dtype))
        if self.output_scale not in (None, self.scale):
            raise self._requantized()
        if not set(changed(shape, out)) <= set(self.spatial(4)):
            raise not_modelled("a change of batch or channels")
        centred = self.sampling == "center"
        chosen = Convention(
            filter=Filter.LINEAR,
            coordinate=Coordinate.HALF_PIXEL if centred else Coordinate.TOP_LEFT,
            corners=self.align_corners,
            precision=Precision.FLOAT32,
            border=Border(self.border),
            constant=self.constant,
            integer=Integer.TRUNCATE if self.scale is None else self.quantized_rounding,
        )
        growth = [out[at] - shape[at] for at in self.spatial(4)]
        if self.mode == "area" and min(growth) < 0:
            chosen = self._shrinking_area(chosen, name_of(dtype), shape, out)
        elif self.mode != "bilinear":
            chosen = replace(
                chosen,
                filter=Filter.NEAREST,
                coordinate=Coordinate.CENTRE if centred else Coordinate.TOP_LEFT,
                rounding=Rounding.HALF_UP if self.align_corners else Rounding.FLOOR,
            )
        return replace(self._resizing(shape, out, chosen), zero_point=self.zero_point)


@dataclass(frozen=True, kw_only=True)
class AclOpenCl(_Scale):
    name = "acl-opencl"
    about = "Arm Compute Library's CLScale"
    quantized_rounding = Integer.UP


@dataclass(frozen=True, kw_only=True)
class AclNeon(_Scale):
    name = "acl-neon"
    about = "Arm Compute Library's NEScale"
    quantized_rounding = Integer.NEAREST

    def _check(self, name: str) -> None:
        super()._check(name)
        if self.mode == "area" and self.data_layout != "nchw":
            raise Refused(_REFUSED, "NEON has area only in NCHW")

    def _shrinking_area(self, plain: Convention, name: str, shape: Shape, out: Shape) -> Convention:
        if name != "uint8" or self.scale is not None:
            raise Refused(_REFUSED, "NEON shrinks by area only plain uint8")
        if self.align_corners:
            raise not_modelled("area that shrinks with aligned corners")
        if shape[1] > 1:
            raise not_modelled("area that shrinks several channels")
        if out[2] > shape[2] or out[3] > shape[3]:
            raise not_modelled("area that shrinks one axis and grows the other")
        return replace(
            plain, filter=Filter.WINDOW, coordinate=Coordinate.HALF_PIXEL, order=Order.FUSED
        )

    def _requantized(self) -> Refused:
        return not_modelled("requantization")
