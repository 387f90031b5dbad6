"""A call as flat, typed fields and two buffers: what a kernel outside Python is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from opconform.errors import Unsupported
from opconform.implementations.programs.fields.text import Fields, text
from opconform.implementations.surroundings import Surrounded
from opconform.spec.dtypes import Array, DType, Shape, name_of
from opconform.spec.operator import Operator
from opconform.spec.operators import OPERATORS, family_modules

_FAMILIES = family_modules("opconform.implementations.programs.fields.{}")


def _fields(operator: Operator, named: Mapping[str, Any], shape: Shape) -> Fields:
    if family := _FAMILIES.get(operator.family):
        return dict(family.fields(operator, named, shape))
    return {name: v for name, v in named.items() if not isinstance(v, np.ndarray | None)}


def _fits(operator: Operator) -> bool:
    return len(operator.operands) <= 1 and len(operator.results) == 1


def _decline(*leading: Any, **options: Any) -> NoReturn:
    raise Unsupported("a request has room for only one operand and one result")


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
    fields = _fields(OPERATORS[operator], named, tuple(shape))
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

        if not _fits(OPERATORS[operator]):
            return _decline
        return in_place if OPERATORS[operator].in_place else with_out

    def describe_call(operator: str, *leading: Any, **options: Any) -> str:
        if not _fits(OPERATORS[operator]):
            return ""
        return " ".join(request(operator, *leading, **options).words("shape", "strides"))

    return SimpleNamespace(
        describe_call=describe_call, **{operator: function(operator) for operator in operators}
    )
