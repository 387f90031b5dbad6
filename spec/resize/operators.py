"""PyTorch's interpolate, resize by a convention, and their gradients."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np

from opconform.spec.answers import Near
from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.operator import Copy, NewerMode, Operator
from opconform.spec.resize.answers import expect, expect_backward, nearest_tables
from opconform.spec.resize.by_convention import ByConvention
from opconform.spec.resize.convention import Convention
from opconform.spec.resize.interpolate import MODES, Interpolate
from opconform.spec.resize.presets import PRESETS

_FLAGS = ("align_corners", "recompute_scale_factor", "antialias")


def _other(call: Interpolate, shape: Shape) -> Interpolate:
    if call.scale_factor is not None:
        return call.sized(call.nominal_shape(shape))
    if call.mode in MODES and MODES[call.mode].interpolates and call.mode != "lanczos":
        return replace(call, align_corners=not call.align_corners)
    return call


def _can_omit(call: Interpolate, option: str) -> bool:
    """False says the same as leaving a flag out, except in the modes that refuse even that."""
    if option == "align_corners" and call.mode in MODES and not MODES[call.mode].interpolates:
        return False
    return option in _FLAGS and not getattr(call, option)


def _nearest_copies(call: Interpolate, shape: Shape, dtype: DType) -> Iterator[Copy]:
    axes = dict(call.lower(shape, dtype).axes)
    for number, tables in enumerate(itertools.product(*map(nearest_tables, axes.values()))):
        sources = dict(zip(axes, tables, strict=True))
        yield Copy(sources, np.zeros((), dtype), "quirk.nearest.1" if number else "")


def _copies(call: Interpolate, shape: Shape, dtype: DType) -> Iterator[Copy] | None:
    return _nearest_copies(call, shape, dtype) if "nearest" in call.mode else None


def _needs_backward(call: ByConvention) -> str:
    if getattr(call.convention, "broadcast", None) is None:
        return ""
    return "a gradient through a broadcast needs resize_backward"


def _option(name: str) -> Callable[[Interpolate | ByConvention], object]:
    return lambda call: getattr(getattr(call, "convention", call), name, None)


_WORDS = {
    "corners": _option("align_corners"),
    "antialias": _option("antialias"),
    "scale": _option("scale_factor"),
}
_LANCZOS = Interpolate(size=(2, 2), mode="lanczos", antialias=True)
_INTERPOLATE = Operator(
    edition=1,
    call=Interpolate,
    leading=("x",),
    options={field.name: field.default for field in fields(Interpolate)},
    pytorch="nn.functional.interpolate",
    expect=expect,
    earlier=_other,
    words=_WORDS,
    can_omit=_can_omit,
    resembles=lambda name, parameters: bool(parameters & {"size", "scale_factor"}),
    copies=_copies,
    newer_modes=(NewerMode((1, 1, 1, 1), _LANCZOS, "resize.mode.1"),),
)
_RESIZE = Operator(
    edition=1,
    call=ByConvention,
    leading=("x", "shape", "convention"),
    expect=expect,
    words=_WORDS,
    resembles=lambda name, parameters: "convention" in parameters,
    needs_backward=_needs_backward,
)
OPERATORS = {
    "interpolate": _INTERPOLATE,
    "interpolate_backward": _INTERPOLATE.gradient(
        "interpolate", leading=("grad_output", "input_shape"), expect=expect_backward
    ),
    "resize": _RESIZE,
    "resize_backward": _RESIZE.gradient(
        "resize", leading=("grad_output", "input_shape", "convention"), expect=expect_backward
    ),
}


def _bound(
    values: Array, input_shape: Shape | None = None, allow: bool = False, **options: Any
) -> Array:
    call = Interpolate(**options)
    if input_shape is None:
        expected = expect(call, values)
    else:
        expected = expect_backward(call, values, input_shape)
    answer = next(iter(expected.relaxed())).answer if allow else expected.answer
    assert isinstance(answer, Near)
    return answer.bound


# What the worked examples of rules may use, besides the kernels.
EXAMPLE_NAMES = {
    "Convention": Convention,
    "preset": lambda name, **options: PRESETS[name](**options),
    "bound": _bound,
}
