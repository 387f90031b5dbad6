"""The calls on which PyTorch's CPU kernels crash or leave their memory. Those are declined."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import torch

from opconform.errors import Unsupported
from opconform.spec.grid.call import reads_astray
from opconform.spec.operator import Operator
from opconform.spec.pool import MaxPool
from opconform.spec.rules import Refused


def _check_max_pool(operator: Operator, x: torch.Tensor, *sizes: Any, **options: Any) -> None:
    if not x.requires_grad:
        return
    named = dict(zip(("kernel_size", *operator.options), sizes, strict=False))
    with suppress(Refused):
        if operator.call(**named, **options).lower(tuple(x.shape)).misses_input:
            raise Unsupported("its backward would write astray (rule quirk.empty-window.1)")


def _check_grid(operator: Operator, x: torch.Tensor, *rest: Any, **options: Any) -> None:
    if reads_astray(tuple(x.shape), x.stride(), str(x.dtype).removeprefix("torch.")):
        raise Unsupported("PyTorch would read outside this input (rule quirk.half-grid.2)")
    grid = rest[0].detach()
    if x.requires_grad and not ((grid.abs() + 1) * (2 * max(x.shape[2:]))).isfinite().all():
        raise Unsupported("PyTorch's backward can crash on this grid (rule grid.finite.2)")


def guarded(operator: Operator, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, raising Unsupported in place of a call that is not safe."""
    if operator.family != "grid" and not issubclass(operator.call, MaxPool):
        return function
    check = _check_grid if operator.family == "grid" else _check_max_pool
    # PyTorch warns unless it is told this default.
    told = {name: False for name in operator.options if name == "align_corners"}

    @wraps(function)
    def call(x: torch.Tensor, *rest: Any, **options: Any) -> Any:
        if x.device.type == "cpu":
            check(operator, x, *rest, **options)
        return function(x, *rest, **(told | options))

    return call
