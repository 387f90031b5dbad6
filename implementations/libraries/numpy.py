"""NumPy's pad and fills. Values reach it uncast."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opconform.errors import Unsupported
from opconform.implementations.libraries.spellings import growing, widths, written
from opconform.spec.dtypes import Array, DType, Scalar, Shape
from opconform.spec.pad.call import Pad

__version__ = f"NumPy {np.__version__}"
_MODES = {"replicate": "edge", "circular": "wrap"}


def _options(call: Pad, shape: Shape) -> dict[str, Any]:
    if not shape:
        raise Unsupported("it pads no scalar")
    options = {"pad_width": growing(widths(call, shape)), "mode": _MODES.get(call.mode, call.mode)}
    if call.mode == "constant" and call.value is not None:
        return options | {"constant_values": call.value}
    return options


def pad(x: Array, pad: Sequence[int], **options: Any) -> Array:
    padded: Array = np.pad(x, **_options(Pad(pad, **options), x.shape))
    return padded


def full(shape: Shape, value: Scalar, dtype: DType) -> Array:
    return np.full(shape, value, dtype)


def full_like(x: Array, value: Scalar) -> Array:
    return np.full_like(x, value)


def fill_(x: Array, value: Scalar) -> None:
    x.fill(value)


def describe_call(operator: str, first: Any, second: Any, *dtype: DType, **options: Any) -> str:
    if operator == "pad":
        return written("np.pad", "x", **_options(Pad(second, **options), first.shape))
    if operator == "full":
        return written("np.full", first, second, repr(dtype[0].name))
    return (
        written("x.fill", second) if operator == "fill_" else written("np.full_like", "x", second)
    )
