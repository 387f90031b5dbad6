"""PyTorch's pad, and its gradient."""

from collections.abc import Iterator
from dataclasses import replace

from opconform.spec.dtypes import DType, Shape
from opconform.spec.operator import Copy, Operator
from opconform.spec.pad.answers import expect, expect_backward, source_index
from opconform.spec.pad.call import Pad


def _other(call: Pad, shape: Shape) -> Pad:
    if call.value is not None:
        return replace(call, value=int(not call.value))
    amounts = tuple(call.pad)
    pairs = zip(amounts[1::2], amounts[::2], strict=False)
    return replace(call, pad=tuple(amount for pair in pairs for amount in pair))


def _copies(call: Pad, shape: Shape, dtype: DType) -> Iterator[Copy]:
    plan = call.lower(shape)
    yield Copy({at: source_index(axis) for at, axis in plan.passes}, call.element(plan, dtype))


_PAD = Operator(
    edition=1,
    call=Pad,
    leading=("x", "pad"),
    options={"mode": "constant", "value": None},
    pytorch="nn.functional.pad",
    expect=expect,
    earlier=_other,
    resembles=lambda name, parameters: "pad" in parameters,
    copies=_copies,
)
OPERATORS = {
    "pad": _PAD,
    "pad_backward": _PAD.gradient(
        "pad",
        leading=("grad_output", "input_shape", "pad"),
        options={"mode": "constant"},
        expect=expect_backward,
    ),
}
