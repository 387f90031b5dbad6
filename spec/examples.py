"""Runs the worked example of a rule on any set of kernels."""

from typing import Any

import numpy as np

from opconform.spec.dtypes import DTYPES, Array, DType, bits
from opconform.spec.operators import DEFINITIONS
from opconform.spec.rules import Rule


def _array(values: Any, rank: int = 3, dtype: DType = DTYPES["float32"]) -> Array:
    array = np.array(values, dtype)
    return array.reshape((1,) * (rank - array.ndim) + array.shape)


def _display(value: Any) -> str:
    if isinstance(value, tuple) and any(isinstance(each, np.ndarray) for each in value):
        return f"({', '.join(map(_display, value))})"
    if not isinstance(value, np.ndarray | np.generic):
        return str(value)
    if np.squeeze(value).ndim:
        return f"[{', '.join(map(_display, np.squeeze(value)))}]"
    number = value.item()
    return f"{number:.6g}" if isinstance(number, float) else str(number)


def evaluate(rule: Rule, kernels: Any) -> str:
    """The example's value, with axes of length 1 dropped and six digits kept, or "refused"."""
    names = {
        **DTYPES,
        **vars(kernels),
        "array": _array,
        "ones": lambda *shape, dtype=np.float32: np.ones(shape, dtype),
        "bits": lambda values: hex(int(bits(values).flat[0])),
        "as_strided": np.lib.stride_tricks.as_strided,
        "shares_memory": np.shares_memory,
        "inf": np.inf,
        "nan": np.nan,
    }
    for family in DEFINITIONS.values():
        names |= getattr(family, "EXAMPLE_NAMES", {})
    try:
        return _display(eval(rule.example, names))
    except (ValueError, TypeError, RuntimeError, OverflowError):
        return "refused"
