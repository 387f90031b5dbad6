"""A call as flat, typed fields and two buffers: what a kernel outside Python is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from math import copysign, isnan
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from opconform.implementations.surroundings import Surrounded
from opconform.spec.dtypes import Array, DType, Scalar, Shape, name_of
from opconform.spec.fill import call as fill
from opconform.spec.operators import OPERATORS
from opconform.spec.pad.call import Pad
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.rules import Refused

Fields: TypeAlias = dict[str, Any]


def text(value: Any) -> str:
    """A field's value in a form that C's strtod and strtoll read back exactly."""
    if isinstance(value, tuple | list):
        return ",".join(map(text, value))
    if isinstance(value, float) and isnan(value) and copysign(1, value) < 0:
        return "-nan"
    return str(int(value) if isinstance(value, bool) else value)


def _value(value: Scalar) -> Fields:
    """The value uncast, as text, because JSON has neither NaN nor exact 64-bit integers."""
    if isinstance(value, complex):
        return {"value_type": "complex", "value": text((value.real, value.imag))}
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise Refused("fill.value.1", f"{value} does not fit in 64 bits")
    unsigned = isinstance(value, int) and value >= 2**63
    return {"value_type": "uint" if unsigned else type(value).__name__, "value": text(value)}


def _require_form(call: Interpolate | Pad, shape: Shape, check: Callable[[Shape], Any]) -> None:
    """Raises Refused for arguments that the fields cannot hold, or that give no destination.

    Any other call goes to the kernel, whose job it is to refuse those that have no meaning.
    """
    try:
        check(shape)
    except Refused as refusal:
        malformed = ".args." in refusal.rule and refusal.rule != "resize.args.4"
        if malformed or min(call.nominal_shape(shape), default=0) < 0:
            raise


def _interpolate(call: Interpolate, shape: Shape) -> Fields:
    _require_form(call, shape, call.out_shape)
    fields: Fields = {
        "mode": call.mode,
        "align_corners": bool(call.align_corners),
        "antialias": bool(call.antialias),
    }
    if call.scale_factor is not None and not call.recompute_scale_factor:
        fields["scale_factor"] = np.full(len(shape) - 2, call.scale_factor, float).tolist()
    return fields


def _pad(call: Pad, shape: Shape, backward: bool) -> Fields:
    _require_form(call, shape, call.lower)
    fields = {"mode": call.mode, "pad": list(map(int, call.pad))}
    if call.mode != "constant" or backward:
        return fields
    real = call.as_float()
    is_int64 = isinstance(call.value, int) and -(2**63) <= call.value < 2**64
    return fields | _value(call.value if call.value is not None and is_int64 else real)


def _fields(operator: str, named: Mapping[str, Any], shape: Shape) -> Fields:
    options = {name: named[name] for name in OPERATORS[operator].options if name in named}
    if operator.startswith("interpolate"):
        return _interpolate(Interpolate(**options), shape)
    if operator.startswith("pad"):
        return _pad(Pad(named["pad"], **options), shape, operator.endswith("_backward"))
    fill.check_shape(shape)
    if operator.startswith("resize"):
        given = asdict(named["convention"]).items()
        return {"convention": named["convention"].name} | {k: v for k, v in given if v is not None}
    if OPERATORS[operator].family == "fill":
        return _value(named["value"])
    return {name: v for name, v in named.items() if not isinstance(v, np.ndarray | None)}


@dataclass(frozen=True)
class Request:
    """`arrays` has the input under "x" and the destination under "out", in that order."""

    operator: str
    dtype: DType
    fields: Fields
    arrays: dict[str, Surrounded]

    @property
    def result(self) -> Surrounded:
        """The destination, or the input of a call that works in place."""
        return self.arrays.get("out") or self.arrays["x"]

    @property
    def size(self) -> int:
        """The bytes in its buffers."""
        return sum(array.memory.size for array in self.arrays.values())

    def update(self, copies: Array) -> None:
        """Takes over the bytes of all its buffers, one after another."""
        for array in self.arrays.values():
            array.update(copies[: array.memory.size])
            copies = copies[array.memory.size :]

    def words(self, *parts: str) -> list[str]:
        """The call as `name=value` words, with these parts of each array's description."""
        fields = {"dtype": name_of(self.dtype), **self.fields}
        for name, array in self.arrays.items():
            known = {**vars(array.geometry), "bytes": array.memory.size}
            fields |= {f"{name}.{part}": known[part] for part in parts}
        return [self.operator, *(f"{name}={text(value)}" for name, value in fields.items())]


def request(operator: str, *leading: Any, out: Array | None = None, **options: Any) -> Request:
    """Takes the arguments of a target's function. Raises Refused if they cannot be expressed."""
    named = dict(zip(OPERATORS[operator].leading, leading, strict=True)) | options
    x = named.get("x", named.get("grad_output"))
    shape = named["shape"] if x is None else named.get("input_shape", x.shape)
    fields = _fields(operator, named, tuple(shape))
    given = {"x": x, "out": out}
    arrays = {name: Surrounded.of(view) for name, view in given.items() if view is not None}
    return Request(operator, np.dtype(named["dtype"] if x is None else x.dtype), fields, arrays)


def kernels(answer: Callable[[Request], None], operators: Iterable[str]) -> SimpleNamespace:
    """The functions of a target, from one that carries out requests."""

    def function(operator: str) -> Callable[..., Array]:
        def with_out(*leading: Any, out: Array | None, **options: Any) -> Array:
            made = request(operator, *leading, out=out, **options)
            answer(made)
            return made.result.view

        def in_place(*leading: Any, **options: Any) -> Array:
            return with_out(*leading, out=None, **options)

        return in_place if OPERATORS[operator].in_place else with_out

    def describe_call(operator: str, *leading: Any, **options: Any) -> str:
        return " ".join(request(operator, *leading, **options).words("shape", "strides"))

    return SimpleNamespace(
        describe_call=describe_call, **{operator: function(operator) for operator in operators}
    )
