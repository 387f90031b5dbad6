"""Blocks of pool cases about windows, divisors and winners. Each is there for one kind of fault."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import put
from opconform.conformance.matrix.pool import spans
from opconform.conformance.matrix.pool.maker import LEADING, PACKED, SPELLINGS, Maker, Span
from opconform.conformance.matrix.pool.spans import Adaptive, Fixed

FLAGS = (False, True)
DIVISORS = (3, 1, -2, 7, 300)
# (kernel, stride, padding) of the fast paths, the commonest first.
USUAL = ((2, 2, 0), (3, 2, 1), (3, 1, 1), (3, 2, 0), (2, 1, 0), (3, 3, 0), (4, 4, 0), (5, 1, 2))
# (input, output) in the ratios of the fast paths.
WHOLE = ((2, 1), (1, 1), (3, 1), (1, 2), (4, 1))


def geometry_axes(m: Maker) -> dict[str, Sequence[Any]]:
    shared: dict[str, Sequence[Any]] = {
        "layout": ("dense", "channels-last", "strided"),
        "leading": LEADING,
        "axis": range(m.rank),
        "spelling": SPELLINGS,
        "data": m.kinds,
        "indices": m.index_choices,
        "out": axes.OUTS,
    }
    if m.is_adaptive:
        return shared | {
            "ratio": tuple(spans.RATIOS),
            "others": ("shrink", "grow", "same", "alike"),
        }
    return shared | {
        "window": tuple(spans.WINDOWS)[:-1],
        "end": tuple(spans.ENDS),
        "padding": tuple(spans.PADDINGS),
        "others": ("rich", "alike", "same"),
        "ceil": FLAGS,
        # Dilation in a max pool, and count_include_pad in an average.
        "flag": FLAGS,
    }


def geometry(m: Maker) -> Iterator[Case]:
    """Every pair of values of the main axes."""
    draw = m.draw
    for row in draw.rows(geometry_axes(m), 8):
        axis, others = row.pop("axis"), row.pop("others")
        pooled: Sequence[Span]
        if m.is_adaptive:
            pooled = spans.adaptive(draw, m.rank, row.pop("ratio"))
            beside = pooled if others == "alike" else spans.adaptive(draw, m.rank, others)
        else:
            row["counts"] = row.pop("flag")
            features = row.pop("window"), row.pop("end"), row.pop("padding")
            pooled = spans.fixed(draw, m.rank, *features, row["counts"] and m.is_max)
            beside = {"alike": pooled, "same": [pooled[axis]] * m.rank}.get(others) or m.rich()
        if row["layout"] == "strided":
            row["layout"] = draw.pick(axes.LAYOUTS[2:])
        yield m.case(row.pop("leading"), put(beside, axis, pooled[axis]), **row)


def layouts(m: Maker) -> Iterator[Case]:
    """Every layout, with no axis of length 1 to hide a stride; then each without a batch."""
    draw = m.draw
    for layout in axes.LAYOUTS:
        for indices in m.index_choices if layout in PACKED else draw.share(m.index_choices, 2):
            data = draw.pick(m.kinds) if draw.is_main else m.kinds[m.is_max]
            yield m.varied(layout=layout, indices=indices, data=data, out=draw.pick(axes.OUTS))
        if m.is_max and draw.backward and layout != "dense" and (draw.is_main or layout in PACKED):
            yield m.varied(layout="dense", grad_layout=layout)
            yield m.varied(layout=layout, grad_layout="dense")
    for layout in (*PACKED, *draw.share(axes.LAYOUTS[2:], 11)):
        yield m.varied((3,), layout=layout)


def options(m: Maker) -> Iterator[Case]:
    """The options crossed in full, on axes where each of them changes the result."""
    if m.is_adaptive:
        for ratio, layout, indices in itertools.product(
            ("grow", "shrink"), PACKED, m.index_choices
        ):
            sized = spans.adaptive(m.draw, m.rank, ratio)
            yield m.case((2, 3), sized, layout=layout, indices=indices)
        return
    draw, has_divisor = m.draw, "divisor_override" in m.options
    thirds = FLAGS if has_divisor else m.index_choices
    ends = ((False, "overhang"), (True, "overhang"), (True, "dropped"))
    every = list(itertools.product(ends, ("some", "none"), FLAGS, thirds, PACKED))
    usual = [row for row in every if row[0] == ends[1] and row[1] == "some"]
    rarer = draw.share([row for row in every if row not in usual], 10)
    for (ceil, end), padding, flag, third, layout in (*usual, *rarer):
        details = {"divisor": draw.pick(DIVISORS) if third else None, "indices": third}
        pooled = m.rich(end, padding, dilated=flag)
        yield m.case((2, 2), pooled, ceil=ceil, counts=flag, layout=layout, **details)
    for turn, layout in enumerate(PACKED):
        pooled = m.rich("overhang", "none")
        yield m.case((1, 2), pooled, ceil=True, layout=layout, indices=m.index_choices[turn - 1])
        pooled = m.rich("dropped", ("some", "none")[turn])
        yield m.case((1, 2), pooled, ceil=True, layout=layout, indices=m.index_choices[-turn])
    for axis in range(m.rank) if m.rank > 1 and (draw.is_main or draw.round) else ():
        pooled = put(m.rich("exact"), axis, m.rich("dropped")[0])
        yield m.case((1, 2), pooled, ceil=True, layout=draw.pick(PACKED))


def unlike_axes(m: Maker) -> Iterator[Case]:
    """No two axes share a number; and then, all but one number is shared."""
    if m.rank == 1:
        return
    draw = m.draw
    if m.is_adaptive:
        for sizes, outs in (((7, 7, 7), (4, 2, 3)), ((4, 7, 5), (3, 3, 3)), ((4, 7, 5), (4, 3, 5))):
            pairs = list(map(Adaptive, sizes, outs))[-m.rank :]
            yield m.case((1, 2), pairs, spelling="single", layout=draw.pick(PACKED))
        return
    unlike = [Fixed(9, 2, 3, 0, 3), Fixed(8, 3, 1, 1, 2), Fixed(7, 4, 2, 2, 1)]
    for order in draw.share(list(itertools.permutations(unlike, m.rank)), 3):
        pooled = [axis if m.is_max else axis._replace(dilation=1) for axis in order]
        yield m.case((1, 2), pooled, ceil=draw.pick(FLAGS), layout=draw.pick(PACKED))
    base = Fixed(6, 3, 2, 1)
    changes = [{"kernel": 2}, {"stride": 3}, {"padding": 0}, {"n": 7}]
    if m.is_max:
        changes.append({"dilation": 2})
    for change, axis in draw.share(list(itertools.product(changes, range(m.rank))), 5):
        yield m.case((1, 2), m.around(axis, base._replace(**change), base), ceil=draw.pick(FLAGS))


def small_axes(m: Maker) -> Iterator[Case]:
    """Short axes of any kind, for a fault that no named feature describes."""
    draw = m.draw
    if not (draw.is_main or draw.round):
        return
    every: Sequence[Span]
    if m.is_adaptive:
        lengths = range(1, 8 if draw.backward or m.rank > 1 else 13)
        every = [Adaptive(*pair) for pair in itertools.product(lengths, repeat=2)]
    else:
        every = spans.small(7, False) + (spans.small(7, True) if m.is_max else [])
    count = len(every) if m.is_adaptive else 24 if draw.backward else 64
    for pooled in zip(*(draw.rng.sample(every, count) for _ in range(m.rank)), strict=True):
        yield m.case((1, 3), pooled, ceil=draw.pick(FLAGS), layout=draw.pick(PACKED))


def rounding(m: Maker) -> Iterator[Case]:
    """Lengths at which floating point moves the edge of an adaptive window."""
    for axis, pair in itertools.product(range(m.rank), spans.ROUNDING) if m.is_adaptive else ():
        if m.draw.is_main or m.draw.round or axis == pair.m % m.rank or pair.n == 26:
            # A maximum shows one tap too many only where that tap wins.
            channels = max(12, 800 // pair.n) if m.is_max else 2
            pooled = m.around(axis, pair, m.unit())
            yield m.case((1, channels), pooled, layout=m.draw.pick(PACKED))


def short_axes(m: Maker) -> Iterator[Case]:
    """One input or one output, on each axis; and dilated windows that miss the input."""
    odd: list[Span] = [Adaptive(1, 1), Adaptive(1, 3), Adaptive(5, 1)]
    if not m.is_adaptive:
        odd = [Fixed(1), Fixed(1, 3, 1, 1), Fixed(1, 2, 2, 1), Fixed(2, 5, 1, 2), Fixed(4, 2, 5)]
        if m.is_max and not m.draw.backward:
            odd += [Fixed(1, 2, 1, 1, 2), Fixed(2, 2, 1, 1, 3), Fixed(2, 3, 1, 1, 1)]
    for axis, span in m.draw.share(list(itertools.product(range(m.rank), odd)), 3 + m.rank):
        yield m.case((2, 2), put(m.rich(), axis, span), layout=m.draw.pick(PACKED))
    if not m.is_adaptive:
        # Only ceil_mode gives this axis a window.
        yield m.case((1, 2), m.around(m.any_axis(), Fixed(4, 5, 2)), ceil=True)


def shortcuts(m: Maker) -> Iterator[Case]:
    """The same usual window on every axis. A fast path needs all its conditions at once."""
    draw = m.draw
    windows: Sequence[tuple[int, ...]] = WHOLE if m.is_adaptive else USUAL
    if not draw.round and (m.rank != 2 or draw.backward):
        windows = windows[:4]
    every = list(itertools.product(windows, PACKED, FLAGS, m.index_choices))
    usual = [row for row in every if row[0] in windows[:2] and (draw.is_main or row[2])]
    rarer = draw.share([row for row in every if row not in usual], 16)
    for window, layout, fits, indices in (*usual, *rarer):
        # Some fast paths want whole vectors, of channels or along a row.
        leading = (1, 16 if layout != "dense" else 5) if fits else (2, 3)
        units = (1, 2, 16 if layout == "dense" else 2) if fits else (2, 3, 5)
        pooled: list[Span]
        if m.is_adaptive:
            pooled = [Adaptive(unit * window[0], unit * window[1]) for unit in units[-m.rank :]]
        else:
            lengths = [max(unit * window[1], window[0]) + (not fits) for unit in units[-m.rank :]]
            pooled = [Fixed(n, *window) for n in lengths]
        details = {"layout": layout, "indices": indices, "spelling": "int"}
        yield m.case(leading, pooled, data=m.kinds[m.is_max], **details)
        if draw.is_main and not m.is_adaptive and window[1] > 1 and not fits:
            even = [Fixed(axis.n - (axis.n + window[0] + 1) % 2, *window) for axis in pooled]
            yield m.case(leading, even, ceil=True, **details)


def whole_planes(m: Maker) -> Iterator[Case]:
    """A global pool, which is often a reduction of its own; and a pool that changes nothing."""
    draw = m.draw
    every = list(itertools.product((*PACKED, "cropped", "transposed"), m.index_choices))
    for layout, indices in (*every[:-2], *draw.share(every[-2:], 2)):
        lengths = draw.distinct(m.rank, 3, 7)
        pooled = [Adaptive(n, 1) if m.is_adaptive else Fixed(n, n, n) for n in lengths]
        yield m.case((2, 5), pooled, layout=layout, indices=indices, data=m.kinds[m.is_max])
        if "divisor_override" in m.options and layout == "dense":
            yield m.case((2, 2), pooled, divisor=draw.pick(DIVISORS))
    for indices, layout in draw.share(list(itertools.product(m.index_choices, PACKED)), 2):
        same = [Adaptive(n, n) if m.is_adaptive else Fixed(n) for n in (2, 4, 3)[-m.rank :]]
        yield m.case((2, 2), same, indices=indices, layout=layout, spelling=draw.pick(SPELLINGS))
        if "divisor_override" in m.options:
            yield m.case((1, 2), same, divisor=3)


def values(m: Maker) -> Iterator[Case]:
    """Each kind of data in both packed layouts, with channels in a vector and after it."""
    draw = m.draw
    kinds = ["negative", "ties", "lowest", "close", "falling", "contrast"]
    if not m.is_max:
        kinds = ["constant", "negative", "contrast", "close"]
    if draw.is_float:
        kinds += ["nans", "zeros", "bits"] if m.is_max else ["nonfinite", "nonfinite"]
        kinds += ["large", "tiny"]
    for kind in kinds:
        every = list(itertools.product(PACKED, m.index_choices))
        for layout, indices in draw.share(every, len(every)):
            leading = (1, 3) if layout == "dense" or m.rank == 3 else (1, 19)
            yield m.varied(leading, data=kind, layout=layout, indices=indices)
    if not m.is_max:
        # A kernel that pads with zeros may take the input's own zeros for padding.
        for layout in PACKED:
            yield m.varied((1, 2), data="ties", counts=False, layout=layout)
    elif draw.backward:
        for kind in ("nonfinite", "nonfinite", "wide", "large", "tiny"):
            yield m.varied((1, 2), grad_data=kind, layout=draw.pick(PACKED))
    else:
        for indices in m.index_choices:
            pooled = m.around(m.any_axis(), m.with_outputs(3))
            yield m.case((1, 37), pooled, data="mixed", layout="channels-last", indices=indices)


BLOCKS = (
    layouts,
    geometry,
    options,
    unlike_axes,
    small_axes,
    rounding,
    short_axes,
    shortcuts,
    whole_planes,
    values,
)
