"""The points of a grid over an input, and how far rounding may move each (rule grid.bound.1)."""

import math
from functools import cached_property

import numpy as np

from opconform.spec.bound import Roundoff
from opconform.spec.dtypes import Array, Shape, float_info
from opconform.spec.grid.sampling import Reads, Sampling

# A point this far outside reads only padding, whatever the mode.
_OUTSIDE = 4
# A grid value counts as exact only if it is a multiple of this.
_FINEST = 64


def crossed(factors: Array | list[Array], join: np.ufunc = np.multiply) -> Array:
    """Factors of the shape (tap, point), one for each axis, as an array (tap, tap, ..., point)."""
    product = factors[0]
    for factor in factors[1:]:
        product = join(product[..., None, :], factor)
    return np.asarray(product)


class Points:
    """The points of all images in one row. An array of values has the shape (channel, point).

    `lost` marks those that are not judged (rule grid.finite.1). They are moved to the origin.
    """

    @np.errstate(all="ignore")
    def __init__(self, sampling: Sampling, shape: Shape, grid: Array, unit: Roundoff) -> None:
        self.sampling, self.unit, self.shape = sampling, unit, shape
        self.rank, self._grid_shape = len(shape) - 2, grid.shape
        self.n = n = np.array(shape[2:])[:, None]
        self.g = sampling.rows(grid.reshape(-1, self.rank).T).astype(np.float64, order="C")
        self.c = sampling.coordinate(self.g, n)
        self.slip = 3 * unit.coordinate * (np.abs(self.c) + n)
        self._is_coarse = unit.coordinate >= unit.store > 0  # rule quirk.half-grid.1
        self.lost = np.zeros(self.g.shape[1], bool)
        if not self.slip.max() < 0.01:
            self._tame(float(float_info(grid.dtype).max))

    def _tame(self, largest: float) -> None:
        """Brings the points that are far outside to the edge, where they read the same."""
        n, unit = self.n, self.unit
        if self._is_coarse:
            largest = min(largest, 2**16)
        overflows = ~((np.abs(self.g) + 1) * n < largest / 2)
        if self.sampling.padding_mode == "reflection":
            overflows |= np.abs(self.g) >= 2**31
        else:
            far = (self.c + self.slip < -_OUTSIDE) | (self.c - self.slip > n + _OUTSIDE)
            self.c = np.where(far, np.where(self.c < 0, -_OUTSIDE, n + _OUTSIDE) + 0.25, self.c)
            self.slip = np.where(far, unit.coordinate, self.slip)
        self.lost = np.asarray((overflows | ~(self.slip < 1)).any(axis=0))
        self.c = np.where(self.lost, 0.0, self.c)
        self.slip = np.where(self.lost, unit.coordinate, self.slip)

    @cached_property
    @np.errstate(all="ignore")
    def doubt(self) -> Array:
        """The slip, but 0 where a coordinate is exact in any order of steps (rule grid.exact.1)."""
        scaled = self.g * _FINEST
        is_round = (scaled == np.rint(scaled)) & (np.abs(scaled) < 2**31)
        if not is_round.any():
            return np.asarray(self.slip)
        whole = np.where(is_round, scaled, 0).astype(np.int64) | _FINEST
        steps = (np.abs(self.g) + 4) * self.n * _FINEST / (whole & -whole)
        return np.where(is_round & (steps * self.unit.coordinate <= 1), 0.0, self.slip)

    @property
    def drift(self) -> Array:
        """The slip that a bound allows for. In half precision it is too large to give for free."""
        return self.doubt if self._is_coarse else self.slip

    @cached_property
    def reads(self) -> Reads:
        return self.sampling.reads(self.c, self.n)

    @cached_property
    def _starts(self) -> Array:
        """Where each point's image starts, in a channel of `extended`."""
        images = np.arange(self.shape[0]) * math.prod(n + 1 for n in self.shape[2:])
        return images.repeat(self.g.shape[1] // self.shape[0])

    def places(self, sources: Array) -> Array:
        """Sources of the shape (axis, tap, point), as places in a channel of `extended`."""
        lengths = self.shape[2:]
        steps = [math.prod(n + 1 for n in lengths[axis + 1 :]) for axis in range(self.rank)]
        parts = (sources + 1) * np.array(steps)[:, None, None]
        parts[0] += self._starts
        return crossed(parts, np.add)

    @cached_property
    def taps(self) -> Array:
        return self.places(self.reads.source)

    @cached_property
    def window(self) -> Array:
        """The places that a point may read, once it slips. A short row repeats its last."""
        centre, reach = self.sampling.placed(self.c, self.n)[0], self.reads.source.shape[1] // 2
        low = np.floor(centre - self.slip).astype(np.int64)[:, None] + (1 - reach)
        high = np.floor(centre + self.slip).astype(np.int64)[:, None] + reach
        if (width := int((high - low).max()) + 1) == 2 * reach:
            return self.taps
        indices = np.minimum(low + np.arange(width)[:, None], high)
        return self.places(self.sampling.source(indices, self.n[:, None]))

    def _inner(self) -> tuple[slice, ...]:
        return (slice(None), slice(None), *[slice(1, None)] * self.rank)

    def _extended_shape(self) -> Shape:
        return (self.shape[1], self.shape[0], *(n + 1 for n in self.shape[2:]))

    def extended(self, x: Array) -> Array:
        """A row for each channel, with a zero before each axis of each image."""
        padded = np.zeros(self._extended_shape(), x.dtype)
        padded[self._inner()] = x.swapaxes(0, 1)
        return padded.reshape(self.shape[1], -1)

    def added(self, places: Array, terms: Array) -> Array:
        """An array like the input, with the sums of terms of the shape (channel, ..., point)."""
        shape = self._extended_shape()
        size = math.prod(shape)
        starts = np.arange(0, size, size // shape[0]).reshape(-1, *[1] * places.ndim)
        every = places + starts
        sums = np.bincount(every.ravel(), np.broadcast_to(terms, every.shape).ravel(), size)
        return sums.reshape(shape)[self._inner()].swapaxes(0, 1)

    def by_point(self, y: Array) -> Array:
        """An array like the output, as values."""
        return y.swapaxes(0, 1).reshape(self.shape[1], -1)

    def as_output(self, values: Array) -> Array:
        return values.reshape(len(values), *self._grid_shape[:-1]).swapaxes(0, 1)

    def as_grid(self, rows: Array) -> Array:
        return self.sampling.rows(rows).T.reshape(self._grid_shape)
