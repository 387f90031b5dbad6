"""All that the rest of opconform knows about one function of a target."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from opconform.spec.answers import Expectation, Ruling
from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.rules import Refused

# Parameters that describe the case, and are neither an array nor a field of the call.
_OF_THE_CASE = ("shape", "input_shape", "dtype")


@dataclass(frozen=True)
class Operand:
    """An array that a function is given. An empty `dtype` stands for that of the case.

    A case describes its first operand itself. A call describes each other one, in a field of
    this type that has the operand's name.
    """

    shape: Shape
    dtype: str = ""
    layout: str = "dense"
    data: str = "noise"


class Call(Protocol):
    """A frozen dataclass whose fields are a function's arguments, other than the first operand.

    In a case id, a field goes by its name, or by the `short` of its metadata. A field with the
    metadata `kinds` holds one of those dataclasses, which goes by its `name`. Its metadata `public`
    is the name under which a reproducer imports that table.
    """

    @property
    def mode(self) -> str:
        """Empty for a function that has no modes."""

    def nominal_shape(self, shape: Shape) -> Shape:
        """The shape that the arguments ask of the first result. Raises Refused if they ask none."""

    def ruling(self, shape: Shape, strides: Shape, dtype: DType, *, backward: bool) -> Ruling: ...


class Copy(NamedTuple):
    """A result whose elements are all copied, in a form that needs no array of its size.

    `sources` has an index table for each axis that moves, in which -1 reads `constant`. It is
    None if every element is the constant. `rule` allows this result, unless it is the spec's own.
    """

    sources: Mapping[int, Array] | None
    constant: Array
    rule: str = ""


class NewerMode(NamedTuple):
    """A mode that an older PyTorch lacks: a float32 call that shows it, and the rule for that."""

    shape: Shape
    call: Call
    rule: str


@dataclass(frozen=True, kw_only=True)
class Operator:
    """docs/operators.md says how to write one, and what each optional field adds."""

    # The first edition of the suite that has it.
    edition: int
    call: type[Any]
    # The parameters that go by position, under any name; and those that go by name, with defaults.
    leading: tuple[str, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    # The parameters that are arrays. The first is `x`, or in a gradient `grad_output`.
    operands: tuple[str, ...] = ("x",)
    results: tuple[str, ...] = ("y",)
    # Takes the call, and then the value of each name in `given`. Several results are a tuple.
    expect: Callable[..., Expectation | tuple[Expectation, ...]]
    # The function's name under `torch`. Empty if PyTorch has no say in it.
    pytorch: str = ""
    gradient_of: str = ""
    in_place: bool = False
    # False if only the shape and the dtype of `x` matter.
    reads_values: bool = True

    # A call with the same shapes whose result differs, for cases that look for state left behind.
    earlier: Callable[[Any, Shape], Call] = lambda call, shape: call
    # Further words of -k, each with whether it is true of a call.
    words: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)
    # Whether a call may go to a function that lacks this option, though it is not at its default.
    can_omit: Callable[[Any, str], bool] = lambda call, option: False
    # Whether a lone function with this name and these parameters is meant to be this operator.
    resembles: Callable[[str, set[str]], bool] = lambda name, parameters: False
    # The results that a valid call may have, the spec's own first. None unless it only copies.
    copies: Callable[[Any, Shape, DType], Iterator[Copy] | None] = lambda call, shape, dtype: None
    # Why automatic differentiation cannot stand in for a backward function on this call.
    needs_backward: Callable[[Any], str] = lambda call: ""
    # At least the size of the tables that the spec builds, where the arrays do not bound it.
    work: Callable[[Any, Shape], int] = lambda call, shape: 0
    newer_modes: tuple[NewerMode, ...] = ()

    # The name of its folder in `spec`, which OPERATORS fills in.
    family: str = ""

    def __post_init__(self) -> None:
        known = {*self.operands, *_OF_THE_CASE, *self.call_fields}
        if unknown := [name for name in (*self.leading, *self.options) if name not in known]:
            raise TypeError(f"{unknown[0]} is no operand, and no field of {self.call.__name__}")
        described = {"x", "grad_output", *self.call_fields}
        if bare := [name for name in self.operands if name not in described]:
            raise TypeError(f"{self.call.__name__} needs the field {bare[0]}: Operand")

    @cached_property
    def call_fields(self) -> tuple[str, ...]:
        return tuple(each.name for each in fields(self.call))

    @cached_property
    def given(self) -> tuple[str, ...]:
        """The leading parameters whose values the call does not hold."""
        held = {*self.call_fields, *vars(self.call)} - {*self.operands}
        return tuple(name for name in self.leading if name not in held)

    @property
    def witnessed(self) -> bool:
        return bool(self.pytorch)

    @property
    def backward(self) -> bool:
        return bool(self.gradient_of)

    def gradient(self, name: str, *, leading: tuple[str, ...], **changes: Any) -> "Operator":
        """The gradient of this operator, which is called `name`, with a result for each operand.

        It is given those forward operands that `leading` names.
        """
        return replace(
            self,
            gradient_of=name,
            leading=leading,
            operands=("grad_output", *(each for each in self.operands if each in leading)),
            results=tuple(f"grad_{each}" for each in self.operands),
            copies=lambda call, shape, dtype: None,
            **changes,
        )


def check_gradient(shape: Shape, out_shape: Shape) -> None:
    if tuple(shape) != out_shape:
        raise Refused("call.gradient.1", f"grad_output is {shape}, but the output is {out_shape}")
