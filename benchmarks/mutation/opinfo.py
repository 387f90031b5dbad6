"""The peer: PyTorch's own OpInfo samples, run as its tests run them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db

from opconform.implementations.loading.tensors import TORCH_DTYPES, from_numpy, to_numpy

_NUMPY_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
_OPERATORS = {
    "nn.functional.interpolate": "interpolate",
    "nn.functional.pad": "pad",
    "full": "full",
    "full_like": "full_like",
    "fill": "fill_",
}
Check = Callable[[Any], None]


def _as_tuples(options: dict[str, Any], count: int) -> dict[str, Any]:
    """A target gets a size or scale for each axis, and no option that is None."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"size", "scale_factor"}:
        value = given[name]
        given[name] = tuple(value) if isinstance(value, tuple | list) else (value,) * count
    return given


def _check(
    name: str, arguments: list[Any], options: dict[str, Any], expected: Any, on: Any
) -> None:
    first = (
        to_numpy(arguments[0].clone() if name == "fill_" else arguments[0])
        if name != "full"
        else arguments[0]
    )
    got = getattr(on, name)(first, *arguments[1:], **options)
    got = from_numpy(np.array(got))
    # OpInfo's own tolerances are too tight for a kernel that is written differently.
    loose = {"rtol": 1e-4, "atol": 1e-4} if got.dtype == torch.float32 else {}
    torch.testing.assert_close(got, expected, equal_nan=True, **loose)


def _checks(name: str, info: Any, sample: Any, dtype: torch.dtype) -> Iterator[Check]:
    x, rest = sample.input, list(sample.args)
    if name == "full":
        expected = torch.full(x, rest[0], dtype=dtype)
        yield functools.partial(
            _check, name, [tuple(x), rest[0], _NUMPY_DTYPES[dtype]], {}, expected
        )
        return
    if name == "interpolate":
        options = _as_tuples(
            {**dict(zip(["size"], rest, strict=False)), **sample.kwargs}, x.ndim - 2
        )
        rest = []
    elif name == "pad":
        options = dict(zip(("mode", "value"), rest[1:], strict=False))
        rest = [tuple(rest[0])]
    else:
        options, rest = {}, rest or [sample.kwargs["value"]]
    if name in ("full_like", "fill_"):
        yield functools.partial(_check, name, [x, *rest], {}, torch.full_like(x, rest[0]))
        return
    leaf = x.detach().requires_grad_(dtype.is_floating_point)
    y = info.op(leaf, *rest, **options)
    yield functools.partial(_check, name, [x, *rest], options, y.detach())
    if dtype.is_floating_point:
        grad = torch.randn(y.shape).to(dtype)
        (expected,) = torch.autograd.grad(y, leaf, grad)
        options = {key: value for key, value in options.items() if key != "value"}
        arguments = [grad, tuple(x.shape), *rest]
        yield functools.partial(_check, f"{name}_backward", arguments, options, expected)


def checks() -> list[Check]:
    """Each sample in each dtype, dense and non-contiguous, forward and backward."""
    torch.manual_seed(0)
    found: list[Check] = []
    for info in (each for each in op_db if each.name in _OPERATORS):
        for dtype in sorted(info.supported_dtypes("cpu") & _NUMPY_DTYPES.keys(), key=str):
            for sample in info.sample_inputs("cpu", dtype):
                for each in (sample, sample.noncontiguous()):
                    try:
                        found += _checks(_OPERATORS[info.name], info, each, dtype)
                    except (RuntimeError, NotImplementedError):
                        continue  # PyTorch has no such gradient
    return found
