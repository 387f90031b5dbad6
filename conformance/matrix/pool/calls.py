"""Blocks of pool cases about the call itself: what is empty, refused, repeated or at a page."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from opconform.conformance.cases.case import EARLIER_CALLS, Case
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import put
from opconform.conformance.matrix.pool.maker import PACKED, Maker, Span
from opconform.conformance.matrix.pool.spans import Adaptive, Fixed


def _with(case: Case, **changes: Any) -> Case:
    call: Any = case.call
    return replace(case, call=replace(call, **changes))


def empty(m: Maker) -> Iterator[Case]:
    for indices in m.index_choices:
        yield m.varied((0, 2), indices=indices)
    if m.is_adaptive and (m.draw.is_main or m.draw.round):
        yield m.varied((2, 0))
        for axis in range(m.rank):
            yield m.case((1, 2), m.around(axis, Adaptive(3, 0)))


def repeats(m: Maker) -> Iterator[Case]:
    """Shapes that were seen before: in the same case, and in the cases just before."""
    draw = m.draw
    for after in EARLIER_CALLS:
        yield m.varied((1, 2), after=after, indices=m.index_choices[0], layout=draw.pick(PACKED))
    # Each differs from the first in one number, which a cache may have left out of its key.
    run: list[Span] = [Adaptive(7, 3), Adaptive(8, 3), Adaptive(7, 4)]
    if not m.is_adaptive:
        run = [Fixed(8, 3, 3, 1), Fixed(8, 2, 3, 1), Fixed(8, 3, 2, 1), Fixed(8, 3, 3)]
        run += [Fixed(9, 3, 3, 1), Fixed(8, 3, 3, 1, 2)][: 1 + m.is_max]
    same = {"counts": True, "indices": m.index_choices[0], "spelling": "tuple"}
    axis, is_whole = m.any_axis(), draw.is_main or draw.round
    for span in run if is_whole else run[:1]:
        yield m.case((2, 3), m.around(axis, span, run[0]), **same)
    for change in ({"ceil": True}, {"layout": "channels-last"}) if is_whole else ():
        yield m.case((2, 3), [run[0]] * m.rank, **same, **change)


def _broken_sizes(m: Maker) -> Iterator[dict[str, Any]]:
    rank = m.rank
    if m.is_adaptive:
        wrong: list[Any] = [-1, 2.0, (2,) * (rank + 1), (2,) * (rank - 1)]
        wrong += [put((2,) * rank, m.any_axis(), -1), (None,) if rank == 1 else (2,)]
        yield from ({"output_size": size} for size in wrong)
        return
    usual = {"kernel_size": 3, "stride": 2, "padding": 1, "dilation": 1}
    broken = [("kernel_size", 0), ("stride", 0), ("padding", -1), ("padding", 2)]
    broken += [("kernel_size", 10), ("stride", -1), ("dilation", 0), ("dilation", 5)]
    for name, value in broken[: 8 if m.is_max else 6]:
        for axis in range(rank) if name == "padding" else [m.any_axis()]:
            change = {name: put((usual[name],) * rank, axis, value)}
            yield change | {"padding": 0} if value == 0 and name == "kernel_size" else change
    yield {"kernel_size": 3.0}
    yield from (
        {name: (usual[name],) * (rank + 1)} for name in ("kernel_size", "stride", "padding")
    )
    if rank == 3:
        yield {"kernel_size": (3, 3)}
    if m.is_max:
        yield {"padding": 2, "dilation": 2}
    if "divisor_override" in m.options:
        yield {"divisor_override": 0}


def refusals(m: Maker) -> Iterator[Case]:
    """One broken rule each, after the valid call that they were made from."""
    if m.draw.backward or m.draw.round > 1:
        return
    span: Span = Adaptive(7, 2) if m.is_adaptive else Fixed(7, 3, 2, 1)
    valid = m.case((2, 3), [span] * m.rank, spelling="int")
    yield valid
    shapes = [valid.shape[2:], (1, *valid.shape), put(valid.shape, 2 + m.any_axis(), 0)]
    if not m.is_adaptive:
        shapes.append(put(valid.shape, 1, 0))
    broken = [_with(valid, **change) for change in _broken_sizes(m)]
    broken += [replace(valid, shape=shape) for shape in shapes]
    yield from m.draw.share(broken, 8)


def pages(m: Maker) -> Iterator[Case]:
    """Windows that pass both ends of the input, beside memory that cannot be read."""
    draw = m.draw
    start = draw.between(0, 1)
    for turn, (page, layout) in enumerate(axes.AT_PAGES, start):
        for indices in m.index_choices if draw.is_main else [m.index_choices[-(turn % 2)]]:
            yield m.varied((1, 3), ceil=True, page=page, layout=layout, indices=indices)
    if draw.is_main or draw.round:
        halved: Span = Adaptive(6, 3) if m.is_adaptive else Fixed(6, 2, 2)
        for layout in PACKED:
            yield m.case((1, 3), [halved] * m.rank, page="end", layout=layout)


def beyond_pytorch(m: Maker) -> Iterator[Case]:
    """A dtype that PyTorch refuses gets a few cases, with values that all can hold."""
    data = "noise" if m.is_max or m.draw.is_float else "index"
    for layout in (*PACKED, m.draw.pick(axes.LAYOUTS[2:])):
        yield m.varied((1, 2), layout=layout, data=data)


# A catch at a page is a crash, so those cases come last.
BLOCKS = (empty, repeats, refusals, pages)
