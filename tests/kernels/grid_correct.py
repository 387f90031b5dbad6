"""Correct grid_sample kernels that are written differently from ours, and from each other."""

import numpy as np

from kernels.grid_plain import PlainGrid


class Float32(PlainGrid):
    """Float32 throughout, with no fused operation, and the grid halved first."""

    def real(self, c):
        return np.float64 if c.dtype == np.float64 else np.float32

    def coordinate(self, c, g, n):
        return (g / 2 + 0.5) * (n - 1) if c.align_corners else (g / 2 + 0.5) * n - 0.5


class NestedLerps(Float32):
    """The coordinate is g * a + b, and bilinear is a + (b - a) * t along each axis in turn."""

    def coordinate(self, c, g, n):
        return g * self.scale(c, n) + (n - 1) / 2

    def sample(self, c, x, grid):
        if c.mode != "bilinear":
            return super().sample(c, x, grid)
        tables = self.tables(c, grid)

        def blend(sources):
            if len(sources) == c.rank:
                return self.read(c, x, sources)[0]
            (low, _, _), (high, t, _) = tables[len(sources)]
            a, b = blend([*sources, low]), blend([*sources, high])
            return a + (b - a) * t[..., None]

        return blend([])


class ExtendedImage(PlainGrid):
    """Bilinear never folds its coordinate: each tap reads the endlessly extended image."""

    def source(self, c, tap, n):
        if c.padding_mode != "reflection":
            return tap.clip(0, n - 1) if c.padding_mode == "border" else tap
        period = max(2 * n - 2, 1) if c.align_corners else 2 * n
        return np.minimum(tap % period, period - (not c.align_corners) - tap % period)

    def fold(self, c, at, n):
        # The slope at a whole coordinate is that to the right of the folded one.
        if c.mode == "bilinear" and not c.backward:
            return at, np.ones_like(at)
        return super().fold(c, at, n)


class Polynomials(Float32):
    """The weights are a matrix times the powers of t, and gradients add up in the stored type."""

    LINEAR = ((1, -1), (0, 1))
    CUBIC = (
        (0, -0.75, 1.5, -0.75),
        (1, 0, -2.25, 1.25),
        (0, 0.75, 1.5, -1.25),
        (0, 0, -0.75, 0.75),
    )

    def weights(self, c, t):
        rows = self.CUBIC if c.mode == "bicubic" else self.LINEAR
        weights = [sum(k * t**power for power, k in enumerate(row)) for row in rows]
        slopes = [sum(k * p * t ** (p - 1) for p, k in enumerate(row) if p) for row in rows]
        return weights, slopes

    def add(self, c, total, index, terms):
        stored = total.astype(c.dtype)
        np.add.at(stored, index, terms.astype(c.dtype))
        total[...] = stored


class DenseRows(PlainGrid):
    """Each point has a dense row of weights for each axis, and einsum does the rest."""

    def _rows(self, c, grid, which):
        """`which` is 1 for the weights, and 2 for their slopes."""
        return [
            sum((tap[0][..., None] == np.arange(n)) * tap[which][..., None] for tap in taps)
            for taps, n in zip(self.tables(c, grid), c.lengths, strict=True)
        ]

    def _suits(self, c, x, grid, *more):
        finite = all(np.isfinite(each).all() for each in (x, *more))
        return finite and c.mode != "nearest" and x[0].size * grid.size < 2**20

    def _subscripts(self, c):
        axes = "dhw"[-c.rank :]
        return f"nc{axes}", ",".join(f"np{axis}" for axis in axes), f"n{axes}c"

    def sample(self, c, x, grid):
        if not self._suits(c, x, grid):
            return super().sample(c, x, grid)
        image, rows, _ = self._subscripts(c)
        return np.einsum(f"{image},{rows}->npc", x, *self._rows(c, grid, 1))

    def gradients(self, c, grad, x, grid):
        if not self._suits(c, x, grid, grad):
            return super().gradients(c, grad, x, grid)
        image, rows, channels_last = self._subscripts(c)
        weights, slopes = self._rows(c, grid, 1), self._rows(c, grid, 2)
        along = [
            np.einsum(
                f"npc,{image},{rows}->np", grad, x, *weights[:k], slopes[k], *weights[k + 1 :]
            )
            for k in reversed(range(c.rank))
        ]
        return np.einsum(f"npc,{rows}->{channels_last}", grad, *weights), np.stack(along, axis=-1)
