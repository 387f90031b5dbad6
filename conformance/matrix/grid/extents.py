"""Blocks of grid_sample cases about sizes: vectors, long axes, launches and overflow."""

from collections.abc import Iterator
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import put
from opconform.conformance.matrix.grid.maker import Maker, Variant
from opconform.conformance.matrix.grid.points import PACKED
from opconform.spec.dtypes import FLOATS
from opconform.spec.grid.call import LONGEST_HALF_AXIS, MODES

LONGEST = axes.LAUNCH[-1]


def tails(m: Maker) -> Iterator[Case]:
    """Points, channels and batches either side of a vector or a block."""
    draw = m.draw
    packed: dict[str, Any] = {"layout": "channels-last", "out": "channels-last", "grid": "noise"}
    for length in draw.share(axes.TAILS[:-2], 6):
        variant = m.any_variant()
        offsets: dict[str, Any]
        offsets = {name: draw.pick(axes.OFFSETS) for name in ("layout", "grid_layout", "out")}
        row = (1, 2, length)[-variant.rank :]
        yield m.case(variant, (1, 2), points=row, grid="noise", **offsets)
        yield m.case(variant, (1, length), (2, 3, 2)[-variant.rank :], (*row[:-1], 2), **packed)
    for rank in m.ranks:
        lengths, few = (2,) * rank, (1, 1, 3)[-rank:]
        for count in axes.COUNTS if draw.is_main else axes.COUNTS[-1:]:
            # In a long sum over the channels, only terms of one sign stay above the bound.
            ones = {"grad_data": "constant", "data": "index"} if draw.is_main else {}
            yield m.case(m.any_variant(rank), (1, count), lengths, few, **packed)
            yield m.case(m.any_variant(rank), (1, count), lengths, few, grid="noise", **ones)
        yield m.case(m.any_variant(rank), (axes.COUNTS[-1], 1), lengths, (1,) * rank, grid="noise")
        for axis in draw.share(range(rank), 2):
            points = put((1,) * rank, axis, axes.COUNTS[-1])
            yield m.case(m.any_variant(rank), (1, 1), points=points, grid="noise")
        yield m.case(m.any_variant(rank), (1, 1), points=(1, 19, 35)[-rank:])


def long_axes(m: Maker) -> Iterator[Case]:
    """Coordinates and indices that a narrow type cannot hold, as far as PyTorch is safe."""
    draw = m.draw
    longest = LONGEST_HALF_AXIS.get(draw.cell.dtype, 70_001)
    for rank in m.ranks:
        for axis in range(rank):
            sizes = [192, min(longest, 3001)] if draw.is_main else [draw.pick((23, 192))]
            if draw.round % 4 == 0 and (draw.is_main or axis == rank - 1):
                sizes.append(longest)
            for n in sizes:
                lengths = put((1 if n > 3001 else 2,) * rank, axis, n)
                kind = draw.pick(("noise", "edges")) if n < longest else "edges"
                yield m.case(m.any_variant(rank), (1, 1), lengths, (2, 5, 9)[-rank:], grid=kind)


def wide_strides(m: Maker) -> Iterator[Case]:
    """Steps between rows, channels and images that 16 bits cannot hold."""
    draw = m.draw
    for rank in m.ranks if draw.round % 4 == 0 else ():
        lengths = (259, 257) if rank == 2 else (41, 43, 39)
        leading = draw.pick(((1, 2), (2, 1))) if draw.is_main else (1, 1)
        if m.is_half and rank == 2:
            leading, lengths = (1, 3), (128, 256)  # rule quirk.half-grid.2
        yield m.case(m.any_variant(rank), leading, lengths, (2, 5, 9)[-rank:], grid="edges")


def crowds(m: Maker) -> Iterator[Case]:
    """Many points that add to the gradient of one pixel."""
    for rank in m.ranks if m.draw.backward else ():
        details = {"grid": "noise", "grad_data": "constant", "layout": m.draw.pick(PACKED)}
        yield m.case(m.any_variant(rank), (1, 2), (2,) * rank, (1, 37, 41)[-rank:], **details)


def launch_limits(m: Maker) -> Iterator[Case]:
    """One axis at CUDA's grid limit; all the others tiny."""
    draw = m.draw
    if draw.round % 4:
        return
    for rank in m.ranks if draw.is_main else [draw.pick(m.ranks)]:
        one, small = (1,) * rank, (1, 1, 2)[-rank:]
        # Only the gradient of a large image shows the last point of nearest.
        is_large = draw.backward and draw.cell.mode == "nearest" and not m.is_half
        image = (1, 61, 67)[-rank:] if is_large else small
        shapes = [((LONGEST, 1), small, one), ((1, LONGEST), small, one)]
        shapes += [((1, 1), image, put(one, axis, LONGEST)) for axis in range(rank)]
        if not draw.is_main:
            # Each dtype meets a long batch, long channels and a long grid, in one mode each.
            turn = (FLOATS.index(draw.cell.dtype) + MODES.index(draw.cell.mode) + draw.round) % 3
            shapes = [shapes[turn] if turn < 2 else draw.pick(shapes[2:])]
        elif draw.backward and not draw.round:
            shapes = [*shapes[:2], draw.pick(shapes[2:])]
        for leading, lengths, points in shapes:
            yield m.case(Variant(rank, "zeros", False), leading, lengths, points, grid="noise")


BLOCKS = (tails, long_axes, wide_strides, crowds, launch_limits)
