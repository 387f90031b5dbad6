"""Making the cases of one grid_sample cell, with whatever is not asked for drawn."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix.axes import Draw
from opconform.spec.dtypes import HALVES, Shape
from opconform.spec.grid.call import PADDING_MODES, GridSample
from opconform.spec.operator import Operand


class Variant(NamedTuple):
    """What a library usually has a code path for, besides the mode. `rank` is 2 or 3."""

    rank: int
    padding: str
    corners: bool


@dataclass(frozen=True)
class Maker:
    draw: Draw

    @property
    def ranks(self) -> tuple[int, ...]:
        return (2,) if self.draw.cell.mode == "bicubic" else (2, 3)

    @property
    def is_half(self) -> bool:
        return self.draw.cell.dtype in HALVES

    @property
    def variants(self) -> list[Variant]:
        mixes = itertools.product(self.ranks, PADDING_MODES, (False, True))
        return list(itertools.starmap(Variant, mixes))

    def any_variant(self, rank: int | None = None) -> Variant:
        draw = self.draw
        return Variant(
            rank or draw.pick(self.ranks), draw.pick(PADDING_MODES), draw.rng.random() < 0.5
        )

    def lengths(self, rank: int) -> Shape:
        """Short in half precision, where PyTorch's own coordinates soon lose their digits."""
        return self.draw.distinct(
            rank, 3, 5 if self.is_half else 10 - rank + 3 * (self.draw.round % 3)
        )

    def case(
        self,
        variant: Variant,
        leading: Shape = (2, 2),
        lengths: Shape | None = None,
        points: Shape | None = None,
        **details: Any,
    ) -> Case:
        """`layout` and `data` are those of x, and of grad_output unless `grad_...` says others."""
        draw, rank = self.draw, variant.rank
        lengths = self.lengths(rank) if lengths is None else lengths
        points = (
            draw.distinct(rank, 6 - 2 * (rank - 1), 6 - (rank - 2) * 2)
            if points is None
            else points
        )
        grid_shape = (leading[0], *points, rank)
        grid = Operand(
            grid_shape, "", details.pop("grid_layout", "dense"), details.pop("grid", "around")
        )
        grad_layout = details.pop("grad_layout", details.get("layout", "dense"))
        grad_data = details.pop("grad_data", "noise")
        if draw.backward:
            of_x = {"x_layout": details.get("layout", "dense"), "x_data": details.get("data")}
            details |= {**of_x, "layout": grad_layout, "data": grad_data}
            details.pop("out", None)
        call = GridSample(grid, draw.cell.mode, variant.padding, variant.corners)
        return draw.case((*leading, *lengths), call, **details)
