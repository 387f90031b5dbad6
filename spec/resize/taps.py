"""The tap table that a convention gives one axis."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from opconform.spec.caching import by_axis, shared
from opconform.spec.dtypes import Array
from opconform.spec.resize.convention import Axis, Border, Convention, Filter, Order, Rounding
from opconform.spec.taps import Table, Taps, Weights, adaptive_windows, copy_taps

_WEIGHTS = {
    Filter.LINEAR: Weights.LINEAR,
    Filter.CUBIC: Weights.CURVED,
    Filter.LANCZOS: Weights.CURVED,
}


def coordinates(axis: Axis) -> Array:
    """Each operation is rounded to the convention's precision, in the order written here."""
    real, steps = np.dtype(axis.convention.precision).type, axis.steps
    position = np.arange(axis.out_size).astype(real) + real(steps.offset)
    if axis.convention.order is Order.RUNNING:
        position[1:] = 1
        scaled = np.cumsum(position * real(steps.step))
    elif axis.convention.order is Order.FUSED:
        scaled = position.astype(np.float64) * steps.step
    else:
        scaled = position * real(steps.step) / real(steps.divisor)
    return np.asarray(scaled - real(steps.shift), real).astype(np.float64)


_ROUND: dict[Rounding, Callable[[Array], Array]] = {
    Rounding.FLOOR: np.floor,
    Rounding.CEIL: np.ceil,
    Rounding.HALF_UP: lambda coordinate: np.floor(coordinate + 0.5),
    Rounding.HALF_DOWN: lambda coordinate: np.ceil(coordinate - 0.5),
    Rounding.HALF_EVEN: np.rint,
}


@by_axis
def nearest_index(axis: Axis) -> Array:
    """Rules resize.nearest.1, resize.nearest.2 and convention.rounding.1."""
    index = _ROUND[axis.convention.rounding](coordinates(axis)).astype(np.int64)
    return shared(np.minimum(np.maximum(index, 0), axis.in_size - 1))


def filter_weight(convention: Convention, distance: Array, stretch: float) -> Array:
    """Rules resize.linear.2, resize.cubic.1, resize.lanczos.1 and convention.filter.1."""
    d: Array = np.abs(distance / stretch)
    a, lobes = convention.cubic_a, convention.lobes
    if convention.filter is Filter.LINEAR:
        return np.where(d < 1, 1 - d, 0)
    if convention.filter is Filter.CUBIC:
        inner = ((a + 2) * d - (a + 3)) * d * d + 1
        outer = ((a * d - 5 * a) * d + 8 * a) * d - 4 * a
        return np.where(d < 1, inner, np.where(d < 2, outer, 0))
    if convention.filter is Filter.COVERAGE:
        return np.asarray(np.clip((stretch + 1) / 2 - np.abs(distance), 0, min(stretch, 1)))
    return np.where(d < lobes, np.sinc(d) * np.sinc(d / lobes), 0)


def filter_taps(axis: Axis, coordinate: Array) -> Taps:
    """The filter centred on each coordinate (rule resize.antialias.1)."""
    steps = axis.steps
    first = np.floor(coordinate - steps.radius).astype(np.int64) + 1
    source = first[:, None] + np.arange(steps.taps)
    weight = filter_weight(axis.convention, source - coordinate[:, None], steps.stretch)
    last = np.maximum(np.floor(coordinate + steps.radius).astype(np.int64), first)
    bordered = _bordered(axis, first, last, weight)
    return replace(bordered, coordinate=coordinate, stretch=steps.stretch)


def _bins(axis: Axis) -> tuple[Array, Array]:
    """Rule resize.area.1."""
    start, stop = adaptive_windows(axis.in_size, axis.out_size)
    return start, stop - 1


def _windows(axis: Axis) -> tuple[Array, Array]:
    """Rule convention.filter.2."""
    c, reach = coordinates(axis), int(axis.steps.radius)
    before = np.where(c - reach < -1, 1, reach)
    after = np.where(c + reach > axis.in_size, (axis.in_size - c).astype(np.int64), reach)
    centre = np.floor(c).astype(np.int64)
    return centre - before, centre + after


def span(axis: Axis) -> tuple[Array, Array]:
    """The first and last source of each output before any border, with a hair to spare."""
    if axis.convention.filter is Filter.NEAREST:
        return (nearest_index(axis),) * 2
    if axis.convention.filter in _MEANS:
        return _MEANS[axis.convention.filter](axis)
    c, steps = coordinates(axis), axis.steps
    hair = (np.abs(c) + steps.shift) * 2.0**-20
    return np.floor(c - hair - steps.radius) + 1, np.floor(c + hair + steps.radius)


def _bordered(axis: Axis, first: Array, last: Array, weight: Array) -> Taps:
    """Drops the taps that lie outside the input, or moves them onto its edge or its margin."""
    edge, (rows, count) = axis.sources - 1, weight.shape
    wanted = first[:, None] + np.arange(axis.margin, axis.margin + count)
    source = np.minimum(np.maximum(wanted, 0), edge)
    if axis.convention.border is Border.DROP:
        weight = np.where(source == wanted, weight, 0)
    gain: Array | float = 1.0
    if axis.convention.normalises:
        total = weight.sum(axis=1, keepdims=True)
        weight = weight / total
        # Dividing by a small sum of few weights magnifies their errors (rule convention.border.1).
        if axis.convention.border is Border.DROP and not axis.convention.antialias:
            gain = 1 / np.minimum(np.abs(total[:, 0]), 1)
    start, kept = source[:, :1], min(count, axis.sources)
    slot = (source - start + kept * np.arange(rows)[:, None]).ravel()
    merged = magnitude = np.bincount(slot, weight.ravel(), rows * kept).reshape(rows, kept)
    kind = _WEIGHTS.get(axis.convention.filter, Weights.SHARES)
    if kind is Weights.CURVED:  # no other has negative weights
        magnitude = np.bincount(slot, np.abs(weight).ravel(), rows * kept).reshape(rows, kept)
    table = Table(axis.sources, np.minimum(start + np.arange(kept), edge), merged)
    last = np.minimum(np.maximum(last + axis.margin, 0), edge)
    return Taps(table, magnitude, start[:, 0], last, kind, gain=gain)


def fixed_point(weight: Array, limit: int) -> Array:
    """Each weight as the multiple of 2^-P that rule resize.uint8.1 makes of it."""
    largest = weight.max()
    places = max(p for p in range(23) if int(0.5 + largest * 2**p) < limit)
    return np.asarray(np.trunc(weight * 2**places + np.copysign(0.5, weight)) / 2**places)


_MEANS = {Filter.BINS: _bins, Filter.WINDOW: _windows}


@by_axis
def taps(axis: Axis) -> Taps:
    """The table of a non-empty axis. Where `axis.is_nan`, its one weight of 1 stands for NaN."""
    convention = axis.convention
    if axis.is_nan:
        return copy_taps(np.array([axis.in_size - 1]), axis.in_size)
    if convention.filter is Filter.NEAREST:
        return copy_taps(nearest_index(axis), axis.in_size)
    if convention.filter in _MEANS:
        first, last = span(axis)
        inside = np.arange((last - first).max() + 1) <= (last - first)[:, None]
        built = _bordered(axis, first, last, inside.astype(np.float64))
    else:
        built = filter_taps(axis, coordinates(axis))
    if not convention.is_fixed:
        return built
    weight = fixed_point(built.table.weight, convention.weight_limit)
    return replace(built, table=replace(built.table, weight=weight))
