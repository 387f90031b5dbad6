"""The call `resize(x, shape, convention)`, for a bare convention or a library's preset."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

from opconform.spec.answers import Ruling, Standing
from opconform.spec.dtypes import DType, Shape, name_of
from opconform.spec.fill.call import cast
from opconform.spec.resize.convention import Convention, Resize
from opconform.spec.resize.presets import PRESETS, Preset
from opconform.spec.resize.presets.preset import NOT_MODELLED
from opconform.spec.rules import Refused

AnyConvention: TypeAlias = Convention | Preset
CONVENTIONS: dict[str, Any] = {**PRESETS, Convention.name: Convention}


@dataclass(frozen=True)
class ByConvention:
    """`to` is the whole output shape."""

    convention: AnyConvention = field(
        metadata={"kinds": CONVENTIONS, "public": "opconform.spec.resample.SETTINGS"}
    )
    to: Shape

    @property
    def shape(self) -> Shape:
        """`to`, under the name of its parameter."""
        return self.to

    @classmethod
    def of(cls, shape: Sequence[int], convention: AnyConvention | str) -> Self:
        """A preset's name stands for that library's default options."""
        if isinstance(convention, str):
            if convention not in PRESETS:
                known = ", ".join(PRESETS)
                raise Refused("preset.options.1", f"{convention!r} is not one of {known}")
            return cls(CONVENTIONS[convention](), tuple(shape))
        return cls(convention, tuple(shape))

    @property
    def mode(self) -> str:
        return f"{self.convention.name}/{self.convention.mode}"

    def nominal_shape(self, shape: Shape) -> Shape:
        return self.to if len(self.to) == len(shape) else shape

    def sized(self, out: Shape) -> Self:
        return replace(self, to=out)

    def lower(self, shape: Shape, dtype: DType, *, backward: bool = False) -> Resize:
        """Raises Refused for a call that has no meaning."""
        name_of(dtype)
        plan = self.convention.lower(shape, self.to, dtype, backward=backward)
        if plan.margins:
            cast(float(plan.convention.constant), dtype)
        return plan

    def ruling(self, shape: Shape, strides: Shape, dtype: DType, *, backward: bool) -> Ruling:
        try:
            self.lower(shape, dtype, backward=backward)
        except Refused as refusal:
            standing = Standing.UNDEFINED if refusal.rule == NOT_MODELLED else Standing.INVALID
            return Ruling(standing, refusal.rule)
        if isinstance(self.convention, Convention):
            return Ruling(Standing.VALID, "convention.shape.1")
        if rule := self.convention.forbidding_rule(shape, self.to):
            return Ruling(Standing.OPTIONAL, rule)
        library = self.convention.name.replace(".", "-").partition("-")[0]
        return Ruling(Standing.VALID, f"preset.{library}.1")
