"""A call as flat, typed fields and buffers: what a kernel outside Python is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from opconform.errors import Unsupported
from opconform.implementations.programs import guards
from opconform.implementations.programs.fields.form import Forms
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


def _forms(operator: Operator, named: Mapping[str, Any], shape: Shape) -> Forms:
    """The shape and the dtype of each result, for an operator that may have several."""
    if operator.backward:
        operands = [named.get(name) for name in OPERATORS[operator.gradient_of].operands]
        first = (shape, named["grad_output"].dtype)
        return [first if each is None else (each.shape, each.dtype) for each in operands]
    if not (forms := getattr(_FAMILIES.get(operator.family), "forms", None)):
        raise Unsupported("a request cannot describe the results of this operator")
    return list(forms(operator, named, shape))


def operand_names(operator: Operator) -> dict[str, str]:
    """What a request calls each operand. The first is always `x`, so a gradient's x is `input`."""
    first = dict.fromkeys(operator.operands[:1], "x")
    return first | {name: "input" if name == "x" else name for name in operator.operands[1:]}


@dataclass(frozen=True)
class Request:
    """`arrays` has the first operand under "x", the first destination under "out", and then more.

    `written` names those that hold the results afterwards.
    """

    operator: str
    dtype: DType
    fields: Fields
    arrays: dict[str, Surrounded]
    written: tuple[str, ...]

    @property
    def more(self) -> list[str]:
        """The names of the further operands and destinations."""
        return [name for name in self.arrays if name not in ("x", "out")]

    @property
    def version(self) -> int:
        """The first version of the protocol that can carry it."""
        return 2 if self.more else 1

    @property
    def result(self) -> Surrounded:
        """The first destination, or the input of a call that works in place."""
        return self.arrays[self.written[0]]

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
        if self.more:
            fields["more"] = self.more
        for name, array in self.arrays.items():
            if name in self.more:
                fields[f"{name}.dtype"] = name_of(array.view.dtype)
            known = {**vars(array.geometry), "bytes": array.memory.size}
            fields |= {f"{name}.{part}": known[part] for part in parts}
            if array.fence:
                fields[f"{name}.fence"] = array.fence
        return [self.operator, *(f"{name}={text(value)}" for name, value in fields.items())]


def request(name: str, *leading: Any, out: Array | None = None, **options: Any) -> Request:
    """Takes the arguments of a target's function. Raises Refused if they cannot be expressed."""
    operator = OPERATORS[name]
    named = dict(zip(operator.leading, leading, strict=True)) | options
    x = named.get("x", named.get("grad_output"))
    shape = tuple(named["shape"] if x is None else named.get("input_shape", x.shape))
    fields = _fields(operator, named, shape)
    operands = {role: Surrounded.of(named[each]) for each, role in operand_names(operator).items()}
    results = {} if out is None else {"out": Surrounded.of(out)}
    if len(operator.results) > 1:
        roles = zip(("out", *operator.results[1:]), _forms(operator, named, shape), strict=False)
        results = {role: guards.destination(*form) for role, form in roles}
    every = operands | results
    arrays = {role: every[role] for role in ("x", "out") if role in every} | every
    dtype = operands["x"].view.dtype if operands else np.dtype(named["dtype"])
    return Request(name, dtype, fields, arrays, tuple(results) or ("x",))


def kernels(answer: Callable[[Request], None], operators: Iterable[str]) -> SimpleNamespace:
    """The functions of a target, from one that carries out requests."""

    def function(operator: str) -> Callable[..., Any]:
        def with_out(*leading: Any, out: Array | None, **options: Any) -> Array:
            made = request(operator, *leading, out=out, **options)
            answer(made)
            return made.result.view

        def in_place(*leading: Any, **options: Any) -> Array:
            return with_out(*leading, out=None, **options)

        def with_several(*leading: Any, **options: Any) -> Array | tuple[Array, ...]:
            made = request(operator, *leading, **options)
            answer(made)
            destinations = {role: made.arrays[role] for role in made.written}
            results = tuple(each.view.view(guards.Provided) for each in destinations.values())
            guards.check(destinations, tuple(map(np.asarray, results)))
            return results if len(results) > 1 else results[0]

        if len(OPERATORS[operator].results) > 1:
            return with_several
        return in_place if OPERATORS[operator].in_place else with_out

    def describe_call(operator: str, *leading: Any, **options: Any) -> str:
        return " ".join(request(operator, *leading, **options).words("shape", "strides"))

    return SimpleNamespace(
        describe_call=describe_call, **{operator: function(operator) for operator in operators}
    )
