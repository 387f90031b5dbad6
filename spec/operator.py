"""All that the rest of opconform knows about one function of a target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from opconform.spec.answers import Expectation, Ruling
from opconform.spec.dtypes import Array, DType, Shape


class Call(Protocol):
    """A frozen dataclass whose fields are a function's arguments, other than its input."""

    @property
    def mode(self) -> str:
        """Empty for a function that has no modes."""

    def nominal_shape(self, shape: Shape) -> Shape:
        """The shape that the arguments ask for. Raises Refused if they ask for none."""

    def ruling(self, shape: Shape, strides: Shape, dtype: DType, *, backward: bool) -> Ruling: ...


@dataclass(frozen=True, kw_only=True)
class Operator:
    """`leading` arguments go by position, under any name. `options` go by name, with defaults.

    `pytorch` is the function's name under `torch`, or empty if PyTorch has no say in it.
    `expect` takes the call, the input values, and the shape and dtype of the case.
    `earlier` gives a call with the same shapes whose result differs, for cases that look for
    state left behind. `family` selects it along with its relatives, and names its modules in
    `spec/operators` and `conformance/matrix`.
    """

    family: str
    call: type[Any]
    leading: tuple[str, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    pytorch: str = ""
    expect: Callable[[Any, Array, Shape, DType], Expectation]
    earlier: Callable[[Any, Shape], Call] = lambda call, shape: call
    backward: bool = False
    has_input: bool = True
    in_place: bool = False

    @property
    def witnessed(self) -> bool:
        return bool(self.pytorch)
