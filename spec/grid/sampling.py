"""The steps from a grid value to the sources that it reads, in exact arithmetic."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opconform.spec.dtypes import Array


class Reads(NamedTuple):
    """Arrays of the shape (axis, tap, point). A source of -1 is a zero.

    `slope` is the derivative of `weight` by the coordinate.
    """

    source: Array
    weight: Array
    slope: Array


@dataclass(frozen=True)
class Sampling:
    """Each step is a method, so that a subclass can put a mistake in its place.

    `g` and `c` have a row for each spatial axis, in the input's order, and a column for each
    point. `n` has the lengths of those axes, and broadcasts against the array beside it.
    """

    mode: str = "bilinear"
    padding_mode: str = "zeros"
    align_corners: bool = False
    cubic: float = -0.75

    def rows(self, grid: Array) -> Array:
        """Rule grid.shape.1: the grid holds x first. This is also its own way back."""
        return grid[::-1]

    def scale(self, n: Array) -> Array:
        """The derivative of a coordinate by its grid value."""
        return (n - 1) / 2 if self.align_corners else n / 2

    def coordinate(self, g: Array, n: Array) -> Array:
        """Rule grid.coordinate.1."""
        return np.asarray(g * ((n - 1) / 2 if self.align_corners else n / 2) + (n - 1) / 2)

    def fold(self, c: Array, n: Array) -> tuple[Array, Array]:
        """Rule grid.padding.2: the coordinate that is read, and its derivative by `c`."""
        sign = np.ones(c.shape)
        if self.padding_mode == "zeros":
            return c, sign
        if self.padding_mode == "reflection":
            low, span = (0.0, np.maximum(n - 1, 1)) if self.align_corners else (-0.5, n)
            place = c - low - np.floor((c - low) / (2 * span)) * (2 * span)
            sign[place > span] = -1
            c = np.minimum(place, 2 * span - place) + low
        return np.minimum(np.maximum(c, 0), n - 1), sign * ((c > 0) & (c < n - 1))

    def source(self, i: Array, n: Array) -> Array:
        """Rule grid.padding.1: the source at index `i` of the endless image, or -1 for a zero."""
        if self.padding_mode == "zeros":
            return np.where((i >= 0) & (i < n), i, -1)
        if self.padding_mode == "border":
            return np.asarray(np.minimum(np.maximum(i, 0), n - 1))
        period = np.maximum(2 * n - 2, 1) if self.align_corners else 2 * n
        place = i % period
        return np.asarray(
            np.where(place < n, place, period - place - (0 if self.align_corners else 1))
        )

    def rounded(self, c: Array) -> Array:
        """Rule grid.nearest.1: half to even."""
        return np.asarray(np.rint(c))

    def placed(self, c: Array, n: Array) -> tuple[Array, Array]:
        """Like `fold`, except that bicubic pads its taps and leaves the coordinate alone."""
        return (c, np.ones(c.shape)) if self.mode == "bicubic" else self.fold(c, n)

    def weights(self, t: Array) -> tuple[Array, Array]:
        """The weights of the taps and their slopes, at a fraction of the shape (axis, 1, point)."""
        if self.mode == "bilinear":
            slope = np.array([[-1.0], [1.0]])
            return t * slope + np.array([[1.0], [0.0]]), slope
        a, square = self.cubic, t * t
        # A row for each tap, with its coefficients of 1, t, t^2 and t^3.
        terms = np.array(
            [[0, a, -2 * a, a], [1, 0, -a - 3, a + 2], [0, -a, 2 * a + 3, -a - 2], [0, 0, a, -a]]
        )
        powers = np.concatenate([np.ones(t.shape), t, square, square * t], axis=1)
        return terms @ powers, (terms[:, 1:] * (1, 2, 3)) @ powers[:, :3]

    def reads(self, c: Array, n: Array) -> Reads:
        """Rules grid.nearest.1, grid.bilinear.1 and grid.bicubic.1."""
        c, sign = self.placed(c, n)
        c, n = c[:, None], n[:, None]
        if self.mode == "nearest":
            index = self.source(self.rounded(c).astype(np.int64), n)
            return Reads(index, np.ones(c.shape), np.zeros(c.shape))
        whole = np.floor(c)
        weight, slope = self.weights(c - whole)
        taps = weight.shape[1]
        index = whole.astype(np.int64) + np.arange(1 - taps // 2, 1 + taps // 2)[:, None]
        return Reads(self.source(index, n), weight, slope * sign[:, None])
