"""Tap tables: along one axis, each output is a weighted sum of a few neighbouring sources."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from opconform.spec.dtypes import Array

# Up to this many entries, a table is applied as a matrix, which takes one NumPy call.
_DENSE_LIMIT = 1 << 12


class Weights(Enum):
    """How a table's weights are worked out, which says how far rounding can move them."""

    SHARES = "ones, or the shares of a mean"
    LINEAR = "a straight line through the coordinate"
    CURVED = "a polynomial or a sinc, which can be negative"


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
        lead, size = x.shape[:-1], self.in_size if transposed else len(self.index)
        y: Array
        if not x.size:
            y = np.zeros((*lead, size))
        elif len(self.index) * self.in_size <= _DENSE_LIMIT:
            y = x.reshape(-1, x.shape[-1]).dot(self.matrix if transposed else self.matrix.T)
        elif transposed:
            rows = x.reshape(-1, x.shape[-1], 1)
            flat = self.index + self.in_size * np.arange(len(rows))[:, None, None]
            y = np.bincount(flat.ravel(), (rows * self.weight).ravel(), len(rows) * self.in_size)
        else:
            y = np.einsum("...it,it->...i", x.take(self.index, axis=-1), self.weight)
        return y.reshape(*lead, size).swapaxes(position, -1)


@dataclass(frozen=True, eq=False)
class Taps:
    """A table, with what the error bound needs to know about how it came to be.

    `magnitude` is like the weights, but taps that a border merged add their absolute values.
    `first` and `last` enclose each output's taps, zero weights included. `coordinate` is where
    the filter was centred, or None where no rounding goes into the choice of weights.
    `gain` is the factor by which rescaling has magnified the errors of each output's weights.
    `margin` is how many sources beyond its taps an output may read, with a weight of zero.
    """

    table: Table
    magnitude: Array
    first: Array
    last: Array
    weights: Weights = Weights.SHARES
    coordinate: Array | None = None
    stretch: float = 1.0
    gain: Array | float = 1.0
    margin: int = 1

    @property
    def count(self) -> int:
        return int(self.table.index.shape[1])


def copy_taps(index: Array, in_size: int) -> Taps:
    """The table of a copy. An index of -1 reads nothing."""
    weight = (index >= 0).astype(np.float64)[:, None]
    index = np.maximum(index, 0)
    return Taps(Table(in_size, index[:, None], weight), weight, index, index)


def adaptive_windows(in_size: int, out_size: int) -> tuple[Array, Array]:
    """Where each window of an adaptive pool starts and stops, in integer arithmetic."""
    edges = np.arange(out_size + 1) * in_size
    return edges[:-1] // max(out_size, 1), -(-edges[1:] // max(out_size, 1))
