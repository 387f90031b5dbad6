"""Resize by a convention, which PyTorch does not have, and its gradient."""

from opconform.spec.operator import Operator
from opconform.spec.resample import Resample
from opconform.spec.resize_answers import expect, expect_backward

OPERATORS = {
    "resize": Operator(
        family="resize",
        call=Resample,
        leading=("x", "shape", "convention"),
        expect=lambda call, x, shape, dtype: expect(call, x),
    ),
    "resize_backward": Operator(
        family="resize",
        call=Resample,
        leading=("grad_output", "input_shape", "convention"),
        expect=lambda call, grad, shape, dtype: expect_backward(call, grad, shape),
        backward=True,
    ),
}
