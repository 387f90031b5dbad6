from dataclasses import dataclass

import numpy as np

from opconform.spec.answers import Bits, Expectation, Ruling, Standing
from opconform.spec.operator import Operator
from opconform.spec.rules import Refused


@dataclass(frozen=True)
class Unfold:
    dimension: int
    size: int
    step: int
    mode = ""

    def nominal_shape(self, shape):
        has_axis = -len(shape) <= self.dimension < len(shape)
        if not (has_axis and 0 < self.size <= shape[self.dimension] and self.step > 0):
            raise Refused("unfold.windows.1", "no window fits")
        lengths = list(shape)
        lengths[self.dimension] = (shape[self.dimension] - self.size) // self.step + 1
        return (*lengths, self.size)

    def ruling(self, shape, strides, dtype, *, backward):
        if not (shape and self.size):
            return Ruling(Standing.UNDEFINED, "unfold.windows.1")
        try:
            self.nominal_shape(shape)
        except Refused as refusal:
            return Ruling(Standing.INVALID, refusal.rule)
        return Ruling(Standing.VALID, "unfold.windows.1")


def expect(call, x):
    axis = call.dimension % x.ndim
    starts = np.arange(call.nominal_shape(x.shape)[axis]) * call.step
    every = np.lib.stride_tricks.sliding_window_view(x, call.size, axis)
    return Expectation(Bits(every.take(starts, axis)))


OPERATORS = {
    "unfold": Operator(
        edition=3,
        call=Unfold,
        leading=("x", "dimension", "size", "step"),
        pytorch="unfold_copy",
        expect=expect,
    )
}
