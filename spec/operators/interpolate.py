"""PyTorch's interpolate, and its gradient."""

from dataclasses import fields, replace

from opconform.spec.dtypes import Shape
from opconform.spec.operator import Operator
from opconform.spec.resize import MODES, Interpolate
from opconform.spec.resize_answers import expect, expect_backward


def _other(call: Interpolate, shape: Shape) -> Interpolate:
    if call.scale_factor is not None:
        return call.sized(call.nominal_shape(shape))
    if call.mode in MODES and MODES[call.mode].interpolates and call.mode != "lanczos":
        return replace(call, align_corners=not call.align_corners)
    return call


_FORWARD = Operator(
    family="interpolate",
    call=Interpolate,
    leading=("x",),
    options={field.name: field.default for field in fields(Interpolate)},
    pytorch="nn.functional.interpolate",
    expect=lambda call, x, shape, dtype: expect(call, x),
    earlier=_other,
)
OPERATORS = {
    "interpolate": _FORWARD,
    "interpolate_backward": replace(
        _FORWARD,
        leading=("grad_output", "input_shape"),
        expect=lambda call, grad, shape, dtype: expect_backward(call, grad, shape),
        backward=True,
    ),
}
