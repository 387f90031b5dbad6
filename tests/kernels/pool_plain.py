"""Correct pools in a user's style, in small steps that a wrong kernel can override.

Only the checks of the arguments come from the spec. Each step is given the call as `c`, and one of
its axes as `a`. Arrays have one leading axis, of planes.
"""

import math
from functools import partial, reduce
from types import SimpleNamespace

import numpy as np

from opconform.spec.dtypes import FLOATS
from opconform.spec.operators import OPERATORS


def outer(join, tables):
    """From a table of (outputs, taps) for each axis, one over all the axes in row-major order."""

    def joined(a, b):
        both = join(a[:, None, :, None], b[None, :, None, :])
        return both.reshape(len(a) * len(b), -1)

    return reduce(joined, tables)


def lowest(dtype):
    return np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf


class PlainPool:
    """Copies each window out into a row, and reduces the rows in float64."""

    def each_axis(self, c, name):
        given = getattr(c, name) or (c.kernel_size if name == "stride" else 0)
        return [int(each) for each in np.broadcast_to(given, c.rank)]

    def length(self, c, a):
        room = a.n + 2 * a.p - a.d * (a.k - 1) - 1
        m = (room + (a.s - 1) * c.ceil_mode) // a.s + 1
        return m - 1 if c.ceil_mode and (m - 1) * a.s >= a.n + a.p else m

    def axes(self, c):
        if c.adaptive:
            return [SimpleNamespace(n=n, m=m) for n, m in zip(c.lengths, c.out, strict=True)]
        given = (self.each_axis(c, n) for n in ("kernel_size", "stride", "padding", "dilation"))
        rows = zip(c.lengths, *given, strict=True)
        axes = [SimpleNamespace(n=n, k=k, s=s, p=p, d=d) for n, k, s, p, d in rows]
        return [SimpleNamespace(**vars(a), m=self.length(c, a)) for a in axes]

    def bins(self, c, a):
        i = np.arange(a.m)
        return i * a.n // a.m, -(-(i + 1) * a.n // a.m)

    def window(self, c, a):
        """The taps of each output. Those outside the input are not read."""
        if not c.adaptive:
            return np.arange(a.m)[:, None] * a.s - a.p + np.arange(a.k) * a.d
        start, end = self.bins(c, a)
        taps = start[:, None] + np.arange(max((end - start).max(), 1))
        return np.where(taps < end[:, None], taps, -1)

    def inside(self, c, a, taps):
        return (taps >= 0) & (taps < a.n)

    def count(self, c, a):
        taps = self.window(c, a)
        if c.count_include_pad and not c.adaptive:
            return (taps < a.n + a.p).sum(axis=1)
        return self.inside(c, a, taps).sum(axis=1)

    def divisor(self, c, axes):
        counts = reduce(np.multiply.outer, [self.count(c, a) for a in axes]).ravel()
        return counts if c.divisor_override is None else np.full_like(counts, c.divisor_override)

    def table(self, c, axes):
        """The flat index of each tap of each output, and whether it is read."""
        windows = [self.window(c, a) for a in axes]
        inside = [self.inside(c, a, taps) for a, taps in zip(axes, windows, strict=True)]
        pitches = [math.prod(c.lengths[at + 1 :]) for at in range(c.rank)]
        steps = zip(axes, windows, pitches, strict=True)
        flat = outer(np.add, [taps.clip(0, a.n - 1) * pitch for a, taps, pitch in steps])
        return flat, outer(np.logical_and, inside)

    def divide(self, c, total, divisor):
        if c.dtype.kind != "i":
            return total / divisor
        return (total - np.fmod(total, divisor)) // divisor

    def average(self, c, axes, x):
        flat, read = self.table(c, axes)
        x = x if c.dtype.kind == "i" else x.astype(np.float64)
        total = np.where(read, x.reshape(len(x), -1)[:, flat], 0).sum(axis=-1)
        return self.divide(c, total, self.divisor(c, axes))

    def winner(self, c, values, read):
        """The place in each row of the last NaN, or else of the first maximum."""
        top = np.where(read, values, lowest(values.dtype)).max(axis=-1, keepdims=True)
        nan = read & (values != values)
        last_nan = nan.shape[-1] - 1 - nan[..., ::-1].argmax(axis=-1)
        return np.where(nan.any(axis=-1), last_nan, (read & (values == top)).argmax(axis=-1))

    def maximum(self, c, axes, x):
        """The values and their indices."""
        flat, read = self.table(c, axes)
        x = x.reshape(len(x), -1)
        wide = x if c.dtype.kind in "iu" else x.astype(np.float64)
        index = flat[np.arange(len(flat)), self.winner(c, wide[:, flat], read)]
        values = np.take_along_axis(x, index, axis=1)
        values[:, ~read.any(axis=1)], index[:, ~read.any(axis=1)] = lowest(c.dtype), -1
        return values, index

    def scatter(self, c, index, terms):
        """Both have a row for each plane."""
        total = np.zeros((len(terms), math.prod(c.lengths)))
        np.add.at(total, (np.arange(len(terms))[:, None], index), terms)
        return total

    def average_backward(self, c, axes, grad):
        flat, read = self.table(c, axes)
        share = grad.reshape(len(grad), -1).astype(np.float64) / self.divisor(c, axes)
        output, tap = np.nonzero(read)
        return self.scatter(c, flat[output, tap][None], share[:, output])

    def maximum_backward(self, c, axes, grad, x):
        terms = grad.reshape(len(grad), -1).astype(np.float64)
        return self.scatter(c, self.maximum(c, axes, x)[1], terms)

    def planes(self, c, array):
        return array.reshape(-1, *array.shape[-c.rank :])

    def _lowered(self, op, shape, array, size, options):
        operator = OPERATORS[op]
        call = operator.call(size, **options)
        out, kind, rank = call.nominal_shape(tuple(shape)), call.kind, call.rank
        if array.dtype.name not in (*FLOATS, *call.dtypes(operator.backward)):
            raise NotImplementedError(f"no {op} of {array.dtype}")
        defaults = {"stride": None, "padding": 0, "dilation": 1, "ceil_mode": False}
        defaults |= {"count_include_pad": True, "divisor_override": None, "return_indices": False}
        c = SimpleNamespace(**defaults | options, kernel_size=size, rank=rank, dtype=array.dtype)
        c.adaptive, c.averages = kind.startswith("adaptive"), not call.is_max
        c.backward, c.strides = operator.backward, array.strides
        c.shape, c.lengths, c.out = tuple(shape), tuple(shape[-rank:]), out[-rank:]
        return c

    @np.errstate(all="ignore")
    def forward(self, op, x, size, **options):
        c = self._lowered(op, x.shape, x, size, options)
        axes = self.axes(c)
        shape = (*x.shape[: -c.rank], *(a.m for a in axes))
        if 0 in shape:
            values, index = np.zeros(shape), np.zeros(shape)
        elif c.averages:
            values = self.average(c, axes, self.planes(c, x))
        else:
            values, index = self.maximum(c, axes, self.planes(c, x))
        y = np.array(values, x.dtype).reshape(shape)
        return (y, np.array(index, np.int64).reshape(shape)) if c.return_indices else y

    @np.errstate(all="ignore")
    def backward(self, op, grad_output, x, size, **options):
        """For an average, `x` is only a shape."""
        c = self._lowered(op, getattr(x, "shape", x), grad_output, size, options)
        if not grad_output.size:
            return np.zeros(c.shape, c.dtype)
        axes, grad = self.axes(c), self.planes(c, grad_output)
        if c.averages:
            total = self.average_backward(c, axes, grad)
        else:
            total = self.maximum_backward(c, axes, grad, self.planes(c, x))
        return np.array(total, c.dtype).reshape(c.shape)

    def __getattr__(self, name):
        if name not in OPERATORS or OPERATORS[name].family != "pool":
            raise AttributeError(name)
        return partial(self.backward if name.endswith("backward") else self.forward, name)
