"""PyTorch as a target. It takes tensors, and its gradients come from autograd."""

from collections.abc import Callable
from functools import lru_cache, wraps
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from opconform.implementations.libraries.spellings import written
from opconform.implementations.loading.tensors import TORCH_DTYPES
from opconform.implementations.pytorch_hazards import guarded
from opconform.spec.operator import Operator
from opconform.spec.operators import OPERATORS


def _function(operator: Operator, device: str, wrap: Callable[[Callable[..., Any]], Any]) -> Any:
    function = wrap(attrgetter(operator.pytorch)(torch))
    if operator.operands:
        return guarded(operator, function)

    def factory(*leading: Any, **options: Any) -> Any:
        """With no operand to follow, PyTorch must be told the device, and the dtype by name."""
        *rest, dtype = leading
        return function(*rest, **options, dtype=TORCH_DTYPES[np.dtype(dtype)], device=device)

    return factory


def _kernels(device: str, wrap: Callable[[Callable[..., Any]], Any]) -> SimpleNamespace:
    functions = {
        name: _function(operator, device, wrap)
        for name, operator in OPERATORS.items()
        if operator.witnessed and not operator.backward
    }
    return SimpleNamespace(__version__=f"PyTorch {torch.__version__}", **functions)


def on_device(device: str = "cpu") -> SimpleNamespace:
    return _kernels(device, lambda function: function)


@lru_cache(maxsize=1)
def _forget_others(call: str) -> None:
    """Past a few variants of one function, PyTorch compiles no more. A repeat costs nothing."""
    torch.compiler.reset()


def _compiling(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*leading: Any, **options: Any) -> Any:
        views = [(x.shape, x.stride(), x.dtype) if torch.is_tensor(x) else x for x in leading]
        _forget_others(repr((function, views, options)))
        traced = torch.compile(lambda: function(*leading, **options), fullgraph=True, dynamic=False)
        return traced()

    return call


def call_text(operator: str, first: Any, *rest: Any, **options: Any) -> str:
    name = f"torch.{OPERATORS[operator].pytorch}".replace("torch.nn.functional", "F")
    if OPERATORS[operator].operands:
        names, arrays = OPERATORS[operator].leading[1:], OPERATORS[operator].operands
        shown = [each if each in arrays else value for each, value in zip(names, rest, strict=True)]
        return written(name, "x", *shown, **options)
    return written(name, first, *rest[:-1], f"dtype={TORCH_DTYPES[np.dtype(rest[-1])]}")


def _compiled_call(operator: str, *leading: Any, **options: Any) -> str:
    call = call_text(operator, *leading, **options)
    return f"torch.compile(lambda: {call}, fullgraph=True, dynamic=False)()"


def compiled() -> SimpleNamespace:
    # The first compilation sets up the compiler, which must not count against a case's timeout.
    _compiling(torch.nn.functional.interpolate)(torch.ones(1, 1, 2), size=3)
    made = _kernels("cpu", _compiling)
    made.describe_call = _compiled_call
    return made
