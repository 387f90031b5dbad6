"""The cases of pad and its backward. Each block of a cell is there for one kind of fault."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from opconform.conformance.cases.case import AFTERS, Case, Cell
from opconform.conformance.matrix import axes, pad_narrow
from opconform.conformance.matrix.axes import Draw, put
from opconform.conformance.matrix.pad_forms import (
    FORMS,
    MORE_FORMS,
    Pair,
    pad_case,
    small_shape,
    uneven,
)
from opconform.conformance.matrix.values import ordinary, values
from opconform.spec.dtypes import DTYPES, FLOATS
from opconform.spec.pad.call import MODES, Pad

# One side's amount for a length n: each limit of a mode, and either side of it.
AMOUNTS: dict[str, Callable[[int], int]] = {
    "0": lambda n: 0,
    "1": lambda n: 1,
    "n-1": lambda n: n - 1,
    "n": lambda n: n,
    "n+1": lambda n: n + 1,
    "2n+1": lambda n: 2 * n + 1,
    "-1": lambda n: -1,
    "-(n-1)": lambda n: 1 - n,
    "-n": lambda n: -n,
    "-(n+1)": lambda n: -n - 1,
}
# Amounts that PyTorch accepts together on a length of 5 or more.
SIDES = ("zero", "one", "some", "most", "crop")
# The axes beside the one that has those sides.
OTHERS = ("zero", "uneven", "crop")

# (mode, shape, amounts): U-Net, Stable Diffusion twice, Whisper, HiFi-GAN
MODELS = (
    ("constant", (1, 4, 28, 28), (0, 1, 1, 2)),
    ("constant", (1, 4, 32, 32), (0, 1, 0, 1)),
    ("circular", (1, 4, 32, 32), (1, 1, 1, 1)),
    ("reflect", (1, 1, 16000), (200, 200)),
    ("reflect", (1, 1, 8192), (384, 384)),
)


def _sides(draw: Draw, n: int, before: str, after: str) -> Pair:
    crops = [-draw.between(1, 2) if side == "crop" else 0 for side in (before, after)]
    most = {"reflect": n - 1, "circular": n + sum(crops)}.get(draw.cell.mode, n + 2)
    amounts = {"zero": 0, "one": 1, "some": draw.between(2, most - 1), "most": most}
    return amounts.get(before, crops[0]), amounts.get(after, crops[1])


def geometry_axes(draw: Draw) -> dict[str, Sequence[Any]]:
    special = "bits" if draw.is_float and not draw.backward else "contrast"
    return {
        "layout": axes.LAYOUTS,
        "form": FORMS,
        "before": SIDES,
        "after": SIDES,
        "others": OTHERS,
        "which": (0, 1, 2),
        "data": ("noise", special),
        "out": axes.OUTS,
    }


def _geometry(draw: Draw) -> Iterator[Case]:
    """Every pair of values of the main axes."""
    for row in draw.rows(geometry_axes(draw), 4):
        rank, padded = row.pop("form")
        which, n = row.pop("which") % padded, draw.between(5, 9)
        shape = put(small_shape(draw, rank, padded), rank - padded + which, n)
        others = {
            "zero": [(0, 0)] * padded,
            "uneven": uneven(draw, shape[-padded:]),
            "crop": [draw.pick(((-1, 1), (2, -1), (-1, -1))) for _ in range(padded)],
        }[row.pop("others")]
        pair = _sides(draw, n, row.pop("before"), row.pop("after"))
        yield pad_case(draw, shape, put(others, which, pair), **row)


def _more_ranks(draw: Draw) -> Iterator[Case]:
    """Ranks at which PyTorch has only constant."""
    for rank, padded in draw.share(MORE_FORMS, 1 if draw.cell.mode == "constant" else 3):
        for layout in draw.share(("dense", draw.pick(axes.LAYOUTS[1:])), 2):
            shape = small_shape(draw, rank, padded)
            yield pad_case(draw, shape, uneven(draw, shape[-padded:]), layout=layout)


def _amounts(draw: Draw) -> Iterator[Case]:
    """Each limit on each side: all their pairs in float32, on each axis."""
    if draw.is_main:
        sides = list(itertools.product(AMOUNTS, repeat=2)) * 2
    else:
        sides = [pair for name in AMOUNTS for pair in draw.share([(name, "1"), ("0", name)], 2)]
    for before, after in sides:
        (rank, padded), n = draw.pick(FORMS), draw.between(3, 5)
        which = draw.between(0, padded - 1)
        shape = put(small_shape(draw, rank, padded), rank - padded + which, n)
        pair = AMOUNTS[before](n), AMOUNTS[after](n)
        yield pad_case(draw, shape, put(uneven(draw, shape[-padded:]), which, pair))


def _short_axes(draw: Draw) -> Iterator[Case]:
    """Lengths 1 and 2, where a reflection has a period of 0 or 2."""
    for (rank, padded), n in itertools.product(FORMS[1::2], (1, 2)):
        for which in draw.share(range(padded), 3):
            shape = put(small_shape(draw, rank, padded), rank - padded + which, n)
            most = n - (draw.cell.mode == "reflect")
            pair = draw.pick(((most, most), (0, most), (most, 0)))
            yield pad_case(draw, shape, put(uneven(draw, shape[-padded:]), which, pair))
    yield pad_case(draw, (1, 1, 1), [(2, 3)])


def _shortcuts(draw: Draw) -> Iterator[Case]:
    """The same amounts on every axis, as around a convolution, where fast paths live."""
    amounts = ((1, 1), (2, 2), (3, 3), (0, 1), (1, 0))
    every = list(itertools.product(FORMS, amounts, axes.PLAIN[:2], (False, True)))
    usual = [row for row in every if row[:2] == ((4, 2), (1, 1))]
    rarer = [row for row in every if row not in usual and (row[0] in FORMS[1::2] or not row[3])]
    for (rank, padded), pair, layout, fits in (*usual, *draw.share(rarer, 30)):
        # Some fast paths want whole vectors, of channels or along a row.
        lengths = (4, 4, 16)[-padded:] if fits else draw.distinct(padded, 4, 7)
        leading = ((1, 16) if fits else (2, 3))[padded - rank :]
        yield pad_case(draw, (*leading, *lengths), [pair] * padded, layout=layout)


def _large(draw: Draw) -> Iterator[Case]:
    """Enough work for threads, which PyTorch starts at 32,768 elements."""
    for layout in draw.share(axes.PLAIN[:2], 2) if draw.round % 4 == 0 else ():
        yield pad_case(draw, (2, 3, 71, 79), [(2, 3), (4, 1)], layout=layout)


def _nothing_to_do(draw: Draw) -> Iterator[Case]:
    """Calls that could return a view of the input; empty lists and empty axes."""
    for rank, padded in draw.share(FORMS, 3):
        shape = small_shape(draw, rank, padded)
        yield pad_case(draw, shape, [(0, 0)] * padded, layout=draw.pick(axes.PLAIN[:2]))
        yield pad_case(draw, shape, [draw.pick(((-1, 0), (0, -1)))] * padded)
    yield pad_case(draw, (2, 3, 4), [(0, 0)])
    yield pad_case(draw, (2, 3, 4), [])
    yield pad_case(draw, (), [])
    for shape in ((0, 2, 3), (2, 0, 3), (2, 2, 0), (0, 3)):
        yield pad_case(draw, shape, [(1, 2)])
    yield pad_case(draw, (2, 3, 4), [(1, 0), (-1, -3)])


def _values(draw: Draw) -> Iterator[Case]:
    if draw.backward:
        for (rank, padded), data in itertools.product(FORMS[::2], ("nonfinite", "large", "tiny")):
            shape = small_shape(draw, rank, padded)
            yield pad_case(draw, shape, uneven(draw, shape[-padded:]), data=data)
        yield pad_case(draw, (1, 1, 2), [(3000, 0)], data="constant")
    elif draw.cell.mode == "constant":
        for value in values(draw.cell.dtype):
            rank, padded = draw.pick(FORMS[:4])
            shape = small_shape(draw, rank, padded)
            yield pad_case(draw, shape, uneven(draw, shape[-padded:]), value=value)
        if draw.round:
            yield pad_case(draw, (2, 3), [(0, -1)], value=1e39)
    else:
        yield pad_case(draw, (2, 3), [(1, 2)], value=draw.pick((0, 0.0)))


def _tails(draw: Draw) -> Iterator[Case]:
    """Widths, channels and amounts either side of a vector or a block."""
    for length in (*draw.share(axes.TAILS[:-1], 3), axes.TAILS[-1]):
        layout, out = draw.pick(axes.OFFSETS), draw.pick(axes.OFFSETS)
        pair = uneven(draw, [min(length, 3)])[0]
        n = draw.pick((length, max(length - sum(pair), 3)))
        yield pad_case(draw, (1, 2, n), [pair], layout=layout, out=out)
    for length in (*draw.share(axes.TAILS[:-1], 6), 19):
        last = {"layout": "channels-last", "out": "channels-last"}
        yield pad_case(draw, (1, length, 2, 3), [(1, 0), (1, 2)], **last)
    for shape in ((1, 131, 2, 3), (35, 2, 2, 3), (1, 1, 131, 35)):
        yield pad_case(draw, shape, uneven(draw, shape[2:]))
    yield pad_case(draw, (1, 2, 300), [(257, 130)])


def _launch_limits(draw: Draw) -> Iterator[Case]:
    """One axis, or a product of two, at CUDA's grid limit; all the others tiny."""
    if draw.round % 4:
        return
    for rank, padded in FORMS if draw.is_main else [(4, 2) if not draw.round else draw.pick(FORMS)]:
        tiny, pairs = (*[1] * (rank - 1), 2), [*[(0, 0)] * (padded - 1), (0, 1)]
        for position in range(rank):
            for length in axes.LAUNCH if draw.is_main and rank == 2 else axes.LAUNCH[-1:]:
                if position < rank - padded:
                    yield pad_case(draw, put(tiny, position, length), pairs)
                else:
                    amounts = put([(0, 0)] * padded, position - rank + padded, (1, 2))
                    yield pad_case(draw, put([1] * rank, position, length), amounts)
    if draw.is_main:
        for product in axes.LAUNCH_PRODUCTS:
            yield pad_case(draw, (*product, 2), [(1, 0)])
        yield pad_case(draw, (1, 257, 255, 1), [(1, 0), (0, 0)])


def _wide_strides(draw: Draw) -> Iterator[Case]:
    """A step from one row, channel or image to the next that 16 bits cannot hold."""
    if draw.round % 4 == 0 and (draw.is_main or draw.round):
        longest = axes.LAUNCH[-1]
        yield pad_case(draw, (1, 2, longest), [(1, 2)])
        for shape in ((1, 1, 2, longest), (1, 2, 259, 255), (2, 1, 259, 255)):
            yield pad_case(draw, shape, [(0, 0), (2, 1)])


def _repeats(draw: Draw) -> Iterator[Case]:
    """Shapes that were seen before: in the same case, and in every other cell and layout."""
    constant = draw.cell.mode == "constant" and not draw.backward
    for (rank, padded), after in itertools.product(draw.share(FORMS[1::2], 3), AFTERS):
        shape = small_shape(draw, rank, padded)
        pairs = uneven(draw, shape[-padded:])
        yield pad_case(draw, shape, pairs, after=after, value=None)
        if constant and after == "options":
            yield pad_case(draw, shape, pairs, after=after, value=ordinary(draw.cell.dtype))
    for layout in axes.PLAIN[:3]:
        yield pad_case(draw, (2, 3, 4, 5), [(1, 2), (3, 1)], layout=layout)


def _models(draw: Draw) -> Iterator[Case]:
    for mode, shape, amounts in MODELS:
        if mode == draw.cell.mode and draw.cell.dtype in FLOATS and not draw.round:
            yield draw.case(shape, Pad(amounts, mode))


def _refusals(draw: Draw) -> Iterator[Case]:
    """One broken rule each, after the valid call that they were made from."""
    valid = pad_case(draw, small_shape(draw, 3, 1), [(1, 2)])
    yield valid
    assert isinstance(valid.call, Pad)
    changes: list[dict[str, Any]] = [{"pad": (1, 2, 1)}, {"pad": (1,)}, {"pad": (1, 0) * 4}]
    changes.append({"pad": (1.5, 1)})
    if draw.cell.mode != "constant":
        changes.append({"value": 1.0})
    for change in draw.share(changes, 2):
        yield replace(valid, call=replace(valid.call, **change))


_BLOCKS = (
    _geometry,
    _more_ranks,
    _amounts,
    _short_axes,
    _shortcuts,
    _large,
    _nothing_to_do,
    _values,
    _tails,
    _launch_limits,
    _wide_strides,
    _repeats,
    _models,
    _refusals,
)


def cells() -> Iterator[Cell]:
    yield from (Cell("pad", mode, dtype) for mode in MODES for dtype in DTYPES)
    yield Cell("pad", "unknown", "float32")
    for mode, dtype in itertools.product(MODES, (*FLOATS, "complex64")):
        yield Cell("pad_backward", mode, dtype)


def cases(draw: Draw) -> Iterator[Case]:
    if draw.cell.mode not in MODES:
        yield pad_case(draw, (1, 2, 3), [(1, 1)])
        return
    for block in _BLOCKS:
        yield from block(draw)


ADDED = {2: pad_narrow.cases}

_AMOUNTS = (1, 2, 2, 1)
LIMITS = (
    Case("pad", "uint8", (1, axes.VAST_ROWS, axes.VAST_COLUMNS), Pad(_AMOUNTS, "constant", 18)),
    Case("pad", "uint8", (1, axes.VAST_ROWS, axes.VAST_COLUMNS), Pad(_AMOUNTS, "reflect")),
    Case("pad", "uint8", (axes.VAST_ROWS, 1, axes.VAST_COLUMNS), Pad(_AMOUNTS[:2], "replicate")),
    Case("pad", "uint8", (1, axes.VAST_ROWS, axes.VAST_COLUMNS), Pad(_AMOUNTS[:2], "circular")),
    Case("pad", "float32", (1, 16387, axes.VAST_COLUMNS), Pad(_AMOUNTS, "constant", -1.25)),
    # Just short of 2^31, where a kernel that has 32-bit indices too still uses them.
    Case("pad", "uint8", (1, 65523, 32769), Pad(_AMOUNTS, "reflect"), edition=2),
    axes.channels_last("pad", (1, 3, 21851, axes.VAST_COLUMNS), Pad(_AMOUNTS, "reflect")),
    axes.channels_last("pad", (5, 67, 2531, 2539), Pad(_AMOUNTS, "constant", 18)),
)
