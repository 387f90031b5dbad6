"""The exact result of a set of tap tables, and the error that a correct kernel may make.

The derivations are rules accuracy.bound.1 (forward) and accuracy.bound.2 (backward).
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from opconform.spec.answers import Near
from opconform.spec.dtypes import (
    DTYPES,
    Array,
    DType,
    component,
    components,
    float_info,
    is_integral,
    saturation,
    value_range,
    working,
)
from opconform.spec.taps import Table, Taps, Weights

Passes: TypeAlias = Sequence[tuple[int, Taps]]


@dataclass(frozen=True)
class Roundoff:
    """The relative error of one operation: on a coordinate, in a sum, and on storing a value.

    `flushed` is the most that flushing a term to zero loses; `underflow`, that storing does.
    `largest` is the most that a sum can hold. With `skips_zeros`, a gradient's bound counts only
    the terms that are not zero: adding zero is exact, and a coarse bound has no room to spare.
    """

    coordinate: float
    sum: float
    store: float
    flushed: float
    underflow: float
    largest: float = math.inf
    skips_zeros: bool = False


@cache
def roundoff(dtype: DType) -> Roundoff:
    work = float_info(working(dtype))
    # The exact value is itself worked out in float64, so its error adds to the kernel's.
    unit = float(work.eps) / 2 + 2.0**-53
    if is_integral(dtype) or component(dtype) == working(dtype):
        return Roundoff(unit, unit, 0.0, float(work.smallest_normal), 0.0)
    stored = float_info(dtype)
    return Roundoff(
        unit,
        unit,
        float(stored.eps) / 2,
        float(work.smallest_normal),
        float(stored.smallest_subnormal),
    )


@cache
def summing_in(dtype: DType, accumulator: DType) -> Roundoff:
    """The roundoff of a kernel that keeps its partial sums in a narrow type."""
    narrow = float_info(accumulator)
    usual = roundoff(dtype)
    return replace(
        usual,
        sum=max(usual.sum, float(narrow.eps) / 2),
        flushed=max(usual.flushed, float(narrow.smallest_subnormal)),
        largest=float(narrow.max),
    )


@cache
def half(dtype: DType) -> Roundoff:
    """Rule allow.accumulate.1: weights, products and sums in float16, but not coordinates."""
    summed, stored = summing_in(dtype, DTYPES["float16"]), roundoff(DTYPES["float16"])
    store = max(summed.store, stored.store)
    return replace(summed, coordinate=stored.coordinate, store=store, skips_zeros=True)


class _Surroundings:
    """What lies about the taps of one table. It is the same at every roundoff."""

    def __init__(self, taps: Taps) -> None:
        self._size, self._margin = taps.table.in_size, taps.margin
        self._first, self._last = taps.first, taps.last
        self.absolute = taps.table
        if taps.magnitude is not taps.table.weight:
            self.absolute = Table(taps.table.in_size, taps.table.index, taps.magnitude)

    @cached_property
    def window(self) -> Array:
        """A column for each output: its taps and the margins. A short one repeats its last."""
        low = np.maximum(self._first - self._margin, 0)
        high = np.minimum(self._last + self._margin, self._size - 1)
        return np.asarray(np.minimum(np.arange((high - low).max() + 1)[:, None] + low, high))

    @cached_property
    def pairs(self) -> Array:
        """The first of each two neighbours in the window."""
        return np.asarray(np.minimum(self.window[:-1], self.window[-1] - 1))

    @cached_property
    def reach(self) -> Table:
        """Weight 1 on every source of the window."""
        index = np.ascontiguousarray(self.window.T)
        fresh = np.ones(index.shape)
        fresh[:, 1:] = index[:, 1:] > index[:, :-1]
        return Table(self._size, index, fresh)

    @cached_property
    def readers(self) -> Array:
        return _readers(self.reach)


def _readers(table: Table) -> Array:
    return np.bincount(table.index.ravel(), table.weight.ravel(), table.in_size)


class _Errors:
    """What one table contributes to a bound, at one roundoff."""

    def __init__(self, taps: Taps, around: _Surroundings, unit: Roundoff) -> None:
        self._table, self._stretch, self.around = taps.table, taps.stretch, around
        linear = taps.weights is Weights.LINEAR
        self.weight_operations = 16 if taps.weights is Weights.CURVED else 2
        self.slip = np.zeros(len(taps.first))
        if taps.coordinate is not None:
            reach = np.abs(taps.coordinate) + 0.5 + max(taps.count, 2 if linear else 4)
            self.slip = 3 * unit.coordinate * reach * (1 if linear else 2)
            self.slip = self.slip * taps.gain + (unit.store / 2 if linear else 0.0)

    @cached_property
    def doubt(self) -> Table:
        """The most by which each weight of the window may be off."""
        reach = self.around.reach
        return Table(reach.in_size, reach.index, reach.weight * self.slip[:, None] / self._stretch)

    @cached_property
    def certain(self) -> Table:
        """Weight 1 on the sources whose weight no rounding takes to zero."""
        sure = np.abs(self._table.weight) > self.slip[:, None]
        return Table(self._table.in_size, self._table.index, sure.astype(np.float64))

    @cached_property
    def readers(self) -> Array:
        """How many outputs may read each source."""
        return self.around.readers if self.slip.any() else _readers(self.certain)


_KNOWN: WeakKeyDictionary[Taps, tuple[_Surroundings, dict[Roundoff, _Errors]]] = WeakKeyDictionary()


def _errors(taps: Taps, unit: Roundoff) -> _Errors:
    around, known = _KNOWN.get(taps) or _KNOWN.setdefault(taps, (_Surroundings(taps), {}))
    return known.get(unit) or known.setdefault(unit, _Errors(taps, around, unit))


def _through(x: Array, tables: Iterable[tuple[int, Table]], transposed: bool = False) -> Array:
    for position, table in tables:
        x = table.apply(x, position, transposed=transposed)
    return x


def _along(values: Array, position: int, rank: int) -> Array:
    return values.reshape(-1, *[1] * (rank - position - 1))


def _largest(x: Array, position: int, window: Array) -> Array:
    """The axis goes first, so that NumPy's inner loops are long."""
    taken = np.ascontiguousarray(x.swapaxes(position, 0)).take(window, axis=0)
    return np.asarray(np.maximum.reduce(taken).swapaxes(position, 0))


def _slope_term(x: Array, errors: Sequence[tuple[int, _Errors]]) -> Array | float:
    """A coordinate that slips moves the result by the slip times the steepest step nearby."""
    total: Array | float = 0.0
    for position, along in errors:
        if x.shape[position] == 1 or not along.slip[0]:
            continue
        before = (slice(None),) * position
        steps = np.abs(x[(*before, slice(1, None))] - x[(*before, slice(-1))])
        steps = _largest(steps, position, along.around.pairs) * _along(along.slip, position, x.ndim)
        for other, across in errors:
            if other != position:
                steps = _largest(steps, other, across.around.window)
        total = total + steps
    return total


def finite_part(values: Array) -> tuple[Array, Array | None]:
    """Float64 values with zero for NaN and Inf, and 1 wherever one of those stood."""
    x = components(values).astype(np.float64)
    finite = np.isfinite(x)
    return (x, None) if finite.all() else (np.where(finite, x, 0.0), 1.0 - finite)


def may_overflow(peak: Array, dtype: DType, unit: Roundoff) -> Array:
    """Where a sum whose terms add up to `peak` in size may come out non-finite."""
    return peak > min(value_range(dtype)[1], unit.largest) / 4


def _near(
    dtype: DType,
    exact: Array,
    bound: Array,
    peak: Array,
    lost: Array | None,
    errors: Sequence[tuple[int, _Errors]],
    unit: Roundoff,
    transposed: bool,
) -> Near:
    """Completes a bound with rounding to integers, overflow and non-finite inputs."""
    if is_integral(dtype):
        return Near(dtype, np.clip(exact, *saturation(dtype)), bound + max(len(errors), 1))
    overflows = may_overflow(peak, dtype, unit)
    may = overflows if overflows.any() else None
    if lost is None:
        return Near(dtype, exact, bound, may)
    reached = _through(lost, [(at, each.around.reach) for at, each in errors], transposed) > 0
    if dtype.kind == "c":
        # A complex product mixes the parts, even if one factor is real.
        reached = np.asarray(reached.any(axis=-1, keepdims=True))
    must = _through(lost, [(at, each.certain) for at, each in errors], transposed) > 0
    return Near(dtype, exact, bound, reached if may is None else reached | may, must)


@np.errstate(over="ignore", invalid="ignore")
def forward(values: Array, passes: Passes, unit: Roundoff | None = None) -> Near:
    unit = unit or roundoff(values.dtype)
    x, lost = finite_part(values)
    errors = [(position, _errors(taps, unit)) for position, taps in passes]
    exact = _through(x, [(position, taps.table) for position, taps in passes])
    magnitude = _through(np.abs(x), [(position, each.around.absolute) for position, each in errors])
    if all(taps.coordinate is None for _, taps in passes):
        # A mean is one long sum, divided at the end.
        terms = math.prod(taps.count for _, taps in passes)
        operations = terms + 2 * len(passes)
        peak = magnitude * terms if unit.sum > unit.coordinate or not unit.store else magnitude
    else:
        operations = sum(taps.count for _, taps in passes)
        operations += sum(each.weight_operations for _, each in errors)
        peak = magnitude
    stores = len(passes) + 1
    bound = magnitude * (operations * unit.sum + stores * unit.store) + _slope_term(x, errors)
    bound += operations * unit.flushed + stores * unit.underflow
    return _near(values.dtype, exact, bound, peak, lost, errors, unit, transposed=False)


def rounded(
    values: Array,
    passes: Passes,
    to_integer: Callable[[Array], Array],
    zero_point: int = 0,
    unit: Roundoff | None = None,
) -> Near:
    """Rule convention.integer.1: the integers that a float32 sum within its bound rounds to."""
    unit = unit or roundoff(values.dtype)
    real = forward(values.astype(np.float64), passes, unit)
    # Dequantizing and requantizing are four more operations, on values as large as these.
    slack = real.bound + 4 * unit.sum * (np.abs(real.exact) + abs(zero_point))
    if zero_point:
        slack = slack + forward(values.astype(np.float64) - zero_point, passes, unit).bound
    low, nominal, high = (
        np.clip(to_integer(np.round(real.exact, 9) + side * slack), *saturation(values.dtype))
        for side in (-1, 0, 1)
    )
    return Near(values.dtype, (low + high) / 2, (high - low) / 2 + 0.25, nominal=nominal)


@np.errstate(over="ignore", invalid="ignore")
def backward(values: Array, passes: Passes, unit: Roundoff | None = None) -> Near:
    unit = unit or roundoff(values.dtype)
    grad, lost = finite_part(values)
    errors = [(position, _errors(taps, unit)) for position, taps in passes]
    exact = _through(grad, [(position, taps.table) for position, taps in passes], True)
    magnitude, slack = np.abs(grad), None
    terms: Array | float = 1.0
    for position, each in errors:
        if slack is not None:
            doubted, slack = (
                magnitude + slack,
                _through(slack, [(position, each.around.absolute)], True),
            )
        else:
            doubted = magnitude
        if each.slip[0]:
            added = each.doubt.apply(doubted, position, transposed=True)
            slack = added if slack is None else slack + added
        magnitude = each.around.absolute.apply(magnitude, position, transposed=True)
        terms = terms * _along(each.readers, position, grad.ndim)
    if unit.skips_zeros:
        readers = [(position, each.around.reach) for position, each in errors]
        terms = np.minimum(terms, len(errors) * _through(1.0 * (grad != 0), readers, True))
    operations = terms + sum(each.weight_operations for _, each in errors)
    stores = len(passes) + 1
    bound = magnitude * (operations * unit.sum + stores * unit.store)
    bound += operations * unit.flushed + stores * unit.underflow
    if slack is not None:
        bound += slack
    return _near(values.dtype, exact, bound, magnitude, lost, errors, unit, transposed=True)
