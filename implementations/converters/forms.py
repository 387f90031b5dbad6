"""Plain values that say how a call is to be exported. They need no framework."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from opconform.spec.dtypes import Shape

# An operand's axis, or an entry of an argument that is a list of whole numbers.
Place = tuple[str, int]
# The arguments that a model works out from its input's size. Exporters want all others constant.
_SIZES = ("size", "output_size", "pad", "shape")


class Form(NamedTuple):
    """A call without its data: the shape of each operand, and all other arguments by name."""

    shapes: Mapping[str, Shape]
    arguments: Mapping[str, Any]

    @property
    def numbers(self) -> dict[Place, int]:
        """All that a dynamic export can leave open."""
        lists = {**self.shapes, **{n: self.arguments.get(n) for n in _SIZES}}
        return {
            (name, at): number
            for name, values in lists.items()
            if isinstance(values, tuple | list) and all(type(each) is int for each in values)
            for at, number in enumerate(values)
        }

    def with_numbers(self, numbers: Mapping[Place, Any]) -> "Form":
        def changed(name: str, values: Any) -> Any:
            if (name, 0) not in own:
                return values
            return tuple(numbers.get((name, at), each) for at, each in enumerate(values))

        own = self.numbers
        shapes, arguments = ({name: changed(name, v) for name, v in each.items()} for each in self)
        return Form(shapes, arguments)

    @property
    def text(self) -> str:
        """Unlike equality, it tells 0.0 from -0.0, and 1 from True."""
        return repr([sorted(each.items()) for each in self.with_numbers({})])


class Export(NamedTuple):
    """How a call is exported.

    `parameters` names the operands that are parameters of the module. With `example`, that call is
    exported, with all left dynamic in which this one differs. `within` is the path of a file whose
    `mended()` is put around the export.
    """

    parameters: tuple[str, ...] = ()
    example: Form | None = None
    within: str = ""
