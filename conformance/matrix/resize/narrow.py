"""The second edition's cases of interpolate and its backward, for faults that are narrow.

Such a fault lives in one rank, axis and dtype. So these blocks leave none of the three to chance,
and a call that PyTorch refuses only for its dtype gets them too.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw, put
from opconform.conformance.matrix.resize import interpolate_lists as lists
from opconform.conformance.matrix.resize.ties import corner_pairs, tie_pairs
from opconform.conformance.matrix.resize.variant import RATIOS, Pair, Variant, variants
from opconform.spec.dtypes import DTYPES, FLOATS, HALVES
from opconform.spec.resize.interpolate import MODES

# Kernels resize these in every mode, whether or not PyTorch does.
_USUAL = (*FLOATS, "uint8")
# Quantized kernels have these.
_QUANTIZED = ("int8", "int16", "uint16", "int32")


def _beside(place: Pair, pair: Pair, other: Pair = (2, 2)) -> Sequence[Pair]:
    return put([other] * place[0], place[1], pair)


def _any_axis(v: Variant, count: int) -> Pair:
    return count, v.draw.between(0, count - 1)


def _places(v: Variant) -> list[Pair]:
    """Every axis in the usual dtypes, one of each rank in the quantized, and one in the rest."""
    if v.draw.cell.dtype in _USUAL:
        return v.places
    if v.draw.cell.dtype in _QUANTIZED:
        return [_any_axis(v, count) for count in v.counts]
    return [v.draw.pick(v.places)]


def _counts(v: Variant) -> list[int]:
    return sorted({count for count, _ in _places(v)})


def _full_range(v: Variant) -> Iterator[Case]:
    """Where PyTorch refuses the dtype: steps from its least value to its greatest, and noise."""
    if v.is_valid:
        return
    draw, ratios = v.draw, list(RATIOS)
    if draw.cell.dtype not in _USUAL:
        ratios = ["grow", "shrink", "half", "to-one"]
    for count, ratio in itertools.product(_counts(v), ratios):
        pairs = v.around(_any_axis(v, count), RATIOS[ratio](draw, 12))
        data = "noise" if v.copies or ratio in ("grow-far", "shrink") else "contrast"
        leading, spelling = draw.pick(((2, 3), (1, 4))), draw.pick(("size", "size", "scale"))
        layout = draw.pick(axes.PLAIN[:2] if ratio in ("half", "to-one") else axes.LAYOUTS)
        yield v.case(leading, pairs, draw.pick(v.corners), spelling, layout=layout, data=data)
    if DTYPES[draw.cell.dtype].kind in "iu":
        for count, corners in itertools.product(v.counts, v.corners):
            pairs = [(2, 1), (3, 5), (2, 3)][:count]
            yield v.case((3, 5), pairs, corners, data="contrast")
        if draw.cell.dtype in _USUAL:
            for count in v.counts:
                yield v.case((5, 7), [(2, 1)] * count, layout="channels-last")
    elif draw.cell.dtype in _USUAL:
        for data, ratio in itertools.product(("constant", "large", "nonfinite"), ratios[5:7]):
            yield v.case((2, 2), v.pairs(v.counts[0], ratio, 14), data=data)


def _fixed_point(v: Variant) -> Iterator[Case]:
    """Lengths at which 16 bits overflow, and at which a step in fixed point has drifted."""
    for place in _places(v):
        is_whole = v.draw.is_main or (v.draw.cell.dtype in _USUAL and not v.draw.backward)
        for pair in lists.MEDIUM if is_whole else lists.MEDIUM[:2]:
            channels, layout = v.draw.pick(((1, "dense"), (3, "channels-last")))
            channels = channels if max(pair) < 300 else min(channels, 2)
            corners = v.draw.pick(v.corners)
            yield v.case((1, channels), _beside(place, pair), corners, layout=layout)
        if not v.is_valid and v.copies:
            yield v.case((1, 1), v.around(place, v.draw.pick(v.draw.pick(tie_pairs(v.mode)))))


def _windows(v: Variant) -> Iterator[Case]:
    """More terms in one sum than a fixed buffer holds: sources, or in a gradient outputs too."""
    draw, sums_sources = v.draw, v.antialias or v.mode == "area"
    for place in _places(v):
        for long, short in (draw.pick(lists.WINDOWS[:-1]), lists.WINDOWS[-1]):
            is_needed = long > 4096 or draw.is_main or not draw.backward
            if sums_sources and is_needed:
                channels, layout = draw.pick(((1, "dense"), (2, "channels-last")))
                pairs = _beside(place, (long, short))
                yield v.case((1, channels), pairs, data="slope", layout=layout)
            if draw.backward and is_needed:
                yield v.case((1, 1), _beside(place, (short, long)), data="slope")
    for count in _counts(v):
        if sums_sources and count > 1:
            # Short on each axis, but not in their product.
            pairs = [(70, 2), (93, 3)] if count == 2 else [(11, 1), (23, 2), (21, 2)]
            for data in draw.share(("slope", "constant"), 1 if not draw.is_float else 2):
                yield v.case((1, 1), pairs, data=data)
        elif not (sums_sources or draw.backward) and draw.cell.dtype in _USUAL:
            for pair in ((7, 2203), (2203, 7)):
                yield v.case((1, 1), _beside(_any_axis(v, count), pair), draw.pick(v.corners))


def _channels(v: Variant) -> Iterator[Case]:
    """More channels, or images, than a fixed buffer or one block of threads holds."""
    draw, is_rare = v.draw, v.draw.cell.dtype not in _USUAL
    for count in _counts(v):
        pairs = [(1, 1), (2, 1), (2, 3)][-count:]
        for layout in axes.PLAIN[:2]:
            # The larger count finds any limit. A smaller one makes the catch not hang on it.
            for channels in (axes.COUNTS[-1], draw.pick(axes.COUNTS[:-1])):
                if channels > 1024 or draw.is_main or not (draw.backward or is_rare):
                    corners = draw.pick(v.corners)
                    yield v.case((1, channels), pairs, corners, layout=layout, out=layout)
        if draw.is_main:
            yield v.case((axes.COUNTS[-1], 2), pairs, layout=draw.pick(axes.PLAIN[:2]))


def _overflows(v: Variant) -> Iterator[Case]:
    """An output index times the input length, past 2^31 and past 2^32.

    These are the dearest cases, so most go to the modes whose indices are worked out in integers.
    """
    draw, in_integers = v.draw, not MODES[v.mode].interpolates
    if draw.round % 4 or draw.cell.dtype not in (*_USUAL, "int8"):
        return
    each_rank = [_any_axis(v, count) for count in v.counts]
    if draw.is_main:
        places = each_rank if draw.backward else v.places
    elif draw.backward:
        places = [draw.pick(each_rank)] if in_integers else []
    else:
        places = each_rank if in_integers or draw.cell.dtype != "int8" else []
    for place in places:
        yield v.case((1, 1), _beside(place, lists.PAST_31_BITS, (1, 1)))
    for count in draw.share(v.counts, 3) if v.mode == "area" and not draw.backward else ():
        yield v.case((1, 1), _beside((count, count - 1), lists.SAME_PAST_31_BITS, (1, 1)))
    if in_integers and (draw.is_main or not draw.backward):
        for place in draw.share(each_rank, 3) if not draw.backward else [draw.pick(each_rank)]:
            yield v.case((1, 1), _beside(place, lists.PAST_32_BITS, (1, 1)))
    elif draw.is_main and not (draw.backward or v.antialias):
        yield v.case((1, 1), _beside(each_rank[0], lists.PAST_32_BITS, (1, 1)), v.corners[-1])


def _products(v: Variant) -> Iterator[Case]:
    """One axis is resized, and those inside it, or outside it, have a product past 2^16."""
    draw = v.draw
    if draw.round % 4 or draw.cell.dtype not in _USUAL or (draw.backward and not draw.is_main):
        return
    every = [
        (axis + 2, shape)
        for count, axis in v.places
        for shape in axes.products_beside(count + 2, axis + 2)
    ]
    for position, shape in draw.share(every, len(every)) if not draw.backward else every[::4]:
        pairs = put([(n, n) for n in shape], position, (1, 2))
        yield v.case(shape[:2], pairs[2:], layout=draw.pick(axes.PLAIN[:2]))
    if draw.is_main and 3 in v.counts and not draw.backward:
        yield v.case((1, 1), [(2, 1), (65, 65), (1024, 1024)])


def _last_coordinates(v: Variant) -> Iterator[Case]:
    """Aligned corners, where rounding takes the last coordinate past the edge, or short of it."""
    if True not in v.corners or v.draw.cell.dtype not in _USUAL:
        return
    past, short = corner_pairs()
    for place, pairs in itertools.product(v.places, (past, past, short)):
        spelling = v.draw.pick(("size", "size", "scale"))
        yield v.case((1, 2), v.around(place, v.draw.pick(pairs)), True, spelling)
    if v.draw.is_main and not v.draw.backward:
        for pair in itertools.permutations(range(2, 8), 2):
            yield v.case((1, 1), [pair] * v.counts[0], True)


def _images(v: Variant) -> Iterator[Case]:
    """Packed pixels, doubled and halved, which the first edition tries once or by chance."""
    if 2 in v.counts and v.draw.cell.dtype in ("float32", *HALVES) and not v.draw.backward:
        for (n, m), channels, corners in itertools.product(((1, 2), (2, 1)), (3, 4), v.corners):
            pairs, spelling = [(3 * n, 3 * m), (8 * n, 8 * m)], v.draw.pick(("size", "whole-scale"))
            yield v.case((2, channels), pairs, corners, spelling, layout="channels-last")


def _scales(v: Variant) -> Iterator[Case]:
    """The kinds of scale factor that the first edition tries once, again at each rank."""
    for count in v.counts if v.draw.cell.dtype in _USUAL else ():
        for n, scale in v.draw.share(lists.MORE_SCALES, 9 if v.draw.backward else 5):
            axis = v.draw.between(0, count - 1)
            lengths, scales = put([2] * count, axis, n), put([1.5] * count, axis, scale)
            if n < 10:
                lengths, scales = (n,) * count, (scale,) * count
            yield v.draw.case((1, 1, *lengths), v.call(scale_factor=scales))


def _same_calls(v: Variant) -> Iterator[Case]:
    """What a cache keeps of a call may spoil only the very same call."""
    every = list(zip(axes.PLAIN[:2], ("size", "scale"), strict=True))
    for count in _counts(v):
        for layout, spelling in every if v.draw.cell.dtype in _USUAL else every[:1]:
            corners = v.draw.pick(v.corners)
            yield v.case((1, 3), v.pairs(count), corners, spelling, layout=layout, after="same")


def _packed(v: Variant) -> Iterator[Case]:
    """A batch of images between the two packed layouts, with no axis of length 1."""
    has_fast_paths = v.copies or (v.mode == "bilinear" and v.draw.cell.dtype in _USUAL)
    if has_fast_paths and not v.antialias:
        for channels, layout, out in axes.packed_images(v.draw):
            corners = v.draw.pick(v.corners)
            yield v.case((2, channels), [(2, 3), (3, 4)], corners, layout=layout, out=out)


def _pages(v: Variant) -> Iterator[Case]:
    """A load that is wider than a pixel or a row's tail, or a tap of weight 0 past the edge."""
    draw = v.draw
    usual = draw.is_main or (draw.cell.dtype in _USUAL and not draw.backward)
    for count in _counts(v):
        for page, layout in axes.AT_PAGES if usual else axes.AT_PAGES[:2]:
            pairs = [(2, 3), (2, 3), (19, 31) if layout == "dense" else (2, 3)][-count:]
            corners = draw.pick(v.corners)
            yield v.case((1, 3), pairs, corners, layout=layout, out=layout, page=page)
        if usual:
            layout = draw.pick(axes.PLAIN)
            yield v.case((2, 5), v.pairs(count, "shrink"), layout=layout, page="end")
    if 2 in v.counts and draw.cell.dtype in ("uint8", "float32") and not draw.backward:
        # Packed pixels get kernels of their own, by their channels and by the ratio.
        for channels, (n, m) in ((3, (1, 2)), (3, (2, 1)), (3, (7, 2)), (2, (2, 3)), (1, (1, 2))):
            pairs, corners = [(2 * n, 2 * m), (9 * n, 9 * m)], draw.pick(v.corners)
            yield v.case((1, channels), pairs, corners, layout="channels-last", page="end")


_BLOCKS: tuple[Callable[[Variant], Iterator[Case]], ...] = (
    _full_range,
    _fixed_point,
    _windows,
    _channels,
    _overflows,
    _products,
    _last_coordinates,
    _images,
    _scales,
    _same_calls,
    _packed,
    _pages,  # last, since each catch is a crash, and too many of those end a cell
)


def cases(draw: Draw) -> Iterator[Case]:
    if draw.cell.mode in MODES:
        for block, variant in itertools.product(_BLOCKS, variants(draw)):
            yield from block(variant)
