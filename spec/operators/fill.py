"""PyTorch's three fills."""

from dataclasses import replace

from opconform.spec.dtypes import Shape
from opconform.spec.fill import Fill, expect
from opconform.spec.operator import Operator


def _other(call: Fill, shape: Shape) -> Fill:
    # 0.0 and -0.0 are one key in a cache, but two bit patterns.
    zero = isinstance(call.value, float) and call.value == 0
    return Fill(-call.value if zero else int(not call.value))


_LIKE = Operator(
    family="fill",
    call=Fill,
    leading=("x", "value"),
    pytorch="full_like",
    expect=lambda call, x, shape, dtype: expect(call, shape, dtype),
    earlier=_other,
)
OPERATORS = {
    "full": replace(_LIKE, leading=("shape", "value", "dtype"), pytorch="full", has_input=False),
    "full_like": _LIKE,
    "fill_": replace(_LIKE, pytorch="Tensor.fill_", in_place=True),
}
