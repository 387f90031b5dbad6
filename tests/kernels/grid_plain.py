"""A correct grid_sample in a user's style, in small steps that a wrong kernel can override.

Only the checks of the arguments come from the spec. Each step is given the call as `c`.
"""

import itertools
import math
from types import SimpleNamespace

import numpy as np

from opconform.spec.grid.call import GridSample
from opconform.spec.operator import Operand


class PlainGrid:
    """Float64 throughout. It folds the coordinate, and then loops over the corners."""

    def real(self, c):
        return np.float64

    def points(self, c, grid):
        """The grid's values for each axis of the input, with a row for each batch."""
        rows = grid.reshape(len(grid), -1, c.rank).astype(self.real(c))
        return [rows[..., k] for k in reversed(range(c.rank))]

    def coordinate(self, c, g, n):
        return (g + 1) / 2 * (n - 1) if c.align_corners else ((g + 1) * n - 1) / 2

    def scale(self, c, n):
        return (n - 1) / 2 if c.align_corners else n / 2

    def mirror(self, c, at, n):
        """The reflected coordinate, and its slope."""
        low, span = (0, n - 1) if c.align_corners else (-0.5, n)
        if not span:
            return np.zeros_like(at), np.zeros_like(at)
        turn = np.abs(at - low) % (2 * span)
        slope = np.where(at < low, -1, 1) * np.where(turn < span, 1, -1)
        return np.where(turn < span, turn, 2 * span - turn) + low, slope

    def clip(self, c, at, n):
        return at.clip(0, n - 1), (at > 0) & (at < n - 1)

    def fold(self, c, at, n):
        """The coordinate that is sampled, and its slope."""
        if c.padding_mode == "zeros" or c.mode == "bicubic":
            return at, np.ones_like(at)
        at, sign = self.mirror(c, at, n) if c.padding_mode == "reflection" else (at, 1)
        at, moves = self.clip(c, at, n)
        return at, sign * moves

    def whole(self, c, at):
        return np.nan_to_num(at.astype(np.float64)).clip(-(2**52), 2**52).astype(np.int64)

    def nearest(self, c, at):
        return np.rint(at)

    def floor(self, c, at):
        return np.floor(at)

    def source(self, c, tap, n):
        """The pixel that a tap reads. One outside the input reads 0."""
        if c.mode != "bicubic" or c.padding_mode == "zeros":
            return tap
        if c.padding_mode == "reflection":
            tap = self.whole(c, self.mirror(c, tap.astype(np.float64), n)[0])
        return tap.clip(0, n - 1)

    def cubic_a(self, c):
        return -0.75

    def weights(self, c, t):
        """Those of the taps in order, and their derivatives."""
        if c.mode == "bilinear":
            return [1 - t, t], [-np.ones_like(t), np.ones_like(t)]
        a, u = self.cubic_a(c), 1 - t
        inner = [((a + 2) * d - (a + 3)) * d * d + 1 for d in (t, u)]
        steep = [(3 * (a + 2) * d - 2 * (a + 3)) * d for d in (t, u)]
        slopes = [a * u * (u - 2 * t), steep[0], -steep[1], a * t * (2 * u - t)]
        return [a * t * u * u, *inner, a * u * t * t], slopes

    def taps(self, c, g, n):
        """For each tap of one axis: its pixel, its weight, and how that changes with `g`."""
        at, slope = self.fold(c, self.coordinate(c, g, n), n)
        if c.mode == "nearest":
            return [(self.whole(c, self.nearest(c, at)), np.ones_like(at), np.zeros_like(at))]
        floor = self.floor(c, at)
        weights, slopes = self.weights(c, at - floor)
        first, chain = self.whole(c, floor) - (c.mode == "bicubic"), slope * self.scale(c, n)
        return [
            (self.source(c, first + k, n), weights[k], slopes[k] * chain.astype(at.dtype))
            for k in range(len(weights))
        ]

    def inside(self, c, source, n):
        return (source >= 0) & (source < n)

    def read(self, c, x, sources):
        """Of shape (batch, points, channels); the index of those pixels; and which exist."""
        pairs = list(zip(sources, c.lengths, strict=True))
        inside = np.logical_and.reduce([self.inside(c, each, n) for each, n in pairs])[..., None]
        index = np.arange(len(x))[:, None], *(each.clip(0, n - 1) for each, n in pairs)
        return np.where(inside, np.moveaxis(x, 1, -1)[index], 0), index, inside

    def tables(self, c, grid):
        return [self.taps(c, g, n) for g, n in zip(self.points(c, grid), c.lengths, strict=True)]

    def corners(self, c, grid):
        return (zip(*corner, strict=True) for corner in itertools.product(*self.tables(c, grid)))

    def sample(self, c, x, grid):
        terms = [
            self.read(c, x, sources)[0] * math.prod(weights)[..., None]
            for sources, weights, _ in self.corners(c, grid)
        ]
        return sum(terms[1:], terms[0])

    def add(self, c, total, index, terms):
        np.add.at(total, index, terms)

    def gradients(self, c, grad, x, grid):
        """`grad` and the first result have their channels last."""
        grad_x = np.zeros((len(x), *c.lengths, x.shape[1]), x.dtype)
        grad_grid = np.zeros((*grad.shape[:2], c.rank), x.dtype)
        for sources, weights, slopes in self.corners(c, grid):
            values, index, inside = self.read(c, x, sources)
            self.add(c, grad_x, index, np.where(inside, grad * math.prod(weights)[..., None], 0))
            for k in range(c.rank if c.mode != "nearest" else 0):
                change = math.prod([*weights[:k], slopes[k], *weights[k + 1 :]])
                grad_grid[..., c.rank - 1 - k] += (grad * values).sum(axis=-1) * change
        return grad_x, grad_grid

    def _lowered(self, x, grid, options, **more):
        call = GridSample(Operand(grid.shape, grid.dtype.name), **options)
        out = call.out_shape(x.shape, x.dtype)
        c = SimpleNamespace(**vars(call), **more, dtype=x.dtype, lengths=x.shape[2:])
        c.rank = x.ndim - 2
        return c, out

    @np.errstate(all="ignore")
    def grid_sample(self, x, grid, **options):
        c, out = self._lowered(x, grid, options, backward=False)
        if 0 in out:
            return np.zeros(out, x.dtype)
        y = self.sample(c, x.astype(self.real(c)), grid)
        return np.array(y.swapaxes(1, 2), x.dtype, order="C").reshape(out)

    @np.errstate(all="ignore")
    def grid_sample_backward(self, grad_output, x, grid, **options):
        c, out = self._lowered(x, grid, options, backward=True)
        if 0 in out:
            return np.zeros_like(x), np.zeros_like(grid)
        grad = grad_output.reshape(*out[:2], -1).swapaxes(1, 2).astype(self.real(c))
        grad_x, grad_grid = self.gradients(c, grad, x.astype(self.real(c)), grid)
        grad_x = np.array(np.moveaxis(grad_x, -1, 1), x.dtype, order="C")
        return grad_x, grad_grid.astype(x.dtype).reshape(grid.shape)
