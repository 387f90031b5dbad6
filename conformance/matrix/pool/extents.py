"""Blocks of pool cases about sizes: vectors, buffers inside a kernel, launches and overflow."""

import itertools
from collections.abc import Iterator

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.pool.maker import PACKED, Maker, Span
from opconform.conformance.matrix.pool.spans import Adaptive, Fixed

# Well past 64, 256 and 1,024, so that the taps beyond such a buffer weigh enough to be missed.
TAPS = (83, 331, 1301)
LONGEST = axes.LAUNCH[-1]
# (operator, channels, axis, options), with the channels cut down: ResNet, VGG, DenseNet, Inception,
# SqueezeNet, YOLOv5, PSPNet, squeeze-and-excitation, C3D and a strided audio encoder.
MODELS: tuple[tuple[str, int, Span, dict[str, bool]], ...] = (
    ("max_pool2d", 2, Fixed(112, 3, 2, 1), {}),
    ("max_pool2d", 4, Fixed(28, 2, 2), {}),
    ("avg_pool2d", 4, Fixed(28, 2, 2), {}),
    ("avg_pool2d", 4, Fixed(35, 3, 1, 1), {}),
    ("max_pool2d", 2, Fixed(54, 3, 2), {"ceil": True}),
    ("max_pool2d", 2, Fixed(20, 13, 1, 6), {}),
    ("adaptive_avg_pool2d", 2, Adaptive(65, 6), {}),
    ("adaptive_avg_pool2d", 64, Adaptive(7, 1), {}),
    ("max_pool3d", 2, Fixed(14, 2, 2), {}),
    ("avg_pool1d", 4, Fixed(1500, 2, 2), {}),
)


def tails(m: Maker) -> Iterator[Case]:
    """Widths, channels, rows and batches either side of a vector or a block."""
    draw, last = m.draw, m.rank - 1
    packed = {"layout": "channels-last", "out": "channels-last"}
    is_whole = draw.round or (m.rank == 2 and not draw.backward)
    lengths = axes.TAILS[:-2] if is_whole else draw.rng.sample(axes.TAILS[:-2], 9)
    for length in draw.share(lengths, 9):
        offsets = {"layout": draw.pick(axes.OFFSETS), "out": draw.pick(axes.OFFSETS)}
        yield m.case((1, 2), m.around(last, m.with_outputs(length)), **offsets)
        yield m.case((2, length), [m.tiny()] * m.rank, **packed)
    for indices in m.index_choices:
        for length in axes.COUNTS if draw.is_main else axes.COUNTS[-1:]:
            few = m.around(m.any_axis(), m.tiny(), m.unit() if length > 100 else None)
            yield m.case((1, length), few, indices=indices, **packed)
            yield m.case((1, 1), m.around(last, m.with_outputs(length)), indices=indices)
    few = m.around(last, m.tiny(), m.unit())
    yield m.case((1, axes.COUNTS[-1]), few)
    yield m.case((axes.COUNTS[-1], 2), few, layout=draw.pick(PACKED))
    for axis in range(last):
        yield m.case((1, 1), m.around(axis, m.with_outputs(axes.COUNTS[-1]), m.unit()))
    if m.rank > 1:
        # Several tiles along each of two axes.
        pooled = [m.unit(), m.with_outputs(19), m.with_outputs(35)][-m.rank :]
        yield m.case((1, 1), pooled, layout=draw.pick(PACKED))


def long_windows(m: Maker) -> Iterator[Case]:
    """More taps than a fixed buffer holds, on each axis and on all together."""
    draw = m.draw
    places = [(axis, TAPS[-1]) for axis in range(m.rank)]
    places += [(m.any_axis(), taps) for taps in draw.share(TAPS[:-1], 2)]
    start = draw.between(0, 1)
    for (turn, (axis, taps)), indices in itertools.product(enumerate(places), m.index_choices):
        layout = PACKED[(start + turn + indices) % 2]
        pooled = m.around(axis, m.with_taps(taps), m.unit())
        leading = (1, 2 if layout != "dense" else 1)
        yield m.case(leading, pooled, data="slope", indices=indices, layout=layout)
    side = (2200, 37, 11)[m.rank - 1]
    layout = PACKED[1 - (start + m.index_choices[0]) % 2]
    yield m.case((1, 2), [m.with_taps(side)] * m.rank, data="slope", layout=layout)
    whole = Adaptive(side + 2, 1) if m.is_adaptive else Fixed(side + 2, side + 2, side + 2)
    yield m.case((1, 2), [whole] * m.rank, data="slope", layout=draw.pick(PACKED))
    if m.is_max:
        yield m.case((1, 9), m.around(m.any_axis(), m.with_taps(TAPS[1]), m.unit()), data="mixed")
    for layout in () if m.is_max else PACKED:
        # A sum of ones stalls at 2,048 in float16.
        pooled = m.around(m.any_axis(), m.with_taps(3000), m.unit())
        yield m.case((1, 2), pooled, data="constant", layout=layout)
        # A sum that the dtype cannot hold, of values that it can.
        yield m.case((1, 2), m.around(0, m.with_taps(TAPS[-1]), m.unit()), data="contrast")


def long_steps(m: Maker) -> Iterator[Case]:
    """A stride, a padding and a dilation that 8 bits cannot hold."""
    if m.is_adaptive:
        return
    long = [Fixed(700, 3, 259), Fixed(600, 519, 300, 259)]
    if m.is_max:
        long.append(Fixed(530, 3, 5, 1, 259))
    for span in m.draw.share(long, 3):
        yield m.case((1, 2), m.around(m.any_axis(), span, m.unit()), ceil=True)


def many_readers(m: Maker) -> Iterator[Case]:
    """A source that lies in more windows than a fixed buffer holds."""
    draw = m.draw
    if not (draw.backward or m.is_adaptive):
        return
    most = TAPS[-1] if m.is_adaptive else TAPS[1] if draw.is_main else TAPS[0]
    for axis in draw.share(range(m.rank), 3):
        pooled = m.around(axis, m.with_readers(most), m.unit())
        data = {"data": "noise", "grad_data": "slope"} if m.is_max else {"data": "slope"}
        yield m.case((1, 1), pooled, **data)
    if m.rank > 1:
        yield m.case((1, 1), [m.with_readers((17, 7)[m.rank - 2])] * m.rank)


def launch_limits(m: Maker) -> Iterator[Case]:
    """One axis, or a product of two, at CUDA's grid limit; all the others tiny."""
    draw = m.draw
    if draw.round % 4:
        return
    two: Span = Adaptive(2, 1) if m.is_adaptive else Fixed(2, 2, 2)
    few = m.around(m.rank - 1, two, m.unit())
    leadings = [(LONGEST, 1), (1, LONGEST)]
    for leading in leadings if draw.is_main else [draw.pick(leadings)]:
        yield m.case(leading, few, layout=draw.pick(PACKED))
    if draw.is_main and m.rank == 2:
        yield m.case(axes.LAUNCH_PRODUCTS[-1], few)
    # An index passes 2^16 here, and in an adaptive pool i n passes 2^32.
    long: Span = Adaptive(LONGEST + 2, LONGEST) if m.is_adaptive else Fixed(LONGEST + 1, 2)
    for axis in range(m.rank) if draw.is_main else [m.any_axis()]:
        yield m.case((1, 1), m.around(axis, long, m.unit()), indices=m.index_choices[0])


def wide_strides(m: Maker) -> Iterator[Case]:
    """Steps between rows, channels and images that 16 bits cannot hold, and work for threads."""
    draw = m.draw
    if draw.round % 4 or not (draw.is_main or draw.round):
        return
    lengths = ((LONGEST + 2,), (259, 257), (2, 259, 257))[m.rank - 1]
    pooled: list[Span] = [Fixed(n, 2, 9 if n > 2 else 1) for n in lengths]
    if m.is_adaptive:
        pooled = [Adaptive(n, n // 8 + 1) for n in lengths]
    leading = draw.pick(((1, 2), (2, 1))) if m.rank < 3 else (1, 1)
    yield m.case(leading, pooled, layout=draw.pick(PACKED), indices=m.index_choices[0])
    if m.rank == 2 and not draw.backward:
        yield m.case((1, 1), [m.with_outputs(257), m.with_outputs(256)])


def models(m: Maker) -> Iterator[Case]:
    name = m.draw.cell.op.removesuffix("_backward")
    for op, channels, span, options in MODELS:
        if op == name and (m.draw.round == 1 or (m.draw.is_main and not m.draw.round)):
            pooled = [span] * m.rank
            yield m.case((1, channels), pooled, spelling="int", indices=False, **options)


BLOCKS = (tails, long_windows, long_steps, many_readers, launch_limits, wide_strides, models)
