"""Tap tables: along one axis, each output is a weighted sum of a few neighbouring sources."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from opconform.spec.convention import Axis, Border, Convention, Filter, Integer
from opconform.spec.dtypes import Array

# Up to this many entries, a table is applied as a matrix, which takes one NumPy call.
_DENSE_LIMIT = 1 << 12


@dataclass(frozen=True, eq=False)
class Table:
    """Output i is the sum over t of `weight[i, t] * source[index[i, t]]`."""

    in_size: int
    index: Array
    weight: Array

    @cached_property
    def matrix(self) -> Array:
        rows = len(self.index)
        flat = self.index + self.in_size * np.arange(rows)[:, None]
        sums = np.bincount(flat.ravel(), self.weight.ravel(), rows * self.in_size)
        return sums.reshape(rows, self.in_size)

    def apply(self, x: Array, position: int, *, transposed: bool = False) -> Array:
        """The table, or its transpose, applied along one axis of finite float64 values."""
        x = x.swapaxes(position, -1)
        lead = x.shape[:-1]
        y: Array
        if not x.size:
            y = np.zeros((*lead, self.in_size if transposed else len(self.index)))
        elif len(self.index) * self.in_size <= _DENSE_LIMIT:
            y = np.dot(x.reshape(-1, x.shape[-1]), self.matrix if transposed else self.matrix.T)
        elif transposed:
            rows = x.reshape(-1, x.shape[-1], 1)
            flat = self.index + self.in_size * np.arange(len(rows))[:, None, None]
            y = np.bincount(flat.ravel(), (rows * self.weight).ravel(), len(rows) * self.in_size)
        else:
            y = np.einsum("...it,it->...i", x.take(self.index, axis=-1), self.weight)
        size = self.in_size if transposed else len(self.index)
        return y.reshape(*lead, size).swapaxes(position, -1)


@dataclass(frozen=True, eq=False)
class Taps:
    """A table, with what the error bound needs to know about how it came to be.

    `magnitude` is like the weights, but taps that a border merged add their absolute values.
    `first` and `last` enclose each output's taps, zero weights included. `coordinate` is where
    the filter was centred, or None where no rounding goes into the choice of weights.
    """

    table: Table
    magnitude: Array
    first: Array
    last: Array
    filter: Filter = Filter.NEAREST
    coordinate: Array | None = None
    stretch: float = 1.0

    @property
    def count(self) -> int:
        return int(self.table.index.shape[1])


def copy_taps(index: Array, in_size: int) -> Taps:
    """The table of a copy. An index of -1 reads nothing."""
    weight = (index >= 0).astype(np.float64)[:, None]
    index = np.maximum(index, 0)
    return Taps(Table(in_size, index[:, None], weight), weight, index, index)


def coordinates(axis: Axis) -> Array:
    """Each operation is rounded to the convention's precision, in the order written here."""
    real, steps = np.dtype(axis.convention.precision).type, axis.steps
    position = np.arange(axis.out_size).astype(real) + real(steps.offset)
    return np.asarray(position * real(steps.step) - real(steps.shift), np.float64)


def nearest_index(axis: Axis) -> Array:
    """Rules resize.nearest.1 and resize.nearest.2."""
    return np.minimum(np.floor(coordinates(axis)).astype(np.int64), axis.in_size - 1)


def filter_weight(convention: Convention, distance: Array) -> Array:
    """Rules resize.linear.2, resize.cubic.1 and resize.lanczos.1."""
    d: Array = np.abs(distance)
    a = convention.cubic_a
    if convention.filter is Filter.LINEAR:
        return np.where(d < 1, 1 - d, 0)
    if convention.filter is Filter.CUBIC:
        inner = ((a + 2) * d - (a + 3)) * d * d + 1
        outer = ((a * d - 5 * a) * d + 8 * a) * d - 4 * a
        return np.where(d < 1, inner, np.where(d < 2, outer, 0))
    return np.where(d < 3, np.sinc(d) * np.sinc(d / 3), 0)


def filter_taps(axis: Axis, coordinate: Array) -> Taps:
    """The filter centred on each coordinate, and its border (rule resize.antialias.1)."""
    convention, steps = axis.convention, axis.steps
    first = np.floor(coordinate - steps.radius).astype(np.int64) + 1
    source = first[:, None] + np.arange(steps.taps)
    weight = filter_weight(convention, (source - coordinate[:, None]) / steps.stretch)
    if convention.border is Border.DROP:
        weight = np.where((source >= 0) & (source < axis.in_size), weight, 0)
        weight /= weight.sum(axis=1, keepdims=True)
    last = np.maximum(np.floor(coordinate + steps.radius).astype(np.int64), first)
    merged = _merged(axis, first, last, weight)
    return replace(merged, coordinate=coordinate, stretch=steps.stretch)


def _bin_taps(axis: Axis) -> Taps:
    """Rule resize.area.1."""
    i = np.arange(axis.out_size)
    first = i * axis.in_size // axis.out_size
    count = -(-(i + 1) * axis.in_size // axis.out_size) - first
    weight = (np.arange(count.max()) < count[:, None]) / count[:, None]
    return _merged(axis, first, first + count - 1, weight)


def _merged(axis: Axis, first: Array, last: Array, weight: Array) -> Taps:
    """Moves the taps that lie outside the input onto its edge."""
    edge, (rows, count) = axis.in_size - 1, weight.shape
    source = np.minimum(np.maximum(first[:, None] + np.arange(count), 0), edge)
    start, kept = source[:, :1], min(count, axis.in_size)
    slot = (source - start + kept * np.arange(rows)[:, None]).ravel()
    merged, magnitude = (
        np.bincount(slot, each.ravel(), rows * kept).reshape(rows, kept)
        for each in (weight, np.abs(weight))
    )
    table = Table(axis.in_size, np.minimum(start + np.arange(kept), edge), merged)
    last = np.minimum(np.maximum(last, 0), edge)
    return Taps(table, magnitude, start[:, 0], last, axis.convention.filter)


def fixed_point(weight: Array) -> Array:
    """Each weight as the multiple of 2^-P that rule resize.uint8.1 makes of it."""
    largest = weight.max()
    places = max(p for p in range(23) if int(0.5 + largest * 2**p) < 2**15)
    return np.asarray(np.trunc(weight * 2**places + np.copysign(0.5, weight)) / 2**places)


def _build(axis: Axis) -> Taps:
    if axis.convention.filter is Filter.NEAREST:
        return copy_taps(nearest_index(axis), axis.in_size)
    if axis.convention.filter is Filter.BINS:
        return _bin_taps(axis)
    built = filter_taps(axis, coordinates(axis))
    if axis.convention.integer is Integer.FIXED_POINT:
        return replace(built, table=replace(built.table, weight=fixed_point(built.table.weight)))
    return built


_build_small = lru_cache(maxsize=2048)(_build)


def taps(axis: Axis) -> Taps:
    """The table of a non-empty axis. Only small ones are cached, which bounds the memory."""
    return _build_small(axis) if axis.in_size + axis.out_size <= 256 else _build(axis)
