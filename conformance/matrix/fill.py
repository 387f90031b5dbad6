"""The cases of full, full_like and fill_. Each block of a cell is there for one kind of fault."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from opconform.conformance.cases.case import AFTERS, Case, Cell
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw, put
from opconform.conformance.matrix.values import ordinary, telling, values
from opconform.spec.dtypes import DTYPES, Scalar
from opconform.spec.fill.call import Fill


def _case(draw: Draw, shape: Sequence[int], value: Scalar | None = None, **details: Any) -> Case:
    if draw.cell.op == "full":
        details.pop("layout", None)
        details.pop("data", None)
    if draw.cell.op == "fill_":
        details.pop("out", None)
    return draw.case(shape, Fill(ordinary(draw.cell.dtype) if value is None else value), **details)


def geometry_axes(draw: Draw) -> dict[str, Sequence[Any]]:
    return {
        "layout": (*axes.LAYOUTS, "overlapping") if draw.cell.op != "full" else ("dense",),
        "out": axes.OUTS if draw.cell.op == "full" else ("dense", "stepped"),
        "rank": (1, 2, 3, 4, 5) if draw.cell.op != "full_like" or draw.is_main else (2, 4),
        # Zero takes the memset path, which ignores strides.
        "value": (ordinary(draw.cell.dtype), 0),
    }


def _geometry(draw: Draw) -> Iterator[Case]:
    """Every pair of values of the main axes."""
    for row in draw.rows(geometry_axes(draw), 3):
        yield _case(draw, draw.distinct(row.pop("rank"), 2, 6 + draw.round % 3), **row)


def _values(draw: Draw) -> Iterator[Case]:
    for value in values(draw.cell.dtype):
        yield _case(draw, draw.distinct(draw.between(1, 2), 2, 5), value)
        if draw.round:
            yield _case(draw, draw.pick(((), (1,), (1, 1), (0,))), value)
    if draw.cell.op != "full" and draw.is_float:
        # Old contents must not reach the result, as they do in x * 0 + value.
        yield _case(draw, (3, 7), data="bits")


def _odd_shapes(draw: Draw) -> Iterator[Case]:
    for shape in ((), (1,), (1, 1, 1), (0,), (2, 0, 3), (2, 1, 2, 3, 1, 2)):
        yield _case(draw, shape, layout=draw.pick(axes.PLAIN))
    yield _case(draw, (1,), 1e39)
    yield _case(draw, (0,), 1e39)
    if draw.cell.op == "full":
        yield _case(draw, (2, -1))


def _tails(draw: Draw) -> Iterator[Case]:
    """Lengths either side of a vector or a block, from every misalignment."""
    in_place = draw.cell.op == "fill_"
    for length in (*draw.share(axes.TAILS[:-1], 1 if in_place else 3), axes.TAILS[-1]):
        for offset in draw.share(axes.OFFSETS, 2) if in_place else [draw.pick(axes.OFFSETS)]:
            yield _case(draw, (length,), layout=offset, out=offset)
    for length, layout in itertools.product((17, 131), ("cropped", "stepped")):
        yield _case(draw, (3, length), layout=layout, out=layout)


def _launch_limits(draw: Draw) -> Iterator[Case]:
    """One axis, or a product of two, at CUDA's grid limit; all the others tiny."""
    if draw.round % 4:
        return
    for length in axes.LAUNCH if draw.is_main else axes.LAUNCH[-1:]:
        for rank in (1, 2, 3, 4) if draw.is_main else (2,):
            for position in range(rank):
                layout = draw.pick(("dense", "stepped"))
                shape = put((*[1] * (rank - 1), 2), position, length)
                yield _case(draw, shape, layout=layout, out=layout)
    if draw.is_main:
        yield from (_case(draw, (*product, 2)) for product in axes.LAUNCH_PRODUCTS)
        # A stride that 16 bits cannot hold.
        yield _case(draw, (2, axes.LAUNCH[-1]), layout="cropped", out="cropped")


def _repeats(draw: Draw) -> Iterator[Case]:
    """Shapes that were seen before: in the same case, and in every other cell and layout."""
    for after in AFTERS:
        yield _case(draw, draw.distinct(3, 7, 12), after=after)
    yield _case(draw, draw.distinct(3, 7, 12), -0.0, after="options")
    for layout in axes.PLAIN[::3]:
        yield _case(draw, (2, 3, 4, 5), layout=layout)


def _values_again(draw: Draw) -> Iterator[Case]:
    """The values that are most often altered, on an array that fills vectors."""
    layouts = ("dense", "stepped") if draw.cell.op == "fill_" else ("dense",)
    for value, layout in itertools.product(telling(draw.cell.dtype), draw.share(layouts, 2)):
        yield _case(draw, (2, 3, 2, 19), value, layout=layout)


def _misaligned(draw: Draw) -> Iterator[Case]:
    """Whole vectors from each misaligned start, which the first edition shares out by chance."""
    if draw.cell.op == "fill_":
        for length, offset in itertools.product((16, 64), axes.OFFSETS[1:]):
            yield _case(draw, (length,), layout=offset)


def _products(draw: Draw) -> Iterator[Case]:
    """More than 2^16 rows, or elements of a plane, in a view whose axes cannot merge."""
    if draw.is_common and draw.round % 4 == 0:
        rows, plane = ((257, 256, 1), "cropped"), ((1, 2, 257, 256), "spaced")
        more_rows = (3, 21851, 1), "stepped"
        for shape, layout in (rows, more_rows, plane) if draw.is_main else (rows, more_rows):
            yield _case(draw, shape, layout=layout, out=layout)


def _same_calls(draw: Draw) -> Iterator[Case]:
    for rank, layout in ((1, "dense"), (4, draw.pick(axes.PLAIN))):
        yield _case(draw, draw.distinct(rank, 3, 7), layout=layout, after="same")


def _pages(draw: Draw) -> Iterator[Case]:
    """A tail that is read, blended and written back whole leaves no other trace."""
    for shape, page, layout in (
        ((19,), "end", "dense"),
        ((2, 3, 45), "end", "dense"),
        ((3, 5), "end", "stepped"),
        ((1, 3, 3, 3), "end", "channels-last"),
        ((19,), "start", "dense"),
    ):
        yield _case(draw, shape, layout=layout, out=layout, page=page)


def cells() -> Iterator[Cell]:
    return (Cell(op, "", dtype) for op in ("full", "full_like", "fill_") for dtype in DTYPES)


def cases(draw: Draw) -> Iterator[Case]:
    for block in (_geometry, _values, _odd_shapes, _tails, _launch_limits, _repeats):
        yield from block(draw)


def _narrow_cases(draw: Draw) -> Iterator[Case]:
    # Pages come last, since each catch is a crash, and too many of those end a cell.
    for block in (_values_again, _misaligned, _products, _same_calls, _pages):
        yield from block(draw)


ADDED = {2: _narrow_cases}
LIMITS = (
    # One axis past 2^31; and with it a count past 2^32, which no 32-bit type holds.
    Case("fill_", "int8", (2, 2**31 + 5), Fill(18)),
    # Few enough elements for 32 bits, but not their offsets.
    Case("fill_", "int8", (2**30 + 3,), Fill(18), layout="stepped"),
    Case("full", "float32", (2**29 + 3,), Fill(-1.25)),
    Case("full", "int8", (axes.VAST_ROWS, axes.VAST_COLUMNS), Fill(18)),
    Case("full_like", "int8", (2**31 + 5,), Fill(18)),
    Case("fill_", "int8", (2**31 - 1,), Fill(18), layout="offset1", edition=2),
    axes.channels_last("fill_", (2, 3, 21851, axes.VAST_COLUMNS), Fill(18)),
    axes.channels_last("full_like", (1, 3, 21851, axes.VAST_COLUMNS), Fill(18)),
)
