"""PyTorch as a target. It takes tensors, and its gradients come from autograd."""

from collections.abc import Callable, Sequence
from functools import lru_cache, wraps
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from opconform.implementations.libraries.spellings import written
from opconform.implementations.torch_arrays import TORCH_DTYPES
from opconform.spec.operators import OPERATORS


def _kernels(device: str, wrap: Callable[[Callable[..., Any]], Any]) -> SimpleNamespace:
    def full(shape: Sequence[int], value: Any, dtype: Any) -> Any:
        return wrap(torch.full)(shape, value, dtype=TORCH_DTYPES[np.dtype(dtype)], device=device)

    functions = {
        name: wrap(attrgetter(operator.pytorch)(torch))
        for name, operator in OPERATORS.items()
        if operator.witnessed and not operator.backward
    }
    return SimpleNamespace(__version__=f"PyTorch {torch.__version__}", **functions | {"full": full})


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


def _compiled_call(operator: str, first: Any, *rest: Any, **options: Any) -> str:
    if operator == "full":
        call = written("torch.full", first, rest[0], f"dtype={TORCH_DTYPES[np.dtype(rest[1])]}")
    else:
        name = f"torch.{OPERATORS[operator].pytorch}".replace("torch.nn.functional", "F")
        call = written(name, "x", *rest, **options)
    return f"torch.compile(lambda: {call}, fullgraph=True, dynamic=False)()"


def compiled() -> SimpleNamespace:
    # The first compilation sets up the compiler, which must not count against a case's timeout.
    _compiling(torch.nn.functional.interpolate)(torch.ones(1, 1, 2), size=3)
    made = _kernels("cpu", _compiling)
    made.describe_call = _compiled_call
    return made
