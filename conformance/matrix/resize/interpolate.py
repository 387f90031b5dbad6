"""The cases of interpolate and its backward. Each block is there for one kind of fault."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from opconform.conformance.cases.case import AFTERS, Case, Cell
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw, put
from opconform.conformance.matrix.resize.interpolate_lists import LONG, MODELS, SCALES, refusals
from opconform.conformance.matrix.resize.ties import tie_pairs
from opconform.conformance.matrix.resize.variant import RATIOS, Variant, variants
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES, FLOATS
from opconform.spec.resize.interpolate import MODES, Interpolate

# (input, output) in the ratios that get fast paths, the commonest three first.
WHOLE = ((1, 1), (1, 2), (2, 1), (1, 3), (3, 1), (1, 4), (4, 1))
# The axes beside the one that has the ratio.
OTHERS = ("grow", "shrink", "same")
# How the output length is asked for. "scale" has a product n * s that is not whole.
SPELLINGS = ("size", "scale", "whole-scale", "recompute")
# Batch and channels. PyTorch changes kernel at 3 and at 4 channels.
LEADING = ((1, 1), (2, 3), (1, 4), (3, 2), (2, 1), (1, 5))


def geometry_axes(draw: Draw, antialias: bool) -> dict[str, Sequence[Any]]:
    variant = Variant(draw, antialias)
    return {
        "layout": axes.LAYOUTS,
        "ratio": tuple(RATIOS),
        "place": variant.places,
        "others": OTHERS,
        "spelling": SPELLINGS,
        "corners": variant.corners,
        "leading": LEADING,
        "data": ("noise", "wide" if draw.is_float else "contrast"),
        "out": axes.OUTS,
    }


def _geometry(v: Variant) -> Iterator[Case]:
    """Every pair of values of the main axes."""
    for row in v.draw.rows(geometry_axes(v.draw, v.antialias), 8 if v.draw.backward else 4):
        count, axis = row.pop("place")
        pair = RATIOS[row.pop("ratio")](v.draw, v.room(count))
        pairs = put(v.pairs(count, row.pop("others"), 8 - count), axis, pair)
        yield v.case(pairs=pairs, **row)


def _layouts(v: Variant) -> Iterator[Case]:
    """Every layout at every rank, with no axis of length 1 to hide a stride."""
    for count, layout in itertools.product(v.counts, axes.LAYOUTS):
        leading = (2, v.draw.pick((3, 5)))
        out, corners = v.draw.pick(axes.OUTS), v.draw.pick(v.corners)
        yield v.case(leading, v.pairs(count, room=5), corners, layout=layout, out=out)


def _unit_axes(v: Variant) -> Iterator[Case]:
    """Input 1 and output 1 on each axis and on all at once."""
    for corners in v.corners:
        for place, ratio in itertools.product(v.places, ("from-one", "to-one")):
            pairs = v.around(place, RATIOS[ratio](v.draw, 6))
            yield v.case(v.draw.pick(LEADING), pairs, corners, layout=v.draw.pick(axes.PLAIN))
        for count, pair in itertools.product(v.counts, ((1, 1), (1, 3), (4, 1))):
            yield v.case(v.draw.pick(LEADING), [pair] * count, corners)


def _shortcuts(v: Variant) -> Iterator[Case]:
    """The same whole ratio on every axis, where fast paths and aliasing live.

    A fast path is taken only if all its conditions hold at once, so these are crossed in full.
    """
    options = v.counts, v.corners, axes.PLAIN[:2], ("size", "whole-scale")
    usual = list(itertools.product(WHOLE[:3], [False], *options))
    rarer = [*itertools.product(WHOLE[3:], [False], *options)]
    rarer += itertools.product(WHOLE[:3], [True], *options)
    for (n, m), fits, count, corners, layout, spelling in (*usual, *v.draw.share(rarer, 12)):
        # Some fast paths want whole vectors, of channels or along a row.
        leading = (1, 16 if layout != "dense" else 2) if fits else (2, 3)
        units = (1, 2, 16)[-count:] if fits else v.draw.distinct(count, 2, 6 - max(n, m, count))
        pairs = [(unit * n, unit * m) for unit in units]
        yield v.case(leading, pairs, corners, spelling, layout=layout)


def _images(v: Variant) -> Iterator[Case]:
    """Grey, RGB and RGBA, doubled and halved; an eightfold stride; and enough work for threads."""
    draw, layouts = v.draw, axes.PLAIN[:2]
    if 2 in v.counts:
        every = list(itertools.product(WHOLE[1:3], (1, 3, 4), v.corners, layouts))
        for (n, m), channels, corners, layout in draw.share(every, 6 if draw.is_float else 1):
            yield v.case((1, channels), [(2 * n, 2 * m), (19 * n, 19 * m)], corners, layout=layout)
        for corners in draw.share(v.corners, 2):
            yield v.case((1, 2), [(2, 16), (3, 24)], corners)
    if draw.round % 4 == 0:
        # PyTorch starts threads at 32,768 elements.
        count = v.counts[len(v.counts) // 2]
        pairs = ([(251, 5471)], [(43, 71), (59, 79)], [(5, 7), (17, 27), (23, 29)])[count - 1]
        # Each pair of direction, layout and corners occurs.
        for grows, packed in draw.share(list(itertools.product((True, False), repeat=2)), 4):
            turned = [(n, m) if grows else (m, n) for n, m in pairs]
            corners = v.corners[-1 if grows == packed else 0]
            yield v.case((2, 3), turned, corners, layout=layouts[packed])


def _equal_axes(v: Variant) -> Iterator[Case]:
    """A square input, output or both, where one axis may be given the other's table."""
    for count, corners in itertools.product(set(v.counts) - {1}, v.corners):
        for sizes, outs in (((5, 5, 5), (4, 7, 3)), ((4, 7, 3), (5, 5, 5)), ((3,) * 3, (5,) * 3)):
            yield v.case((1, 2), list(zip(sizes, outs, strict=True))[-count:], corners)


def _empty(v: Variant) -> Iterator[Case]:
    for count in v.counts:
        yield v.case((0, 2), v.pairs(count))
        if v.mode == "area" and v.draw.round:
            yield v.case((1, 2), put(v.pairs(count), 0, (3, 0)))
            yield v.case((1, 0), v.pairs(count))


def _values(v: Variant) -> Iterator[Case]:
    """Each kind of data, growing and shrinking. The axis is long enough to show a NaN spread."""
    kinds = ["constant", "index", "contrast"]
    if v.draw.is_float:
        kinds += ["large", "tiny", "nonfinite", "nonfinite"]
        if v.copies:
            kinds.append("bits")
    for kind, ratio, turn in itertools.product(
        kinds, ("grow", "shrink"), v.draw.share(v.counts, 3)
    ):
        count = turn if v.draw.is_main or v.draw.round else v.draw.pick(v.counts)
        short, long = v.draw.between(9, 14), v.draw.between(15, 31)
        pair = (short, long) if ratio == "grow" else (long, short)
        pairs = v.around((count, v.draw.between(0, count - 1)), pair)
        layout, corners = v.draw.pick(axes.PLAIN), v.draw.pick(v.corners)
        yield v.case((2, 2), pairs, corners, data=kind, layout=layout)


def _small_pairs(v: Variant) -> Iterator[Case]:
    """Every pair of short lengths, for a fault that no ratio describes."""
    if v.draw.is_main:
        for n, m in itertools.product(range(1, 8 if v.draw.backward else 16), repeat=2):
            yield v.case((1, 2), v.around(v.draw.pick(v.places), (n, m)))


def _ties(v: Variant) -> Iterator[Case]:
    """Pairs at which the rounding of the coordinate picks the source."""
    if v.mode.startswith("nearest"):
        every = list(itertools.product(v.places, tie_pairs(v.mode)))
        for place, ties in v.draw.share(every, 3 if v.draw.backward else 1):
            pairs = v.around(place, v.draw.pick(ties))
            leading, layout = v.draw.pick(((1, 1), (1, 4))), v.draw.pick(axes.PLAIN[:2])
            yield v.case(leading, pairs, layout=layout)


def _scales(v: Variant) -> Iterator[Case]:
    """Scale factors at which the spelling, a shortcut or the rounding of the length matters."""
    spellings = [(each, None) for each in SCALES] + [
        (each, True) for each in v.draw.share(SCALES, 4)
    ]
    for (n, scale), recompute in spellings:
        if n > 1000 and not (v.draw.is_main and not recompute):
            continue
        count, axis = v.draw.pick(v.places)
        if n < 8 and not recompute:
            lengths, scales = (n,) * count, (scale,) * count
        else:
            lengths, scales = put([2] * count, axis, n), put([1.5] * count, axis, scale)
        corners = v.draw.pick(v.corners) if recompute or v.draw.round else None
        call = v.call(corners, scale_factor=scales, recompute_scale_factor=recompute)
        yield v.draw.case((1, 1, *lengths), call)
    for corners in v.corners[1:]:
        yield v.case((1, 2), v.pairs(v.counts[0]), corners, "scale")


def _tails(v: Variant) -> Iterator[Case]:
    """Widths, channels, rows and batches either side of a vector or a block."""
    draw = v.draw
    for length in draw.share(axes.TAILS[:-1], 3 if draw.backward else 2):
        count, other = draw.pick(v.counts), max(length * draw.between(4, 16) // 10, 2)
        pair = (length, other) if draw.backward or draw.pick(range(4)) == 0 else (other, length)
        layout, out = draw.pick(axes.OFFSETS), draw.pick(axes.OFFSETS)
        yield v.case((1, 2), v.around((count, count - 1), pair), layout=layout, out=out)
        pairs = v.pairs(draw.pick(v.counts), room=2)
        yield v.case((1, length), pairs, layout="channels-last", out="channels-last")
    for count in v.counts:
        yield v.case((1, 1), put([(2, 2)] * count, count - 1, (701, axes.TAILS[-1] + 2)))
        yield v.case((1, 131), v.pairs(count, room=2))
        yield v.case((1, 19), v.pairs(count, room=2), layout="channels-last", out="channels-last")
        yield v.case((35, 2), v.pairs(count, room=2), layout=draw.pick(axes.PLAIN))
    for place in v.places:
        yield v.case((1, 1), v.around(place, (draw.between(67, 99), draw.between(131, 141))))
    for count in set(v.counts) - {1}:
        # PyTorch changes kernel where the output's lengths add up to more than 128.
        pairs = [(2, 2), (draw.between(30, 40), 67), (draw.between(70, 90), 66)]
        yield v.case((1, 2), pairs[-count:], draw.pick(v.corners), layout=draw.pick(axes.PLAIN))


def _long_axes(v: Variant) -> Iterator[Case]:
    """Coordinates and sums that a narrow type cannot hold."""
    if v.draw.round % 4:
        return
    for pair, data in LONG:
        for count in v.counts if data == "constant" else [v.draw.pick(v.counts)]:
            pairs = put([(2, 2)] * count, v.draw.between(0, count - 1), pair)
            yield v.case((1, 1), pairs, v.draw.pick(v.corners), data=data)


def _launch_limits(v: Variant) -> Iterator[Case]:
    """One axis, or a product of two, at CUDA's grid limit; all the others tiny."""
    draw = v.draw
    if draw.round % 4:
        return
    for count in v.counts if draw.is_main or draw.round else [draw.pick(v.counts)]:
        tiny = [*[(1, 1)] * (count - 1), (2, 1) if draw.backward else (1, 2)]
        longest = axes.LAUNCH[-1]
        yield v.case((longest, 1), tiny)
        yield v.case((1, longest), tiny, layout=draw.pick(axes.PLAIN[:2]))
        for axis in range(count):
            ways = [(longest, 251), (251, longest)][:: 1 if draw.backward else -1]
            for pair in ways[: 1 + draw.is_main]:
                # Sparse data keeps the last term of a long sum above the bound.
                sums = (pair[0] < pair[1]) == draw.backward
                pairs = put([(1, 1)] * count, axis, pair)
                yield v.case((1, 1), pairs, data="sparse" if sums and not v.copies else "noise")
        if draw.is_main and count == v.counts[len(v.counts) // 2]:
            for length in axes.LAUNCH[:2]:
                yield v.case(draw.pick(((length, 1), (1, length))), tiny)
            yield v.case(axes.LAUNCH_PRODUCTS[-1], tiny)
            yield v.case((1, 257), put([(1, 1)] * count, 0, (255, 256)))


def _wide_strides(v: Variant) -> Iterator[Case]:
    """A step from one row, channel or image to the next that 16 bits cannot hold."""
    if v.draw.round % 4 or not (v.draw.is_main or v.draw.round):
        return
    longest = axes.LAUNCH[-1]
    for count in v.counts if not v.draw.backward else [v.draw.pick(v.counts)]:
        if count > 1:
            for leading in ((1, 2), (2, 1))[: 2 - v.draw.backward]:
                yield v.case(leading, [(1, 1), (259, 257), (255, 256)][-count:])
        # Two rows; or, where there are none, two channels.
        for pair in ((longest, 3), (3, longest)) if count < 3 else ():
            yield v.case((1, 3 - count), [(2, 2), pair][-count:])


def _repeats(v: Variant) -> Iterator[Case]:
    """Shapes that were seen before: in the same case, and in every other cell and layout."""
    for count in v.counts:
        for after, spelling in zip((*AFTERS, AFTERS[1]), ("size", "size", "scale"), strict=True):
            yield v.case((1, 2), v.pairs(count), v.draw.pick(v.corners), spelling, after=after)
        for layout in axes.PLAIN[:3]:
            yield v.case((2, 3), [(2, 3), (3, 7), (5, 4)][-count:], layout=layout)


def _models(v: Variant) -> Iterator[Case]:
    if v.draw.round > 1 or not (v.draw.is_main or v.draw.round):
        return
    for shape, call, layout, in_quick in MODELS:
        wanted = in_quick and not v.draw.backward
        if (call.mode, call.antialias) == (v.mode, v.antialias) and (wanted or v.draw.round):
            yield v.draw.case(shape, call, layout=layout)


def _refusals(v: Variant) -> Iterator[Case]:
    """One broken rule each, after the valid call that they were made from."""
    if v.draw.backward or v.draw.round > 1:
        return
    for count in v.counts if v.draw.is_main else [v.draw.pick(v.counts)]:
        valid = v.case((2, 3), v.pairs(count))
        yield valid
        assert isinstance(valid.call, Interpolate)
        for shape, call in v.draw.share(list(refusals(valid.shape, valid.call)), 2):
            yield replace(valid, shape=shape, call=call)


def _past_the_end(v: Variant) -> Iterator[Case]:
    """The shortest output at which float32 rounds the last coordinate up to n, needing the clamp.

    It is twenty times the size of any other case, so only one cell has it; `limits` has float32.
    """
    if v.draw.cell == ("interpolate", "nearest-exact", "bfloat16") and not v.draw.round:
        yield v.case((1, 1), [(33, 4_282_846)])


def _beyond_pytorch(v: Variant) -> Iterator[Case]:
    """A dtype that PyTorch refuses in this mode gets a few cases, with values that all can hold."""
    data = "noise" if v.copies or v.draw.is_float else "index"
    for count in v.counts:
        for layout in ("dense", v.draw.pick(axes.LAYOUTS[1:])):
            pairs, corners = v.pairs(count, room=3), v.draw.pick(v.corners)
            yield v.case((1, 2), pairs, corners, layout=layout, data=data)


_BLOCKS = (
    _layouts,
    _geometry,
    _unit_axes,
    _shortcuts,
    _images,
    _equal_axes,
    _empty,
    _values,
    _small_pairs,
    _ties,
    _scales,
    _tails,
    _long_axes,
    _launch_limits,
    _wide_strides,
    _repeats,
    _models,
    _refusals,
    _past_the_end,
)


def cells() -> Iterator[Cell]:
    yield from (Cell("interpolate", mode, dtype) for mode in MODES for dtype in DTYPES)
    yield Cell("interpolate", "unknown", "float32")
    yield from (Cell("interpolate_backward", mode, dtype) for mode in MODES for dtype in FLOATS)


def cases(draw: Draw) -> Iterator[Case]:
    mode = draw.cell.mode
    if mode not in MODES:
        for count in (1, 2, 3):
            yield draw.case((1, 2, *[3] * count), Interpolate(size=(4,) * count, mode=mode))
        return
    for variant in variants(draw):
        typical = variant.case((1, 1), [(2, 3)] * variant.counts[0])
        in_pytorch = typical.ruling.standing is Standing.VALID
        for block in _BLOCKS if in_pytorch else (_beyond_pytorch,):
            yield from block(variant)
