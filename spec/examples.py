"""Runs the worked example of a rule on any set of kernels."""

from typing import Any

import numpy as np

from opconform.spec import resize_answers
from opconform.spec.answers import Near
from opconform.spec.convention import Convention
from opconform.spec.dtypes import DTYPES, Array, DType, Shape, bits
from opconform.spec.presets import PRESETS
from opconform.spec.resize import Interpolate
from opconform.spec.rules import Rule


def _array(values: Any, rank: int = 3, dtype: DType = DTYPES["float32"]) -> Array:
    array = np.array(values, dtype)
    return array.reshape((1,) * (rank - array.ndim) + array.shape)


def _bound(
    values: Array, input_shape: Shape | None = None, allow: bool = False, **options: Any
) -> Array:
    call = Interpolate(**options)
    if input_shape is None:
        expected = resize_answers.expect(call, values)
    else:
        expected = resize_answers.expect_backward(call, values, input_shape)
    answer = next(iter(expected.relaxed())).answer if allow else expected.answer
    assert isinstance(answer, Near)
    return answer.bound


def _display(value: Any) -> str:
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
        "Convention": Convention,
        "preset": lambda name, **options: PRESETS[name](**options),
        "array": _array,
        "ones": lambda *shape, dtype=np.float32: np.ones(shape, dtype),
        "bits": lambda values: hex(int(bits(values).flat[0])),
        "bound": _bound,
        "as_strided": np.lib.stride_tricks.as_strided,
        "shares_memory": np.shares_memory,
        "inf": np.inf,
        "nan": np.nan,
    }
    try:
        return _display(eval(rule.example, names))
    except (ValueError, TypeError, RuntimeError, OverflowError):
        return "refused"
