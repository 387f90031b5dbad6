"""The peer: PyTorch's own OpInfo samples, run as its tests run them.

`python -m benchmarks.mutation.opinfo [FAMILY ...]` runs all of them on the reference.
"""

import random
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tabulate import tabulate
from torch.testing._internal.common_methods_invocations import op_db

from opconform import reference
from opconform.implementations.loading.tensors import TORCH_DTYPES, from_numpy, to_numpy
from opconform.spec.dtypes import Array
from opconform.spec.operators import OPERATORS

_NUMPY_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
# Our name for each of OpInfo's.
_NAMES = {"full": "full", "full_like": "full_like", "fill": "fill_"} | {
    operator.pytorch: name
    for name, operator in OPERATORS.items()
    if operator.pytorch.startswith("nn.") and not operator.backward
}


@dataclass(frozen=True)
class Check:
    """One call, and PyTorch's results. `wide` are those of the same call in float64, if known."""

    name: str
    arguments: list[Any]
    options: dict[str, Any]
    expected: tuple[torch.Tensor, ...]
    wide: tuple[torch.Tensor, ...] = ()

    def run(self, kernels: Any) -> tuple[Array, ...]:
        first, *rest = self.arguments
        function = getattr(kernels, self.name)
        return _several(
            function(first.copy() if self.name == "fill_" else first, *rest, **self.options)
        )

    def accepts(self, results: tuple[Array, ...], *, wide: bool = False) -> bool:
        try:
            for values, expected in zip(results, self.wide if wide else self.expected, strict=True):
                got = from_numpy(np.array(values))
                # OpInfo's own tolerances are too tight for a kernel that is written differently.
                loose = {"rtol": 1e-4, "atol": 1e-4} if got.dtype == torch.float32 else {}
                expected = expected.to(got.dtype) if wide else expected
                if not (got.dtype == expected.dtype and torch.equal(got, expected)):
                    torch.testing.assert_close(got, expected, equal_nan=True, **loose)
        except (AssertionError, ValueError):
            return False
        return True


def _several(returned: Any) -> tuple[Any, ...]:
    return returned if isinstance(returned, tuple) else (returned,)


def _as_tuples(options: dict[str, Any], count: int) -> dict[str, Any]:
    """A target gets a size or scale for each axis, and no option that is None."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"size", "scale_factor"}:
        value = given[name]
        given[name] = tuple(value) if isinstance(value, tuple | list) else (value,) * count
    return given


def _fill_check(name: str, sample: Any, dtype: torch.dtype) -> Check:
    x, value = sample.input, sample.args[0] if sample.args else sample.kwargs["value"]
    if name == "full":
        arguments = [tuple(x), value, _NUMPY_DTYPES[dtype]]
        return Check(name, arguments, {}, (torch.full(x, value, dtype=dtype),))
    return Check(name, [to_numpy(x), value], {}, (torch.full_like(x, value),))


def _results(
    info: Any, operands: list[Any], options: dict[str, Any], grad: torch.Tensor | None = None
) -> tuple[torch.Tensor, ...]:
    """PyTorch's results, or with `grad` its gradients."""
    if grad is None:
        return _several(info.op(*operands, **options))
    leaves = [each.detach().requires_grad_() for each in operands]
    return torch.autograd.grad(_several(info.op(*leaves, **options))[0], leaves, grad)


def _checks(name: str, info: Any, sample: Any, widens: bool) -> Iterator[Check]:
    operator, x = OPERATORS[name], sample.input
    given = dict(zip((*operator.leading, *operator.options), (x, *sample.args), strict=False))
    given |= sample.kwargs
    operands = [given.pop(each) for each in operator.operands]
    options = _as_tuples(given, x.ndim - 2)
    arrays = list(map(to_numpy, operands))
    wider = [each.double() for each in operands] if widens and x.is_floating_point() else []
    expected = _results(info, operands, options)
    yield Check(name, arrays, options, expected, _results(info, wider, options) if wider else ())
    if not x.is_floating_point():
        return
    backward, grad = OPERATORS[f"{name}_backward"], torch.randn(expected[0].shape).to(x.dtype)
    yield Check(
        f"{name}_backward",
        [to_numpy(grad), *(arrays if "x" in backward.operands else [tuple(x.shape)])],
        {key: options[key] for key in options if key in (*backward.leading, *backward.options)},
        _results(info, operands, options, grad),
        _results(info, wider, options, grad.double()) if wider else (),
    )


def checks(
    families: Collection[str], *, thinned: bool = False, widens: bool = False
) -> Iterator[Check]:
    """Each sample in each dtype, dense and non-contiguous, forward and backward.

    The fixed max pools have 3,000 samples. If `thinned`, each of those is taken once, in a dtype
    and a layout drawn at random.
    """
    torch.manual_seed(0)
    for info in op_db:
        name = _NAMES.get(info.name)
        if name is None or OPERATORS[name].family not in families:
            continue
        dtypes = sorted(info.supported_dtypes("cpu") & _NUMPY_DTYPES.keys(), key=str)
        for turn, dtype in enumerate(dtypes):
            rng = random.Random(0)
            for sample in info.sample_inputs("cpu", dtype, set_seed=False):
                drawn = divmod(rng.randrange(2 * len(dtypes)), 2)
                for is_strided in (False, True):
                    if thinned and name.startswith("max_pool") and drawn != (turn, is_strided):
                        continue
                    each = sample.noncontiguous() if is_strided else sample
                    with suppress(RuntimeError, NotImplementedError):  # PyTorch has no such kernel
                        if OPERATORS[name].family == "fill":
                            yield _fill_check(name, each, dtype)
                        else:
                            yield from _checks(name, info, each, widens)


def main(families: Collection[str]) -> int:
    """PyTorch's own results in half precision can be the less accurate, so float64 may decide."""
    warnings.simplefilter("ignore")
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    columns = "close to PyTorch", "only to its float64", "to neither"
    for check in checks(families, widens=True):
        results = check.run(reference)
        column = 0 if check.accepts(results) else 1 if check.accepts(results, wide=True) else 2
        counts[check.name][columns[column]] += 1
    rows = [[name, *(counts[name][column] for column in columns)] for name in sorted(counts)]
    print(tabulate(rows, ["function", *columns], "github"))
    return int(not rows or any(row[-1] for row in rows))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ("pool", "grid")))
