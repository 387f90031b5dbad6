"""A pool in small steps. With none replaced, it gives the spec's results."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any, TypeAlias

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.fitting.model import Prediction, unchanged
from opconform.conformance.diagnosis.fitting.sums import add_up
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, DType, Shape, is_integral
from opconform.spec.pool.call import FixedPool, Pool, out_length
from opconform.spec.pool.windows import FixedAxis
from opconform.spec.rules import Refused

# A mistake can make windows of any size. One with more taps than this is not worked out.
_MOST_TAPS = 2_000_000


@dataclass(frozen=True)
class Axis:
    """`n` and `m` are the two lengths, and `k`, `s`, `p`, `d` kernel, stride, padding and dilation.

    `place` counts from -1 for the last axis. An adaptive axis has no kernel.
    """

    place: int
    n: int
    m: int
    k: int = 0
    s: int = 1
    p: int = 0
    d: int = 1
    ceil_mode: bool = False
    count_include_pad: bool = False
    stride_given: bool = True

    @property
    def i(self) -> Array:
        return np.arange(self.m)

    @property
    def extent(self) -> int:
        return self.d * (self.k - 1) + 1


Axes: TypeAlias = Sequence[Axis]


def call_of(case: Case) -> Pool:
    assert isinstance(case.call, Pool)
    return case.call


@lru_cache(maxsize=64)
def axes_of(case: Case) -> Axes:
    """Empty for a call that has no meaning."""
    call, axes = call_of(case), []
    try:
        plan = call.lower(case.shape)
    except Refused:
        return ()
    for position, own in plan.axes:
        axis = Axis(position - len(case.shape), own.in_size, own.out_size)
        if isinstance(own, FixedAxis) and isinstance(call, FixedPool):
            axis = replace(axis, k=own.kernel, s=own.stride, p=own.padding, d=own.dilation)
            axis = replace(axis, ceil_mode=call.ceil_mode, stride_given=bool(call.stride))
            axis = replace(axis, count_include_pad=own.count_include_pad)
        axes.append(axis)
    return tuple(axes)


def length(a: Axis) -> int:
    return out_length(a.n, a.k, a.s, a.p, a.d, a.ceil_mode) if a.k else a.m


def bounds(a: Axis) -> tuple[Array, Array]:
    """Where each window starts, and where it stops."""
    if a.k:
        return a.i * a.s - a.p, a.i * a.s - a.p + a.extent
    return a.i * a.n // a.m, -(-(a.i + 1) * a.n // a.m)


def source(a: Axis, taps: Array) -> Array:
    """The element that each tap reads, or -1."""
    return np.where((taps >= 0) & (taps < a.n), taps, -1)


def count(a: Axis, start: Array, stop: Array) -> Array:
    """This axis's factor of the divisor."""
    counted = a.p if a.count_include_pad else 0
    return np.asarray(np.minimum(stop, a.n + counted) - np.maximum(start, -counted))


def product(counts: Sequence[Array]) -> Array:
    return np.asarray(reduce(np.multiply.outer, counts)).ravel()


def divisor(counts: Sequence[Array], override: int | None) -> Array:
    return np.full(product(counts).shape, override) if override else product(counts)


def quotient(total: Array, by: Array) -> Array:
    if is_integral(total.dtype):
        return np.asarray((total - np.fmod(total, by)) // by)
    return np.asarray(total / by)


def lowest(dtype: DType) -> Any:
    return np.iinfo(dtype).min if is_integral(dtype) else -np.inf


def first(marked: Array) -> Array:
    return np.asarray(marked.argmax(axis=-1))


def last(marked: Array) -> Array:
    return np.asarray(marked.shape[-1] - 1 - first(marked[..., ::-1]))


@dataclass(frozen=True)
class Table:
    """A row for each output and a column for each tap, both in row-major order.

    A tap is `read`, or lies in the `padding` or in the `overhang` of ceil_mode past it, or is
    none of these since its window is shorter than others. `kernel` has the columns' own shape.
    """

    axes: Axes
    kernel: Shape
    index: Array
    read: Array
    padding: Array
    overhang: Array
    counts: Sequence[Array]

    @property
    def lengths(self) -> Shape:
        return tuple(a.n for a in self.axes)


@dataclass(frozen=True)
class Winners:
    """For each plane and output of a max pool. `column` is the winner's place in its window."""

    table: Table
    value: Array
    column: Array
    index: Array
    is_lowest: Array
    channels: int

    @property
    def plane(self) -> Array:
        return np.arange(len(self.index))[:, None]


@dataclass(frozen=True)
class Steps:
    # The arguments as the output size takes them, and then as the windows do.
    given: Callable[[Axes], Axes] = unchanged
    length: Callable[[Axis], int] = length
    placed: Callable[[Axes], Axes] = unchanged
    bounds: Callable[[Axis], tuple[Array, Array]] = bounds
    source: Callable[[Axis, Array], Array] = source
    read: Callable[[Array], Array] = unchanged
    loaded: Callable[[Array], Array] = unchanged
    stored: Callable[[Array], Array] = unchanged
    # Averages
    count: Callable[[Axis, Array, Array], Array] = count
    divisor: Callable[[Sequence[Array], int | None], Array] = divisor
    total: Callable[[Array], Array] = lambda rows: rows.sum(axis=-1)
    quotient: Callable[[Array, Array], Array] = quotient
    # Maxima. `zeros` marks the taps outside the input that take part, as 0.
    zeros: Callable[[Table], Array] = lambda table: np.zeros_like(table.read)
    key: Callable[[Array], Array] = unchanged
    tie: Callable[[Array, Table], Array] = lambda marked, table: first(marked)
    # From the NaNs and the taps that are read: those that are compared, and the NaNs that win.
    rivals: Callable[[Array, Array], Array] = lambda nan, read: read
    nans: Callable[[Array, Array], Array] = lambda nan, read: nan
    nan_tie: Callable[[Array], Array] = last
    initial: Callable[[DType], Any] = lowest
    index: Callable[[Winners], Array] = lambda winners: winners.index
    reported: Callable[[Winners], Array] = lambda winners: winners.index
    # Gradients. `shares` takes the winner of each window and all that equal it.
    shares: Callable[[Array, Array], Array] | None = None
    add_up: Callable[[Array, Array, int], Array] = add_up


def _outer(join: Any, tables: Sequence[Array]) -> Array:
    def joined(a: Array, b: Array) -> Array:
        both = join(a[:, None, :, None], b[None, :, None, :])
        return np.asarray(both.reshape(len(a) * len(b), -1))

    return reduce(joined, tables)


def table_of(axes: Axes, steps: Steps) -> Table | None:
    """None if there is no output, or far too much to read."""
    axes = [a if a.m == (m := steps.length(a)) else replace(a, m=m) for a in steps.given(axes)]
    if min(a.m for a in axes) < 1:
        return None
    axes = steps.placed(axes)
    ranges = [steps.bounds(a) for a in axes]
    pairs = list(zip(axes, ranges, strict=True))
    kernel = tuple(max(-(int((start - stop).min()) // a.d), 1) for a, (start, stop) in pairs)
    if math.prod(kernel) * math.prod(a.m for a in axes) > _MOST_TAPS:
        return None
    index, read, present, padded, pitch = [], [], [], [], math.prod(a.n for a in axes)
    for (a, (start, stop)), width in zip(pairs, kernel, strict=True):
        taps, pitch = start[:, None] + np.arange(width) * a.d, pitch // a.n
        sources = steps.source(a, taps)
        index.append(np.maximum(sources, 0) * pitch)
        present.append(taps < stop[:, None])
        read.append(present[-1] & (sources >= 0))
        padded.append(present[-1] & (taps < a.n + a.p))
    inside, within, whole = (_outer(np.logical_and, each) for each in (read, padded, present))
    counts = [steps.count(a, *each) for a, each in pairs]
    outside = within & ~inside, whole & ~within & ~inside
    return Table(axes, kernel, _outer(np.add, index), steps.read(inside), *outside, counts)


def _winners(
    x: Array, table: Table, steps: Steps, case: Case, dtype: DType
) -> tuple[Winners, Array]:
    """Also the taps that equal the winner."""
    zeros = steps.zeros(table)
    rows = np.where(table.read, x[:, table.index], 0)
    nan, keys = rows != rows, steps.key(rows)
    takes_part = steps.rivals(nan, table.read | zeros)
    top = np.where(takes_part & ~nan, keys, lowest(keys.dtype)).max(axis=-1, keepdims=True)
    equal, nans = takes_part & (keys == top), steps.nans(nan, table.read)
    column = np.where(nans.any(axis=-1), steps.nan_tie(nans), steps.tie(equal, table))
    value = np.take_along_axis(rows, column[..., None], axis=-1)[..., 0]
    value = np.where((equal | nans).any(axis=-1), value, lowest(dtype))
    initial = steps.initial(dtype)
    is_lowest = value <= initial
    value = np.where(value < initial, initial, value)
    index = np.where(table.read, table.index, -1)[np.arange(len(table.index)), column]
    found = Winners(table, value, column, index, is_lowest, case.shape[-len(table.axes) - 1])
    return replace(found, index=steps.index(found)), equal


def _planes(values: Array, rank: int) -> Array:
    wide = values if is_integral(values.dtype) else widen(values)
    return wide.reshape(-1, math.prod(values.shape[-rank:]))


def _forward(case: Case, x: Array, table: Table, steps: Steps) -> list[Array]:
    planes = steps.loaded(_planes(x, len(table.axes)))
    if call_of(case).is_max:
        winners = _winners(planes, table, steps, case, x.dtype)[0]
        return [steps.stored(winners.value), steps.reported(winners)]
    total = steps.total(np.where(table.read, planes[:, table.index], 0))
    by = steps.divisor(table.counts, getattr(case.call, "divisor_override", None))
    return [steps.stored(steps.quotient(total, by))]


def _backward(case: Case, operands: Mapping[str, Array], table: Table, steps: Steps) -> Array:
    rank, size = len(table.axes), math.prod(table.lengths)
    grad = widen(steps.loaded(_planes(operands["grad_output"], rank)))
    if call_of(case).is_max:
        x = operands["x"]
        winners, equal = _winners(steps.loaded(_planes(x, rank)), table, steps, case, x.dtype)
        if steps.shares is None:
            return steps.add_up(winners.index, grad, size)
        chosen = np.arange(equal.shape[-1]) == winners.column[..., None]
        shares = steps.shares(chosen, equal | chosen)
    else:
        by = steps.divisor(table.counts, getattr(case.call, "divisor_override", None))
        shares = 1 / by[:, None] * np.ones(table.read.shape)
    terms = np.where(shares != 0, grad[..., None] * shares, 0)
    return steps.add_up(table.index[table.read][None], terms[:, table.read], size)


def predict(case: Case, operands: Mapping[str, Array], steps: Steps) -> Prediction:
    axes = axes_of(case)
    table = table_of(axes, steps)
    if table is None:
        return Prediction()
    out = tuple(a.m for a in table.axes)
    reads = (table.read | steps.zeros(table)).any(axis=-1).reshape(out)
    unread = None if reads.all() else np.asarray(~reads)
    if not case.operator.backward:
        shape = case.shape[: -len(out)] + out
        results = _forward(case, operands["x"], table, steps)
        return Prediction(tuple(each.reshape(shape) for each in results), unread)
    if out != case.forward_shape[-len(out) :]:
        return Prediction()
    total = steps.stored(_backward(case, operands, table, steps))
    return Prediction((total.reshape(case.shape),), unread)
