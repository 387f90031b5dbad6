"""PyTorch's pad, and its gradient."""

from dataclasses import replace

from opconform.spec.dtypes import Shape
from opconform.spec.operator import Operator
from opconform.spec.pad import Pad
from opconform.spec.pad_answers import expect, expect_backward


def _other(call: Pad, shape: Shape) -> Pad:
    if call.value is not None:
        return replace(call, value=int(not call.value))
    amounts = tuple(call.pad)
    pairs = zip(amounts[1::2], amounts[::2], strict=False)
    return replace(call, pad=tuple(amount for pair in pairs for amount in pair))


_FORWARD = Operator(
    family="pad",
    call=Pad,
    leading=("x", "pad"),
    options={"mode": "constant", "value": None},
    pytorch="nn.functional.pad",
    expect=lambda call, x, shape, dtype: expect(call, x),
    earlier=_other,
)
OPERATORS = {
    "pad": _FORWARD,
    "pad_backward": replace(
        _FORWARD,
        leading=("grad_output", "input_shape", "pad"),
        options={"mode": "constant"},
        expect=lambda call, grad, shape, dtype: expect_backward(call, grad, shape),
        backward=True,
    ),
}
