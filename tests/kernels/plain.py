"""Correct kernels in a user's style, in small steps that a wrong kernel can override.

Only the checks of the arguments and the cast of a value come from the spec.
"""

from types import SimpleNamespace

import numpy as np

from opconform.implementations.loading.functions import AS_PYTORCH
from opconform.spec.fill.call import cast, check_shape
from opconform.spec.pad.call import Pad
from opconform.spec.resize.interpolate import Interpolate


class Plain:
    def out_shape(self, call, shape):
        return call.out_shape(shape)

    def step(self, c, n, m, scale):
        if c.align_corners:
            return (n - 1) / (m - 1) if m > 1 else 0.0
        keeps = n == m and (c.antialias or "linear" in c.mode or c.dtype == np.uint8)
        if scale is None or c.recompute_scale_factor or (keeps and "nearest" not in c.mode):
            return n / m
        return 1 / scale

    def index(self, c, n, m, step):
        i = np.arange(m, dtype=np.float32) + np.float32(0.5 * (c.mode == "nearest-exact"))
        return np.minimum(np.floor(i * np.float32(step)).astype(np.int64), n - 1)

    def coordinate(self, c, m, step):
        i = np.arange(m)
        return i * step if c.align_corners and not c.antialias else (i + 0.5) * step - 0.5

    def cubic_a(self, c):
        return -0.5 if c.antialias else -0.75

    def filter(self, c, d):
        if c.mode == "lanczos":
            return np.sinc(d) * np.sinc(d / 3) * (d < 3)
        if c.mode != "bicubic":
            return np.maximum(1 - d, 0)
        a = self.cubic_a(c)
        outer = a * (d**3 - 5 * d**2 + 8 * d - 4) * (d < 2)
        return np.where(d < 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, outer)

    def width(self, c, step):
        return max(step, 1) if c.antialias else 1

    def border(self, c, n, source, weight):
        if c.antialias:
            weight = weight * ((source >= 0) & (source < n))
            weight = weight / weight.sum(axis=1, keepdims=True)
        return source.clip(0, n - 1), weight

    def bins(self, c, n, m):
        i = np.arange(m)
        return i * n // m, -(-(i + 1) * n // m)

    def taps(self, c, n, m, scale):
        if c.mode == "area":
            start, end = self.bins(c, n, m)
            source = start[:, None] + np.arange((end - start).max())
            return source.clip(0, n - 1), (source < end[:, None]) / (end - start)[:, None]
        step = self.step(c, n, m, scale)
        if "nearest" in c.mode:
            return self.index(c, n, m, step)[:, None], np.ones((m, 1))
        at, width = self.coordinate(c, m, step)[:, None], self.width(c, step)
        reach = int(np.ceil({"bicubic": 2, "lanczos": 3}.get(c.mode, 1) * width))
        source = np.floor(at).astype(np.int64) + np.arange(1 - reach, reach + 1)
        return self.border(c, n, source, self.filter(c, np.abs(source - at) / width))

    def tables(self, c, shape, out):
        scales = c.scale_factor or [None] * (len(shape) - 2)
        axes = reversed(range(2, len(shape)))
        return [(at, *self.taps(c, shape[at], out[at], scales[at - 2])) for at in axes]

    @np.errstate(all="ignore")
    def weigh(self, c, x, source, weight):
        """Along the last axis."""
        if "nearest" in c.mode:
            return x[..., source[:, 0]]
        return np.where(weight != 0, x[..., source] * weight, 0).sum(axis=-1)

    @np.errstate(all="ignore")
    def scatter(self, c, grad, n, source, weight):
        total = np.zeros((n, *grad.shape[:-1][::-1]))
        output, tap = np.nonzero(weight)
        np.add.at(total, source[output, tap], (grad[..., output] * weight[output, tap]).T)
        return total.T

    def finish(self, c, y):
        with np.errstate(all="ignore"):
            return np.array(y, c.dtype)

    def resize(self, c, x, out):
        y = x if "nearest" in c.mode else x.astype(np.float64)
        for at, source, weight in self.tables(c, x.shape, out):
            y = self.weigh(c, y.swapaxes(at, -1), source, weight).swapaxes(at, -1)
        return self.finish(c, y)

    def _lowered(self, shape, dtype, options):
        call = Interpolate(**options)
        out = self.out_shape(call, shape)
        if dtype.kind in "biuc" and "nearest" not in call.mode:
            raise NotImplementedError("only real floats are interpolated")
        return SimpleNamespace(**vars(call), dtype=dtype, shape=shape, rank=len(shape)), out

    def interpolate(self, x, **options):
        c, out = self._lowered(x.shape, x.dtype, options)
        return np.empty(out, x.dtype) if 0 in out else self.resize(c, x, out)

    def interpolate_backward(self, grad_output, input_shape, **options):
        c, out = self._lowered(input_shape, grad_output.dtype, options)
        if 0 in out:
            return np.zeros(input_shape, grad_output.dtype)
        grad = grad_output.astype(np.float64)
        for at, source, weight in self.tables(c, input_shape, out):
            grad = self.scatter(c, grad.swapaxes(at, -1), input_shape[at], source, weight)
            grad = grad.swapaxes(at, -1)
        return self.finish(c, grad)

    def sources(self, mode, n, before, after):
        """-1 stands for the constant."""
        j = np.arange(-before, n + after)
        if mode == "constant":
            return np.where((j < 0) | (j >= n), -1, j)
        if mode == "replicate":
            return j.clip(0, n - 1)
        if mode == "reflect":
            return n - 1 - np.abs(j % max(2 * n - 2, 1) - (n - 1))
        start, end = max(-before, 0), n + min(after, 0)
        return start + (j - start) % max(end - start, 1)

    def amounts(self, pad, rank):
        return [(rank - 1 - k, pad[2 * k], pad[2 * k + 1]) for k in range(len(pad) // 2)]

    def pad_value(self, call, plan, dtype):
        return call.element(plan, dtype)

    def pad(self, x, pad, mode="constant", value=None):
        call = Pad(pad, mode, value)
        plan = call.lower(x.shape)
        constant = self.pad_value(call, plan, x.dtype)
        for at, before, after in self.amounts(pad, x.ndim):
            x = np.moveaxis(x, at, 0)
            extended = np.concatenate([x, np.full((1, *x.shape[1:]), constant)])
            x = np.moveaxis(extended[self.sources(mode, len(x), before, after)], 0, at)
        return x.copy()

    @np.errstate(all="ignore")
    def pad_backward(self, grad_output, input_shape, pad, mode="constant"):
        Pad(pad, mode).lower(input_shape)
        grad = grad_output.astype(np.result_type(grad_output.dtype, np.float64))
        for at, before, after in self.amounts(pad, len(input_shape)):
            grad, n = np.moveaxis(grad, at, 0), input_shape[at]
            total = np.zeros((n + 1, *grad.shape[1:]), grad.dtype)
            np.add.at(total, self.sources(mode, n, before, after), grad)
            grad = np.moveaxis(total[:n], 0, at)
        return np.array(grad, grad_output.dtype)

    def cast(self, value, dtype):
        return cast(value, dtype)

    def fill_(self, x, value):
        x[...] = self.cast(value, x.dtype)
        return x

    def full(self, shape, value, dtype):
        return self.fill_(np.zeros(check_shape(shape), dtype), value)

    def full_like(self, x, value):
        return self.full(x.shape, value, x.dtype)


def functions(kernels):
    """For `globals().update(...)` in a target's file."""
    return {name: getattr(kernels, name) for name in AS_PYTORCH if hasattr(kernels, name)}
