"""PyTorch's three fills."""

from collections.abc import Iterator
from dataclasses import replace

from opconform.spec.dtypes import DType, Shape
from opconform.spec.fill.call import Fill, cast, expect
from opconform.spec.operator import Copy, Operator


def _other(call: Fill, shape: Shape) -> Fill:
    # 0.0 and -0.0 are one key in a cache, but two bit patterns.
    zero = isinstance(call.value, float) and call.value == 0
    return Fill(-call.value if zero else int(not call.value))


def _copies(call: Fill, shape: Shape, dtype: DType) -> Iterator[Copy]:
    yield Copy(None, cast(call.value, dtype))


def _resembles_fill(name: str, parameters: set[str]) -> bool:
    return "value" in parameters and ("fill" in name or name.endswith("_"))


_FULL_LIKE = Operator(
    edition=1,
    call=Fill,
    leading=("x", "value"),
    pytorch="full_like",
    expect=lambda call, x: expect(call, x.shape, x.dtype),
    reads_values=False,
    earlier=_other,
    resembles=lambda name, parameters: "value" in parameters and "like" in name,
    copies=_copies,
)
OPERATORS = {
    "full": replace(
        _FULL_LIKE,
        leading=("shape", "value", "dtype"),
        operands=(),
        pytorch="full",
        expect=expect,
        resembles=lambda name, parameters: {"value", "dtype"} <= parameters,
    ),
    "full_like": _FULL_LIKE,
    "fill_": replace(_FULL_LIKE, pytorch="Tensor.fill_", in_place=True, resembles=_resembles_fill),
}
