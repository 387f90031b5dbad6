from dataclasses import dataclass

import numpy as np

from opconform.spec.answers import Bits, Expectation, Ruling, Standing
from opconform.spec.operator import Operand, Operator
from opconform.spec.rules import Refused


@dataclass(frozen=True)
class Mul:
    other: Operand
    mode = ""

    def nominal_shape(self, shape):
        try:
            return np.broadcast_shapes(shape, self.other.shape)
        except ValueError:
            raise Refused("mul.shape.1", "the shapes do not broadcast") from None

    def ruling(self, shape, strides, dtype, *, backward):
        try:
            self.nominal_shape(shape)
        except Refused as refusal:
            return Ruling(Standing.INVALID, refusal.rule)
        # The gradient of a broadcast is a sum, whose bits depend on its order.
        is_sum = backward and shape != self.other.shape
        return Ruling(Standing.UNDEFINED if is_sum else Standing.VALID, "mul.shape.1")


def expect(call, x, other):
    call.nominal_shape(x.shape)
    return Expectation(Bits(np.asarray(x * other)))


def expect_backward(call, grad_output, x, other):
    return tuple(Expectation(Bits(np.asarray(grad_output * each))) for each in (other, x))


MUL = Operator(
    edition=3,
    call=Mul,
    leading=("x", "other"),
    operands=("x", "other"),
    pytorch="mul",
    expect=expect,
)
OPERATORS = {
    "mul": MUL,
    "mul_backward": MUL.gradient(
        "mul", leading=("grad_output", "x", "other"), expect=expect_backward
    ),
}
