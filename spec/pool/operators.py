"""PyTorch's twelve pools, and their gradients."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import numpy as np

from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.operator import Copy, Operator
from opconform.spec.pool import averages, maxima
from opconform.spec.pool.call import CALLS, AvgPool, FixedPool, MaxPool, Pool
from opconform.spec.pool.sizes import spread
from opconform.spec.pool.windows import windows
from opconform.spec.rules import Refused

# In the order of PyTorch's signatures.
_OPTIONS = (
    "stride",
    "padding",
    "dilation",
    "ceil_mode",
    "count_include_pad",
    "divisor_override",
    "return_indices",
)


def _is_only(call: Pool, option: str, value: int) -> bool:
    return spread(getattr(call, option, value), call.rank) == (value,) * call.rank


def _other(call: Pool, shape: Shape) -> Pool:
    """Other windows or divisors, for a result of the same shape."""
    if not isinstance(call, FixedPool):
        return call
    kernels, paddings = spread(call.kernel_size, call.rank), spread(call.padding, call.rank)
    others = []
    if isinstance(call, AvgPool) and call.divisor_override:
        others.append(replace(call, divisor_override=call.divisor_override * 2))
    elif isinstance(call, AvgPool) and any(paddings):
        others.append(replace(call, count_include_pad=not call.count_include_pad))
    with suppress(Refused):
        wanted = call.nominal_shape(shape)
        wider = replace(
            call,
            kernel_size=tuple(kernel + 2 for kernel in kernels),
            stride=call.stride or kernels,
            padding=tuple(padding + 1 for padding in paddings),
        )
        for other in (*others, wider):
            plan = other.lower(shape)
            if plan.out_shape == wanted and not plan.misses_input:
                return other
    return call


def _can_omit(call: FixedPool, option: str) -> bool:
    """Whether the option says what its default does."""
    if option == "stride":
        return spread(call.stride, call.rank) in ((), spread(call.kernel_size, call.rank))
    if option == "dilation":
        return _is_only(call, option, 1)
    return option in ("padding", "count_include_pad") and _is_only(call, "padding", 0)


def _copies(call: Pool, shape: Shape, dtype: DType) -> Iterator[Copy] | None:
    """A maximum of one tap is a copy of it."""
    if not isinstance(call, MaxPool) or call.return_indices:
        return None
    if not _is_only(call, "kernel_size", 1):
        return None
    sources = {position: windows(axis).first for position, axis in call.lower(shape).axes}
    return iter([Copy(sources, np.zeros((), dtype))])


def _work(call: Pool, shape: Shape) -> int:
    try:
        return call.lower(shape).most_taps
    except Refused:
        return 0


_WORDS: dict[str, Callable[[Any], object]] = {
    "ceil": lambda call: getattr(call, "ceil_mode", False),
    "dilated": lambda call: isinstance(call, MaxPool) and not _is_only(call, "dilation", 1),
    "indices": lambda call: getattr(call, "return_indices", False),
}


def _operators(name: str, call: Any) -> dict[str, Operator]:
    size, *others = fields(call)
    defaults = {each.name: each.default for each in others}
    options = {option: defaults[option] for option in _OPTIONS if option in defaults}
    is_max = "return_indices" in options
    forward = Operator(
        edition=2,
        call=call,
        leading=("x", size.name),
        options=options,
        results=("values", "indices") if is_max else ("y",),
        pytorch=f"nn.functional.{name}",
        expect=maxima.expect if is_max else averages.expect,
        earlier=_other,
        words=_WORDS,
        can_omit=_can_omit,
        copies=_copies,
        work=_work,
    )
    backward = forward.gradient(
        name,
        leading=("grad_output", "x" if is_max else "input_shape", size.name),
        options={option: options[option] for option in options if option != "return_indices"},
        expect=maxima.expect_backward if is_max else averages.expect_backward,
    )
    return {name: forward, f"{name}_backward": backward}


OPERATORS = {
    each: operator
    for name, call in CALLS.items()
    for each, operator in _operators(name, call).items()
}


def _bound(x: Array, kernel_size: int) -> Array:
    make: Any = CALLS["avg_pool1d"]
    return averages.average(x, make(kernel_size).lower(x.shape).windows()).bound


# What the worked examples of rules may use, besides the kernels.
EXAMPLE_NAMES = {"pool_bound": _bound}
