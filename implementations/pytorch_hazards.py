"""The calls on which PyTorch's CPU kernels crash or leave their memory. Those are declined."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

import torch

from opconform.errors import Unsupported
from opconform.spec.grid.call import GridSample, reads_astray
from opconform.spec.operator import Operator
from opconform.spec.pool.call import AdaptiveMaxPool, MaxPool
from opconform.spec.rules import Refused

# Unlike the other hazards, it is one of some releases only, and its calls have an answer.
ROUNDED_INDICES = "its backward would write astray (rule quirk.pool-index.2)"


@cache
def _rounds_indices() -> bool:
    x = torch.zeros(1, 258, dtype=torch.bfloat16, device="cpu")
    x[0, 257] = 1
    return int(torch.adaptive_max_pool1d(x, [1])[1]) != 257


def _check_adaptive_max(operator: Operator, x: torch.Tensor, *size: Any, **options: Any) -> None:
    if not (x.requires_grad and x.is_floating_point() and operator.call.rank < 3):
        return
    last_index = math.prod(x.shape[-operator.call.rank :]) - 1
    if last_index > 2 / torch.finfo(x.dtype).eps and _rounds_indices():
        raise Unsupported(ROUNDED_INDICES)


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
    checks = {
        GridSample: _check_grid,
        MaxPool: _check_max_pool,
        AdaptiveMaxPool: _check_adaptive_max,
    }
    check = next((checks[kind] for kind in checks if issubclass(operator.call, kind)), None)
    if check is None:
        return function
    # PyTorch warns unless it is told this default.
    told = {name: False for name in operator.options if name == "align_corners"}

    @wraps(function)
    def call(x: torch.Tensor, *rest: Any, **options: Any) -> Any:
        if x.device.type == "cpu":
            check(operator, x, *rest, **options)
        return function(x, *rest, **(told | options))

    return call
