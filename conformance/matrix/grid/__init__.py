"""The cases of grid_sample and its gradient."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from opconform.conformance.cases.case import EARLIER_CALLS, Case, Cell
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw, put
from opconform.conformance.matrix.grid import extents, points
from opconform.conformance.matrix.grid.maker import Maker, Variant
from opconform.spec.dtypes import FLOATS, Shape
from opconform.spec.grid.call import MODES, GridSample
from opconform.spec.operator import Operand


def _empty(m: Maker) -> Iterator[Case]:
    for rank in m.draw.share(m.ranks, 2):
        yield m.case(m.any_variant(rank), (0, 2))
        yield m.case(m.any_variant(rank), (2, 0))
        for axis in m.draw.share(range(rank), 3):
            yield m.case(m.any_variant(rank), points=put((2,) * rank, axis, 0))


def _repeats(m: Maker) -> Iterator[Case]:
    """Shapes that were seen before: in the same case, and with each other option."""
    for rank, after in itertools.product(m.ranks, EARLIER_CALLS):
        yield m.case(m.any_variant(rank), after=after)
    for variant in m.variants if m.draw.is_main else m.variants[:1]:
        yield m.case(variant, (2, 3), (3, 4, 5)[-variant.rank :], (2, 5, 3)[-variant.rank :])


def _broken(valid: Case) -> Iterator[Case]:
    call, shape = valid.call, valid.shape
    assert isinstance(call, GridSample)
    grid = call.grid.shape

    def with_grid(shape: Shape = shape, **changes: Any) -> Case:
        return replace(valid, shape=shape, call=replace(call, grid=replace(call.grid, **changes)))

    yield from (replace(valid, call=replace(call, padding_mode=p)) for p in ("reflect", "wrap"))
    grids = [put(grid, 0, 1), put(grid, 0, 3), (*grid[:-1], 5 - grid[-1]), (*grid[:-1], 1)]
    for other in (*grids, grid[1:], (grid[0], 1, *grid[1:])):
        yield replace(valid, call=replace(call, grid=Operand(other)))
    yield replace(valid, shape=shape[:3], call=replace(call, grid=Operand((2, 3, 1))))
    yield with_grid(shape[1:])
    yield from (with_grid(put(shape, axis, 0)) for axis in range(2, len(shape)))
    yield with_grid(dtype="float32" if valid.dtype != "float32" else "float64")


def _refusals(m: Maker) -> Iterator[Case]:
    """One broken rule each, after the valid call that they were made from."""
    if m.draw.backward or m.draw.round > 1:
        return
    for rank in m.draw.share(m.ranks, 2):
        valid = m.case(m.any_variant(rank))
        yield valid
        yield from m.draw.share(list(_broken(valid)), 4)
    if 3 not in m.ranks:
        yield m.case(m.any_variant(3))


def _pages(m: Maker) -> Iterator[Case]:
    """Points on and past the first and last pixels, beside memory that cannot be read."""
    for variant, (page, layout) in m.draw.share(
        list(itertools.product(m.variants, axes.AT_PAGES)), 6
    ):
        lengths, row = (2, 2, 3)[-variant.rank :], (1, 7, 13)[-variant.rank :]
        yield m.case(variant, (1, 3), lengths, row, grid="edges", page=page, layout=layout)


# A catch at a page is a crash, so those cases come last.
_BLOCKS = (*points.BLOCKS, *extents.BLOCKS, _empty, _repeats, _refusals, _pages)


def cells() -> Iterator[Cell]:
    yield from (Cell("grid_sample", mode, dtype) for mode in MODES for dtype in FLOATS)
    yield Cell("grid_sample", "nearest", "int32")
    yield Cell("grid_sample", "unknown", "float32")
    yield from (Cell("grid_sample_backward", mode, dtype) for mode in MODES for dtype in FLOATS)


def cases(draw: Draw) -> Iterator[Case]:
    maker = Maker(draw)
    if draw.cell.mode not in MODES or not draw.is_float:
        yield from (maker.case(Variant(rank, "zeros", False)) for rank in (2, 3))
        return
    if not draw.is_main and draw.round in (2, 3):
        return  # a later round gives each dtype all that float32 has, so two of them are enough
    for block in _BLOCKS:
        yield from block(maker)


# A plane of over 2^24 elements, whose offsets a float32 cannot hold.
LIMITS = tuple(
    Case("grid_sample", "float32", (1, 1, 4099, 4101), GridSample(grid, mode, "border"))
    for grid in [Operand((1, 64, 64, 2), data="edges")]
    for mode in MODES
)
