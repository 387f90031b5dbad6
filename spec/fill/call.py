"""Fill: the cast from a Python value to a bit pattern, and which values are refused."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from opconform.spec.answers import Allowed, Bits, Expectation, Ruling, Standing
from opconform.spec.dtypes import (
    FLOAT8,
    HALVES,
    Array,
    DType,
    Scalar,
    Shape,
    component,
    name_of,
    value_range,
)
from opconform.spec.rules import Refused


def _to_integer(value: int | float, dtype: DType) -> Array:
    low, high = value_range(dtype)
    if isinstance(value, int) and dtype.kind == "u" and -high <= value < 0:
        return np.array(value + high + 1, dtype)
    if not low <= value <= high:
        raise Refused("fill.integer.2", f"{value!r} is outside the range of {dtype}")
    return np.array(int(value), dtype)


def _round_to_float(value: int | float, dtype: DType) -> Array:
    """Rule fill.float.1. An int stays an integer up to its one rounding to float32."""
    wide = np.array(value, np.float64 if isinstance(value, float) else None)
    with np.errstate(all="ignore"):
        return wide.astype(dtype if dtype == np.float64 else np.float32).astype(dtype)


def _to_float(value: int | float, dtype: DType) -> Array:
    has_infinity = name_of(dtype) != "float8_e4m3fn"
    if abs(value) > value_range(dtype)[1] and not (math.isinf(value) and has_infinity):
        raise Refused("fill.float.2", f"{value!r} is outside the range of {dtype}")
    return _round_to_float(value, dtype)


def cast(value: Scalar, dtype: DType) -> Array:
    """The value as a zero-dimensional array of the dtype. Raises Refused if it does not fit."""
    name_of(dtype)
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, int | float | complex):
        raise Refused("fill.value.1", f"the value must be a number, not {type(value).__name__}")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise Refused("fill.value.1", f"{value} does not fit in 64 bits")
    if dtype.kind == "b":
        return np.array(value != 0)
    if dtype.kind == "c":
        parts = [_to_float(part, component(dtype)) for part in (value.real, value.imag)]
        return np.stack(parts).view(dtype).reshape(())
    if value.imag != 0:
        raise Refused("fill.complex.1", f"{value!r} has an imaginary part, and {dtype} has none")
    return _to_integer(value.real, dtype) if dtype.kind in "iu" else _to_float(value.real, dtype)


def unchecked_casts(value: Scalar, dtype: DType, size: int) -> Iterator[tuple[str, Array]]:
    """The bits that PyTorch stores for a value that it ought to refuse, each with its quirk."""
    if value.imag != 0 or (isinstance(value, int) and not -(2**63) <= value < 2**64):
        return
    name, real = name_of(dtype), value.real
    if size == 1 and name in HALVES + FLOAT8:
        if name == "float8_e4m3fn":
            yield "quirk.one-element.1", np.array(math.copysign(value_range(dtype)[1], real), dtype)
        yield "quirk.one-element.1", _round_to_float(real, dtype)
    if dtype.kind in "iu" and value_range(dtype)[1] < real < value_range(dtype)[1] + 1:
        yield "quirk.fraction.1", np.array(int(real), dtype)
    if name in ("int64", "uint64") and isinstance(real, float):
        low, high = value_range(dtype)
        if real == float(high):
            yield "quirk.int64-limit.1", np.array(low, dtype)
            yield "quirk.int64-limit.1", np.array(high, dtype)


def rounded_once(value: Scalar, dtype: DType) -> Iterator[tuple[str, Array]]:
    """The bits that a later PyTorch stores, with their quirk. Raises Refused as `cast` does."""
    cast(value, dtype)
    if name_of(dtype) not in HALVES + FLOAT8 or not math.isfinite(real := value.real):
        return
    single = _round_to_float(real, np.dtype(np.float32))
    # Of the two neighbours in float32, the odd one is no tie, so it rounds as the value does.
    if float(single) != real and not single.view(np.uint32) % 2:
        single = np.nextafter(single, np.float32(math.inf if real > float(single) else -math.inf))
    yield "quirk.rounding.1", np.asarray(single).astype(dtype)


def check_shape(shape: Shape) -> Shape:
    if any(length < 0 for length in shape):
        raise Refused("fill.shape.1", f"shape {shape} has a negative length")
    return tuple(shape)


_RULES = {"b": "fill.bool.1", "i": "fill.integer.1", "u": "fill.integer.1", "c": "fill.complex.1"}


@dataclass(frozen=True)
class Fill:
    value: Scalar

    @property
    def mode(self) -> str:
        return ""

    def nominal_shape(self, shape: Shape) -> Shape:
        return shape

    def ruling(self, shape: Shape, strides: Shape, dtype: DType, *, backward: bool) -> Ruling:
        try:
            check_shape(shape)
            cast(self.value, dtype)
        except Refused as refusal:
            return Ruling(Standing.INVALID, refusal.rule)
        return Ruling(Standing.VALID, _RULES.get(dtype.kind, "fill.float.1"))


def expect(call: Fill, shape: Shape, dtype: DType) -> Expectation:
    check_shape(shape)

    def allowed(casts: Iterator[tuple[str, Array]]) -> Iterator[Allowed]:
        return (Allowed(rule, Bits(np.broadcast_to(element, shape))) for rule, element in casts)

    try:
        own = Bits(np.broadcast_to(cast(call.value, dtype), shape))
    except Refused:
        size = math.prod(shape)
        return Expectation(None, lambda: allowed(unchecked_casts(call.value, dtype, size)))
    return Expectation(own, lambda: allowed(rounded_once(call.value, dtype)))
