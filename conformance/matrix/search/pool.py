"""Fresh cases of the pools and their gradients."""

import math

from opconform.conformance.cases import window_data
from opconform.conformance.cases.case import Case
from opconform.conformance.matrix.pool.maker import SPELLINGS, Maker, Span
from opconform.conformance.matrix.pool.spans import Adaptive, Fixed
from opconform.conformance.matrix.pool.windows import USUAL
from opconform.conformance.matrix.search.fresh import Fresh
from opconform.conformance.matrix.search.pairs import pairs

# How many times its room the taps of a case's windows may add up to.
_OVERLAP = 8


def _fixed(fresh: Fresh, n: int, may_dilate: bool, overlap: int) -> Fixed:
    """`overlap` is the most windows that may hold one source."""
    kernel = fresh.weighted({fresh.between(1, 5): 6, fresh.length(n + 1): 4, n: 1})
    stride = fresh.weighted({1: 3, kernel: 3, fresh.between(1, 4): 4, fresh.length(2 * kernel): 3})
    padding = fresh.pick((0, kernel // 2, fresh.between(0, kernel // 2)))
    dilation = 1
    if may_dilate and fresh.chance(0.35):
        dilation = fresh.pick((2, 3, fresh.length(max(n // kernel, 2))))
    axis = Fixed(n, kernel, stride, padding, dilation)
    axis = axis._replace(n=max(n, axis.reach - 2 * padding))
    outputs = (axis.n + 2 * padding - axis.reach) // stride + 1
    if outputs * kernel > overlap * max(axis.n, 32):
        return axis._replace(stride=-(-kernel // overlap))
    return axis


def _axes(fresh: Fresh, maker: Maker, lengths: tuple[int, ...]) -> list[Span]:
    overlap = math.ceil(_OVERLAP ** (1 / maker.rank))
    if maker.is_adaptive:
        return [Adaptive(*pair) for pair in pairs(fresh, lengths)]
    if fresh.chance(0.25):
        # The same usual window on every axis, where fast paths live.
        window = fresh.pick(USUAL[:-1])
        return [Fixed(max(n, window[0]), *window) for n in lengths]
    return [_fixed(fresh, n, maker.is_max, overlap) for n in lengths]


def case(fresh: Fresh) -> Case:
    maker = Maker(fresh)
    leading = 1 if fresh.chance(0.15) else 2
    shape = fresh.shape(leading, maker.rank)
    pooled = _axes(fresh, maker, shape[leading:])
    options = {
        "ceil_mode": fresh.chance(0.5),
        "count_include_pad": fresh.chance(0.5),
        "divisor_override": fresh.length(4096) * fresh.pick((1, 1, -1))
        if fresh.chance(0.2)
        else None,
        "return_indices": fresh.pick(maker.index_choices),
    }
    call = maker.call(pooled, fresh.pick(SPELLINGS), options)
    shape = (*shape[:leading], *(axis.n for axis in pooled))
    details = {"data": fresh.data("nonfinite", "ties")}
    if maker.is_max:
        hard = fresh.pick((*window_data.MAKERS, "bits"))
        details["x_data" if fresh.backward else "data"] = (
            hard if fresh.chance(0.5) else fresh.data()
        )
        if fresh.backward and maker.rank == 3 and leading == 1:  # rule quirk.pool-layout.1
            details["layout"] = "dense"
    elif fresh.cell.dtype != "int64" and not fresh.is_float:
        details["data"] = "index"
    return fresh.case(shape, call, **details)
