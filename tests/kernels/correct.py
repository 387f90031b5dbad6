"""Correct kernels that are written differently from ours, and from each other."""

from fractions import Fraction

import numpy as np
import torch

from kernels.plain import Plain
from opconform.implementations.loading.tensors import from_numpy, to_numpy
from opconform.spec.pad.call import Pad


class Lerp(Plain):
    """Float32 throughout, as a + (b - a) * t, and the first axis first."""

    @np.errstate(all="ignore")
    def resize(self, c, x, out):
        real = np.float64 if x.dtype == np.float64 else np.float32
        y = x.astype(real)
        for at in range(2, x.ndim):
            n, scale = x.shape[at], c.scale_factor and c.scale_factor[at - 2]
            step, i = real(self.step(c, n, out[at], scale)), np.arange(out[at], dtype=real)
            place = i * step if c.align_corners else np.maximum((i + 0.5) * step - 0.5, 0)
            low = np.minimum(place.astype(np.int64), n - 1)
            t = np.minimum(place - low.astype(real), 1).reshape(-1, *[1] * (x.ndim - at - 1))
            a, b = y.take(low, at), y.take(np.minimum(low + 1, n - 1), at)
            y = a + (b - a) * t
        return y.astype(x.dtype)


class ExactIntegers(Plain):
    def taps(self, c, n, m, scale):
        step = Fraction(n, m)
        if scale and not c.recompute_scale_factor:
            step = 1 / Fraction(scale)
        doubled = 2 * np.arange(m).astype(object) + (c.mode == "nearest-exact")
        index = (doubled * step.numerator // (2 * step.denominator)).astype(np.int64)
        return np.minimum(index, n - 1)[:, None], np.ones((m, 1))


class NumpyPad(Plain):
    def pad(self, x, pad, mode="constant", value=None):
        call = Pad(pad, mode, value)
        constant = call.element(call.lower(x.shape), x.dtype)
        if min(pad, default=0) < 0 or not (x.size and x.ndim):
            raise NotImplementedError("numpy.pad does not crop")
        widths = [(0, 0)] * (x.ndim - len(pad) // 2) + list(np.reshape(pad, (-1, 2))[::-1])
        if mode == "constant":
            return np.pad(x, np.array(widths, int), constant_values=constant)
        return np.pad(
            x, np.array(widths, int), {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
        )


class DenseTorch(Plain):
    def interpolate(self, x, **options):
        return to_numpy(torch.nn.functional.interpolate(from_numpy(x.copy()), **options))

    def pad(self, x, pad, mode="constant", value=None):
        return to_numpy(torch.nn.functional.pad(from_numpy(x.copy()), pad, mode, value))
