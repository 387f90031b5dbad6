"""Correct pools that are written differently from ours, and from each other."""

import itertools
import math

import numpy as np

from kernels.pool_plain import PlainPool, lowest


def working_type(dtype):
    if dtype.kind in "iu":
        return dtype
    return np.dtype(np.float64 if dtype == np.float64 else np.float32)


class Separable(PlainPool):
    """One pass for each axis in float32: a mean of means, and a maximum of maxima."""

    def _share(self, c, a, at):
        """An override is spent on the first axis."""
        if c.divisor_override is None:
            return self.count(c, a)
        return np.full(a.m, 1 if at else c.divisor_override)

    def average(self, c, axes, x):
        if c.dtype.kind == "i":
            return super().average(c, axes, x)
        y = x.astype(working_type(c.dtype))
        for at, a in enumerate(axes):
            taps = self.window(c, a)
            rows = y.swapaxes(at + 1, -1).take(taps, axis=-1, mode="clip")
            total = np.where(self.inside(c, a, taps), rows, 0).sum(axis=-1)
            y = (total / self._share(c, a, at).astype(y.dtype)).swapaxes(at + 1, -1)
        return y

    def average_backward(self, c, axes, grad):
        grad = grad.astype(working_type(c.dtype))
        for at, a in enumerate(axes):
            taps = self.window(c, a)
            share = (grad.swapaxes(at + 1, -1) / self._share(c, a, at).astype(grad.dtype)).T
            output, tap = np.nonzero(self.inside(c, a, taps))
            total = np.zeros((a.n, *share.shape[1:]), share.dtype)
            np.add.at(total, taps[output, tap], share[output])
            grad = total.T.swapaxes(at + 1, -1)
        return grad

    def maximum(self, c, axes, x):
        y = x.astype(working_type(c.dtype))
        index = np.broadcast_to(np.arange(x[0].size).reshape(c.lengths), x.shape)
        for at, a in reversed(list(enumerate(axes, 1))):
            taps, y, index = self.window(c, a), y.swapaxes(at, -1), index.swapaxes(at, -1)
            read, taps = self.inside(c, a, taps), taps.clip(0, a.n - 1)
            best = taps[np.arange(a.m), self.winner(c, y[..., taps], read)]
            y, index = (np.take_along_axis(each, best, axis=-1) for each in (y, index))
            y[..., ~read.any(axis=1)] = lowest(y.dtype)
            y, index = y.swapaxes(at, -1), index.swapaxes(at, -1)
        return y, index.reshape(len(x), -1)


class SummedArea(PlainPool):
    """Differences of running sums, which are exact: values are cut into slices of 32 bits."""

    def _box_sums(self, whole, ranges):
        for at, (start, end) in enumerate(ranges, 1):
            table = np.insert(whole.cumsum(axis=at), 0, 0, axis=at)
            whole = table.take(end, at) - table.take(start, at)
        return whole

    def _sums(self, values, ranges):
        rest, slices = np.where(np.isfinite(values), values, 0), []
        while rest.any() or not slices:
            unit = np.frexp(np.abs(rest).max())[1] - 32
            whole = np.trunc(np.ldexp(rest, -unit))
            rest = rest - np.ldexp(whole, unit)
            slices.append(np.ldexp(self._box_sums(whole.astype(np.int64), ranges) * 1.0, unit))
        total = sum(reversed(slices))
        for special in (np.inf, -np.inf, np.nan):
            marked = np.isnan(values) if np.isnan(special) else values == special
            if marked.any():
                total = total + np.where(self._box_sums(marked, ranges), special, 0)
        return total

    def _ranges(self, c, a):
        if c.adaptive:
            return self.bins(c, a)
        start = np.arange(a.m) * a.s - a.p
        return start.clip(0), (start + a.k).clip(0, a.n)

    def average(self, c, axes, x):
        ranges = [self._ranges(c, a) for a in axes]
        exact = c.dtype.kind == "i"
        total = self._box_sums(x, ranges) if exact else self._sums(x.astype(np.float64), ranges)
        return self.divide(c, total.reshape(len(x), -1), self.divisor(c, axes))

    def average_backward(self, c, axes, grad):
        """Each input gathers from the run of outputs that hold it."""
        runs = []
        for a in axes:
            (start, end), j = self._ranges(c, a), np.arange(a.n)
            runs.append((end.searchsorted(j, "right"), start.searchsorted(j, "right")))
        share = grad.astype(np.float64) / self.divisor(c, axes).reshape(grad.shape[1:])
        return self._sums(share, runs)


class Sliding(PlainPool):
    """A loop over the kernel's offsets, in float32, and a product with the reciprocal."""

    def _offsets(self, c, axes):
        """For each: the flat source of every output, and whether that is read."""
        windows = [self.window(c, a).T for a in axes]
        for taps in itertools.product(*windows):
            read = math.prod(
                np.ix_(*(self.inside(c, a, t) * 1 for a, t in zip(axes, taps, strict=True)))
            )
            yield np.ravel_multi_index(np.ix_(*taps), c.lengths, "clip").ravel(), read.ravel() > 0

    def average(self, c, axes, x):
        x = x.reshape(len(x), -1).astype(working_type(c.dtype))
        divisor = self.divisor(c, axes).astype(x.dtype)
        total = np.zeros((len(x), len(divisor)), x.dtype)
        for source, read in self._offsets(c, axes):
            np.add(total, x[:, source], out=total, where=read)
        return self.divide(c, total, divisor) if c.dtype.kind == "i" else total * (1 / divisor)

    def average_backward(self, c, axes, grad):
        real = working_type(c.dtype)
        share = grad.reshape(len(grad), -1).astype(real) * (1 / self.divisor(c, axes).astype(real))
        total = np.zeros((math.prod(c.lengths), len(grad)), real)
        for source, read in self._offsets(c, axes):
            np.add.at(total, source[read], share.T[read])
        return total.T

    def maximum(self, c, axes, x):
        x = x.reshape(len(x), -1).astype(working_type(c.dtype))
        best = np.full((len(x), math.prod(a.m for a in axes)), lowest(x.dtype), x.dtype)
        index = np.full(best.shape, -1)
        for source, read in self._offsets(c, axes):
            value = x[:, source]
            wins = read & ((value > best) | (value != value) | (index < 0))
            best, index = np.where(wins, value, best), np.where(wins, source, index)
        return best, index.clip(0)


class Matrices(PlainPool):
    """A dense matrix of ones for each axis, and for a maximum a stable sort."""

    def _matrix(self, c, a):
        taps, ones = self.window(c, a), np.zeros((a.m, a.n))
        output, tap = np.nonzero(self.inside(c, a, taps))
        ones[output, taps[output, tap]] = 1
        return ones

    def _suits(self, c, axes, values):
        small = all(a.m * a.n <= 2**20 for a in axes)
        return small and c.dtype.kind != "i" and np.isfinite(values.astype(np.float64)).all()

    def average(self, c, axes, x):
        if not self._suits(c, axes, x):
            return super().average(c, axes, x)
        y = x.astype(working_type(c.dtype))
        for a in axes:
            y = np.tensordot(y, self._matrix(c, a).astype(y.dtype), (1, 1))
        return y.reshape(len(x), -1) / self.divisor(c, axes).astype(y.dtype)

    def average_backward(self, c, axes, grad):
        if not self._suits(c, axes, grad):
            return super().average_backward(c, axes, grad)
        real = working_type(c.dtype)
        y = grad.astype(real) / self.divisor(c, axes).reshape(grad.shape[1:]).astype(real)
        for a in axes:
            y = np.tensordot(y, self._matrix(c, a).astype(real), (1, 0))
        return y

    def winner(self, c, values, read):
        place, nan = np.arange(values.shape[-1]), values != values
        keys = np.where(nan, place, -place), np.where(nan, 0, values), nan, read
        return np.lexsort(np.broadcast_arrays(*keys))[..., -1]


class DividesFirst(PlainPool):
    """Each tap is weighed before it is added, from the last to the first, in float32.

    Gradients are added up in the stored type, as atomic additions on a GPU are.
    """

    def average(self, c, axes, x):
        if c.dtype.kind == "i":
            return super().average(c, axes, x)
        (flat, read), real = self.table(c, axes), working_type(c.dtype)
        rows = np.where(read, x.reshape(len(x), -1).astype(real)[:, flat], 0)
        terms = rows / self.divisor(c, axes).astype(real)[:, None]
        return terms[..., ::-1].cumsum(axis=-1)[..., -1]

    def scatter(self, c, index, terms):
        total = np.zeros((len(terms), math.prod(c.lengths)), c.dtype)
        at = np.arange(len(terms))[:, None], index[:, ::-1]
        np.add.at(total, at, terms[:, ::-1].astype(c.dtype))
        return total
