"""The element types of the spec, under PyTorch's names."""

from functools import cache
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from opconform.spec.rules import Refused

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
Scalar: TypeAlias = bool | int | float | complex

INTEGERS = ("uint8", "int8", "int16", "int32", "int64", "uint16", "uint32", "uint64")
HALVES = ("float16", "bfloat16")
FLOATS = ("float32", "float64", *HALVES)
COMPLEX = ("complex64", "complex128")
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")

DTYPES: dict[str, DType] = {
    name: np.dtype(getattr(ml_dtypes, name, name))
    for name in (*FLOATS, *INTEGERS, "bool", *COMPLEX, *FLOAT8)
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def name_of(dtype: DTypeLike) -> str:
    """The spec's name for a dtype. Refuses one that the spec does not have."""
    try:
        return _NAMES[np.dtype(dtype)]
    except KeyError:
        raise Refused("call.dtype.1", f"{dtype} is not one of {', '.join(DTYPES)}") from None


def is_integral(dtype: DType) -> bool:
    return dtype.kind in "biu"


def is_numeric(dtype: DType) -> bool:
    """Whether it holds numbers, be it a dtype of the spec or not."""
    return dtype.kind in "biufc" or dtype in _NAMES


@cache
def component(dtype: DType) -> DType:
    """The type of each part of a complex dtype; any other dtype is its own component."""
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def components(values: Array) -> Array:
    """A view of complex values with a last axis of (real, imaginary); others come back as is."""
    return values[..., None].view(component(values.dtype)) if values.dtype.kind == "c" else values


@cache
def working(dtype: DType) -> DType:
    """The least precise type in which arithmetic on this dtype may be done."""
    return np.dtype(np.float64 if component(dtype) == np.float64 else np.float32)


@cache
def float_info(dtype: DType) -> Any:
    return ml_dtypes.finfo(component(dtype))  # type: ignore[no-untyped-call]


@cache
def value_range(dtype: DType) -> tuple[int, int] | tuple[float, float]:
    """The least and greatest finite values."""
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return -float(float_info(dtype).max), float(float_info(dtype).max)


@cache
def saturation(dtype: DType) -> tuple[float, float]:
    """The least and greatest float64 values that convert to this integral dtype."""
    low, high = value_range(dtype)
    return float(low), float(high) if float(high) == high else float(np.nextafter(float(high), 0))


def bits(values: Array) -> Array:
    """The same memory as unsigned integers, with a last axis of two for complex values."""
    parts = components(values)
    return parts.view(f"u{parts.itemsize}")


def round_once(values: Array, dtype: DType) -> Array:
    """`astype`, but alike in every version of ml_dtypes, of which the older go through float32.

    Rounding to an odd float32 first leaves the second rounding nothing to get wrong.
    """
    if values.dtype != np.float64 or _NAMES[dtype] not in ("bfloat16", *FLOAT8):
        return values.astype(dtype, copy=False)
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    odd = (bits(single) - (np.abs(single) > np.abs(values))) | (single != values)
    return np.asarray(odd.view(np.float32).astype(dtype))


def same_bits(a: Array, b: Array) -> bool:
    return a is b or (a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes())
