"""Blocks of grid_sample cases about coordinates, borders, ties and strides."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import put
from opconform.conformance.matrix.grid.maker import Maker, Variant
from opconform.spec.grid.call import PADDING_MODES

PACKED = axes.PLAIN[:2]
GRID_LAYOUTS = (*axes.LAYOUTS, "planar")
LEADING = ((1, 1), (2, 3), (1, 4), (3, 2), (2, 1))
# Lengths at which a grid of eighths has both ties and whole coordinates, by align_corners.
EXACT = {False: (4, 2, 6, 8), True: (5, 3, 7, 9)}


def geometry_axes(m: Maker) -> dict[str, Sequence[Any]]:
    return {
        "grid": ("noise", "around", "edges", "far", "eighths", "beside", "flow"),
        "layout": (*PACKED, "strided"),
        "grid_layout": ("dense", "planar", "broadcast", "strided"),
        "grad_layout": (*PACKED, "strided"),
        "rank": m.ranks,
        "padding": PADDING_MODES,
        "corners": (False, True),
        "leading": LEADING,
        "data": ("noise", "wide"),
        "out": axes.OUTS,
    }


def geometry(m: Maker) -> Iterator[Case]:
    """Every pair of values of the main axes."""
    for row in m.draw.rows(geometry_axes(m), 5):
        variant = Variant(row.pop("rank"), row.pop("padding"), row.pop("corners"))
        for name in [name for name, value in row.items() if value == "strided"]:
            row[name] = m.draw.pick(axes.LAYOUTS[2:])
        yield m.case(variant, **row)


def layouts(m: Maker) -> Iterator[Case]:
    """Every layout of each operand at each rank: alone in float32, and otherwise all at once."""
    draw = m.draw
    for rank, (turn, layout) in itertools.product(m.ranks, enumerate(GRID_LAYOUTS)):
        mixes: list[dict[str, Any]]
        mixes = [{"layout": layout, "grad_layout": "dense"}, {"grid_layout": layout}]
        if draw.backward:
            mixes.append({"grad_layout": layout})
        if not (draw.is_main or draw.round):
            others = {"grid_layout": GRID_LAYOUTS[turn - 1], "grad_layout": GRID_LAYOUTS[turn - 2]}
            mixes = [{"layout": layout, **others}]
        for mix in mixes:
            yield m.case(m.any_variant(rank), (2, 3), out=draw.pick(axes.OUTS), **mix)


def places(m: Maker) -> Iterator[Case]:
    """Each padding and corners, with points inside, at the edges, outside and undefined."""
    draw = m.draw
    rarer = ["far", "huge", "beside"] if draw.backward else ["far", "huge", "beside", "wild"]
    for variant in m.variants:
        yield m.case(variant, grid="around")
        yield m.case(variant, grid="edges", layout="channels-last")
        if draw.round:
            yield m.case(variant, grid="edges")
            yield m.case(variant, grid="around", layout="channels-last")
        # A variant that lacks one of these has it with the other corners.
        for kind in rarer if draw.is_main or draw.round else rarer[variant.corners :: 2]:
            # Few channels and many points, as only some of the points are special.
            yield m.case(variant, (1, 1), points=(1, 5, 13)[-variant.rank :], grid=kind)


def exact_points(m: Maker) -> Iterator[Case]:
    """Ties and kinks that no rounding can move, at odd and even pixels, on every axis."""
    draw = m.draw
    for variant in m.variants:
        rank, usual = variant.rank, EXACT[variant.corners][: 3 if m.is_half else 4]
        mixes = [((usual[0],) * rank, "eighths")]
        if draw.is_main or draw.round or draw.cell.mode != "bicubic":
            mixes.append((tuple(draw.rng.sample(usual, rank)), "quarters"))
        if draw.is_main or draw.round:
            mixes.append((tuple(draw.rng.sample(EXACT[not variant.corners], rank)), "eighths"))
        for lengths, kind in mixes:
            points = (1, 9, 11)[-rank:]
            yield m.case(variant, (1, 2), lengths, points, grid=kind, layout=draw.pick(PACKED))


def short_axes(m: Maker) -> Iterator[Case]:
    """Lengths 1 and 2, where a reflection has a period of 0 or 2 and a cubic passes both ends."""
    draw = m.draw
    for variant in m.variants:
        rank = variant.rank
        if not (draw.is_main or draw.round or variant.padding == "reflection" or variant.corners):
            continue
        for axis in draw.share(range(rank), 3):
            lengths = put(put(m.lengths(rank), (axis + 1) % rank, 2), axis, 1)
            yield m.case(variant, (1, 2), lengths, grid=draw.pick(("around", "far")))
    for rank in m.ranks:
        yield m.case(m.any_variant(rank), (2, 2), (1,) * rank)
        for axis in draw.share(range(rank), 3):
            yield m.case(m.any_variant(rank), points=put((3, 4, 5)[:rank], axis, 1))
        yield m.case(m.any_variant(rank), (3, 2), points=(1,) * rank, grid="noise")


def shortcuts(m: Maker) -> Iterator[Case]:
    """A grid of the input's own size, as in a warp; a square input; grey, RGB and RGBA."""
    draw = m.draw
    for variant, kind in draw.share(list(itertools.product(m.variants, ("identity", "flow"))), 6):
        lengths = m.lengths(variant.rank)
        yield m.case(variant, (2, 2), lengths, lengths, grid=kind)
    every = list(itertools.product(m.variants[:6], (1, 3, 4, 16), PACKED))
    for variant, channels, layout in draw.share(every, 12)[:: 3 if draw.backward else 1]:
        yield m.case(variant, (1, channels), (4, 4), (2, 16), layout=layout)


def values(m: Maker) -> Iterator[Case]:
    """Each kind of data. NaN at an edge shows a tap that is read outside, and then zeroed."""
    draw = m.draw
    kinds = ["constant", "contrast", "large", "tiny", "close", "ties"]
    if draw.cell.mode == "nearest" and not draw.backward:
        kinds += ["bits", "zeros"]
    for kind in kinds:
        for rank in draw.share(m.ranks, 2):
            yield m.case(m.any_variant(rank), (1, 2), data=kind, layout=draw.pick(PACKED))
            if draw.backward:
                yield m.case(m.any_variant(rank), (1, 2), grad_data=kind)
    for rank, padding in itertools.product(m.ranks, PADDING_MODES):
        variant = m.any_variant(rank)._replace(padding=padding)
        yield m.case(variant, (1, 2), data="nonfinite", layout=draw.pick(PACKED))
        if draw.backward:
            yield m.case(variant, (1, 2), grad_data="nonfinite")
        if padding == "zeros":
            yield m.case(variant, (1, 4), data="nans", grid="far")
            yield m.case(variant, (1, 2), grad_data="nans", data="constant", grid="far")


BLOCKS = (layouts, geometry, places, exact_points, short_axes, shortcuts, values)
