"""What the runner needs to know about each function of a target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from opconform.spec import fill, pad_answers, resize_answers
from opconform.spec.answers import Expectation
from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.fill import Fill
from opconform.spec.pad import Pad
from opconform.spec.resample import Resample
from opconform.spec.resize import MODES, Interpolate

Call: TypeAlias = Interpolate | Resample | Pad | Fill


@dataclass(frozen=True)
class Operator:
    """`expect` takes the call, the input values, and the shape and dtype of the case.

    `earlier` gives a call with the same shapes whose result differs, for cases that look for
    state left behind. `family` is the word that selects it along with its relatives.
    PyTorch has no say in an operator that is not `witnessed`.
    """

    family: str
    call: type[Call]
    expect: Callable[[Any, Array, Shape, DType], Expectation]
    earlier: Callable[[Any, Shape], Call]
    backward: bool = False
    has_input: bool = True
    in_place: bool = False
    witnessed: bool = True


def _other_resize(call: Interpolate, shape: Shape) -> Call:
    if call.scale_factor is not None:
        return call.sized(call.nominal_shape(shape))
    if call.mode in MODES and MODES[call.mode].interpolates and call.mode != "lanczos":
        return replace(call, align_corners=not call.align_corners)
    return call


def _other_pad(call: Pad, shape: Shape) -> Call:
    if call.value is not None:
        return replace(call, value=int(not call.value))
    amounts = tuple(call.pad)
    pairs = zip(amounts[1::2], amounts[::2], strict=False)
    return replace(call, pad=tuple(amount for pair in pairs for amount in pair))


def _other_fill(call: Fill, shape: Shape) -> Call:
    # 0.0 and -0.0 are one key in a cache, but two bit patterns.
    zero = isinstance(call.value, float) and call.value == 0
    return Fill(-call.value if zero else int(not call.value))


_FILL = Operator(
    "fill", Fill, lambda call, x, shape, dtype: fill.expect(call, shape, dtype), _other_fill
)
OPERATORS = {
    "interpolate": Operator(
        "interpolate",
        Interpolate,
        lambda call, x, shape, dtype: resize_answers.expect(call, x),
        _other_resize,
    ),
    "interpolate_backward": Operator(
        "interpolate",
        Interpolate,
        lambda call, grad, shape, dtype: resize_answers.expect_backward(call, grad, shape),
        _other_resize,
        backward=True,
    ),
    "pad": Operator(
        "pad", Pad, lambda call, x, shape, dtype: pad_answers.expect(call, x), _other_pad
    ),
    "pad_backward": Operator(
        "pad",
        Pad,
        lambda call, grad, shape, dtype: pad_answers.expect_backward(call, grad, shape),
        _other_pad,
        backward=True,
    ),
    "full": replace(_FILL, has_input=False),
    "full_like": _FILL,
    "fill_": replace(_FILL, in_place=True),
}
OPERATORS |= {
    name.replace("interpolate", "resize"): replace(
        operator, family="resize", call=Resample, earlier=lambda call, shape: call, witnessed=False
    )
    for name, operator in OPERATORS.items()
    if operator.call is Interpolate
}
