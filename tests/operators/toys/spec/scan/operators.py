from dataclasses import dataclass

import numpy as np

from opconform.spec.answers import Bits, Expectation, Ruling, Standing
from opconform.spec.operator import Operator


@dataclass(frozen=True)
class Cummax:
    dim: int
    mode = ""

    def nominal_shape(self, shape):
        return shape

    def ruling(self, shape, strides, dtype, *, backward):
        if not shape:
            return Ruling(Standing.UNDEFINED, "cummax.axis.1")
        fits = -len(shape) <= self.dim < len(shape)
        return Ruling(Standing.VALID if fits else Standing.INVALID, "cummax.axis.1")


def expect(call, x):
    if not -x.ndim <= call.dim < x.ndim:
        return Expectation(None)
    values = np.maximum.accumulate(x, call.dim)
    places = np.where(x == values, np.indices(x.shape, np.int64)[call.dim], 0)
    return Expectation(Bits(values)), Expectation(Bits(np.maximum.accumulate(places, call.dim)))


OPERATORS = {
    "cummax": Operator(
        edition=3,
        call=Cummax,
        leading=("x", "dim"),
        results=("values", "indices"),
        pytorch="cummax",
        expect=expect,
    )
}
