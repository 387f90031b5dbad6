"""The second edition's cases of pad and its backward, for faults that are narrow.

Such a fault lives in one rank, axis and dtype, so these blocks leave little of that to chance.
"""

import itertools
from collections.abc import Iterator, Sequence

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw, put
from opconform.conformance.matrix.pad_forms import (
    FORMS,
    MORE_FORMS,
    Pair,
    pad_case,
    small_shape,
    uneven,
)
from opconform.conformance.matrix.values import ordinary, telling
from opconform.spec.pad.call import MODES

# The forms with a batch axis, one for each number of padded axes.
_BATCHED = FORMS[1::2]


def _forms(draw: Draw, more: Sequence[Pair] = ()) -> Sequence[Pair]:
    """All in float32, one for each number of padded axes in a common dtype, and else just one."""
    if draw.is_main or draw.round:
        return (*FORMS, *more)
    return _BATCHED if draw.is_common else [draw.pick(_BATCHED)]


def _places(draw: Draw, more: Sequence[Pair] = ()) -> Iterator[tuple[int, int, int]]:
    """A rank, its number of padded axes, and each of those; or one, outside float32."""
    for rank, padded in _forms(draw, more):
        yield from ((rank, padded, which) for which in draw.share(range(padded), padded))


def _on_one_axis(draw: Draw, place: tuple[int, int, int], n: int, pair: Pair) -> Case:
    rank, padded, which = place
    shape = put([*[1] * (rank - padded), *[2] * padded], rank - padded + which, n)
    return pad_case(draw, shape, put([draw.pick(((0, 1), (1, 0)))] * padded, which, pair))


def _many_turns(draw: Draw) -> Iterator[Case]:
    """Three or more reflections or wraps on one side, and fewer on the other."""
    turns = draw.cell.mode in ("reflect", "circular")
    for place in _places(draw, MORE_FORMS[:2]):
        n = draw.between(3, 5)
        little, much = draw.between(0, n - 1), draw.between(3 * n, 6 * n)
        sides = [(little, much), (much, little)]
        for pair in sides if turns else [draw.pick(sides)]:
            yield _on_one_axis(draw, place, n, pair)
    if turns:
        # Which of the turns is the partial one, and in which direction it runs.
        amounts = itertools.permutations((-1, 0, 1, 2, 5, 8, 11), 2)
        for before, after in draw.share([pair for pair in amounts if max(pair) > 2], 8):
            rank = draw.pick((1, 2, 3))
            yield _on_one_axis(draw, (rank, 1, 0), 3, (before, after))
        yield _on_one_axis(draw, (3, 1, 0), 2, (7, 4))


def _more_ranks(draw: Draw) -> Iterator[Case]:
    """Ranks at which PyTorch has only constant, with crops, views and any bits."""
    data = "bits" if draw.is_float and not draw.backward else "noise"
    for rank, padded in draw.share(MORE_FORMS, 3 if draw.is_common else 6):
        shape = small_shape(draw, rank, padded)
        pairs = put(uneven(draw, shape[-padded:]), 0, draw.pick(((-1, 2), (2, -1))))
        yield pad_case(draw, shape, pairs, layout=draw.pick(axes.LAYOUTS), data=data)


def _counts(draw: Draw) -> Iterator[Case]:
    """More of a margin, of channels or of images than a fixed buffer or a block holds."""
    most = axes.COUNTS[-1]
    for place in _places(draw):
        yield _on_one_axis(draw, place, most + 70, draw.pick(((most, most + 9), (most + 9, most))))
    for rank, padded in _BATCHED if draw.is_common else [draw.pick(_BATCHED)]:
        lengths, pairs = (2,) * padded, [(0, 0), (1, 0), (1, 1)][-padded:]
        yield pad_case(draw, (1, most, *lengths), pairs, layout="channels-last")
        if draw.is_main or (rank == 4 and not draw.backward):
            yield pad_case(draw, (1, most, *lengths), pairs)
        if draw.is_main:
            yield pad_case(draw, (most, 2, *lengths), pairs)
            for channels in axes.COUNTS[:-1]:
                yield pad_case(draw, (2, channels, *lengths), pairs, layout="channels-last")


def _product_case(draw: Draw, shape: Sequence[int], padded: int, position: int) -> Case:
    """Only the axis at `position` is padded, by as little as the mode allows."""
    lengths = put(shape, position, 2 if draw.cell.mode == "reflect" else 1)
    pair = draw.pick(((1, 0), (0, 1)))
    return pad_case(draw, lengths, put([(0, 0)] * padded, position - len(shape) + padded, pair))


def _products(draw: Draw) -> Iterator[Case]:
    """One axis is padded, and those inside it, or outside it, have a product past 2^16."""
    constant = draw.cell.mode == "constant"
    if draw.round % 4:
        return
    if draw.is_main:
        forms = (*_BATCHED, (3, 2), (4, 3), (2, 2)) if constant else _BATCHED
        for rank, padded in forms[1:3] if draw.backward else forms:
            for position in range(rank - padded, rank):
                shapes = axes.products_beside(rank, position)
                for shape in shapes[:1] if draw.backward else shapes:
                    yield _product_case(draw, shape, padded, position)
    elif constant or draw.is_common:
        # The first edition has neither a volume nor a signal this large in these dtypes.
        yield _product_case(draw, axes.products_beside(5, 2)[0], 3, 2)
        if draw.cell.dtype in ("float16", "bfloat16") and not draw.backward:
            yield _product_case(draw, axes.products_beside(3, 2)[0], 1, 2)
    if not draw.backward and (draw.is_main or (constant and draw.cell.dtype == "float16")):
        # Exactly 2^16, which 16 bits hold as 0; and between 2^15 and 2^16, which they hold as less.
        for lengths, pair in (((64, 1024), (1, 0)), ((181, 183), (0, 1))):
            depth = 2 if draw.cell.mode == "reflect" else 1
            yield pad_case(draw, (1, 1, depth, *lengths), [pair, (0, 0), (0, 0)])


def _values(draw: Draw) -> Iterator[Case]:
    """The values that are most often altered, again, on an image whose rows fill a vector."""
    if draw.cell.mode == "constant" and not draw.backward:
        for value in telling(draw.cell.dtype):
            layout = draw.pick(axes.PLAIN[:2])
            yield pad_case(draw, (1, 2, 2, 17), [(1, 0), (2, 17)], value=value, layout=layout)


def _same_calls(draw: Draw) -> Iterator[Case]:
    """What a cache keeps of a call may spoil only the very same call, and only one of its paths."""
    fills = draw.cell.mode == "constant" and not draw.backward
    value = ordinary(draw.cell.dtype) if fills else None
    forms = (*FORMS, *MORE_FORMS[:3]) if fills and draw.is_common else _forms(draw)
    for rank, padded in forms:
        shape = small_shape(draw, rank, padded)
        sides = [[(0, 1)] * padded, [(2, 0)] * padded, uneven(draw, shape[-padded:])]
        for pairs in sides if fills else draw.share(sides, 3):
            yield pad_case(draw, shape, pairs, value=value, after="same")
        if fills and draw.is_main:
            yield pad_case(draw, shape, sides[0], value=value, after="data")
            yield pad_case(draw, shape, sides[0], value=None, after="same")


def _packed(draw: Draw) -> Iterator[Case]:
    """A batch of images between the two packed layouts, with no axis of length 1."""
    for channels, layout, out in axes.packed_images(draw):
        yield pad_case(draw, (2, channels, 2, 3), [(1, 0), (1, 2)], layout=layout, out=out)


def _pages(draw: Draw) -> Iterator[Case]:
    """A load that is wider than a row's tail, or one in the margin that is then masked."""
    for _, padded in _BATCHED if draw.is_common else [draw.pick(_BATCHED)]:
        for page, layout in axes.AT_PAGES:
            lengths = (2, 3, 19 if layout == "dense" else 3)[-padded:]
            pairs = [(1, 1), (2, 1), (1, 2)][-padded:]
            yield pad_case(draw, (1, 3, *lengths), pairs, layout=layout, out=layout, page=page)


# Pages come last, since each catch is a crash, and too many of those end a cell.
_BLOCKS = (_many_turns, _more_ranks, _counts, _products, _values, _same_calls, _packed, _pages)


def cases(draw: Draw) -> Iterator[Case]:
    if draw.cell.mode in MODES:
        for block in _BLOCKS:
            yield from block(draw)
