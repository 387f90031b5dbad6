"""The grid_sample call, and which are refused."""

import math
from dataclasses import dataclass
from typing import Self

from opconform.spec.answers import Ruling, Standing
from opconform.spec.dtypes import FLOATS, Array, DType, Shape, name_of
from opconform.spec.operator import Operand
from opconform.spec.rules import Refused

MODES = ("bilinear", "nearest", "bicubic")
PADDING_MODES = ("zeros", "border", "reflection")
# Rule quirk.half-grid.2: the longest axis whose last index the dtype holds, and the furthest
# offset within a plane that 16 bits do.
LONGEST_HALF_AXIS = {"float16": 2048, "bfloat16": 256}
FURTHEST_HALF_OFFSET = 2**15 - 1


def reads_astray(shape: Shape, strides: Shape, dtype: str) -> bool:
    """Whether PyTorch may read outside such an input (rule quirk.half-grid.2)."""
    if dtype not in LONGEST_HALF_AXIS:
        return False
    pairs = zip(shape[2:], strides[2:], strict=True)
    furthest = max(sum((n - 1) * abs(stride) for n, stride in pairs), math.prod(shape[2:]) - 1)
    is_long = max(shape[2:], default=0) > LONGEST_HALF_AXIS[dtype]
    return is_long or (len(shape) == 4 and furthest > FURTHEST_HALF_OFFSET)


@dataclass(frozen=True)
class GridSample:
    grid: Operand
    mode: str = "bilinear"
    padding_mode: str = "zeros"
    align_corners: bool = False

    @classmethod
    def of(cls, grid: Array, mode: str, padding_mode: str, align_corners: bool) -> Self:
        """The call that has this array for its grid."""
        described = Operand(tuple(grid.shape), name_of(grid.dtype))
        return cls(described, mode, padding_mode, bool(align_corners))

    def nominal_shape(self, shape: Shape) -> Shape:
        grid = self.grid.shape
        if len(shape) not in (4, 5) or len(grid) != len(shape):
            raise Refused("grid.shape.1", f"{shape} and the grid {grid} need 4 or 5 axes each")
        if (grid[0], grid[-1]) != (shape[0], len(shape) - 2):
            raise Refused("grid.shape.1", f"the grid {grid} does not fit the input {shape}")
        return (*shape[:2], *grid[1:-1])

    def is_tricubic(self, shape: Shape) -> bool:
        return self.mode == "bicubic" and len(shape) == 5

    def out_shape(self, shape: Shape, dtype: DType, *, tricubic: bool = False) -> Shape:
        """Raises Refused for a call that has no meaning. `tricubic` is rule quirk.tricubic.1."""
        if self.mode not in MODES:
            raise Refused("grid.args.1", f"mode {self.mode!r} is not one of {', '.join(MODES)}")
        if self.padding_mode not in PADDING_MODES:
            known = ", ".join(PADDING_MODES)
            raise Refused("grid.args.1", f"padding {self.padding_mode!r} is not one of {known}")
        out_shape, name = self.nominal_shape(shape), name_of(dtype)
        if self.is_tricubic(shape) and not tricubic:
            raise Refused("grid.args.1", "bicubic has no 3-D form")
        if 0 in shape[2:]:
            raise Refused("grid.empty.1", f"the input {shape} has nothing to sample")
        if name not in FLOATS or self.grid.dtype not in ("", name):
            given = f"{name} and {self.grid.dtype or name}"
            raise Refused("grid.dtype.1", f"input and grid need one float dtype, not {given}")
        return out_shape

    def ruling(self, shape: Shape, strides: Shape, dtype: DType, *, backward: bool) -> Ruling:
        try:
            self.out_shape(shape, dtype)
        except Refused as refusal:
            if refusal.rule == "grid.dtype.1" and 0 in self.nominal_shape(shape):
                return Ruling(Standing.UNDEFINED, refusal.rule)
            return Ruling(Standing.INVALID, refusal.rule)
        if reads_astray(shape, strides, name_of(dtype)):
            return Ruling(Standing.UNDEFINED, "quirk.half-grid.2")
        return Ruling(Standing.VALID, "grid.backward.1" if backward else f"grid.{self.mode}.1")
