"""A converter behind the functions of any other target, which take and return NumPy arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opconform.implementations.converters.batches import Batches
from opconform.implementations.converters.converter import Converter
from opconform.implementations.converters.forms import Export
from opconform.implementations.converters.requests import Request
from opconform.implementations.pytorch import call_text
from opconform.spec.dtypes import Array
from opconform.spec.operators import OPERATORS


class Kernels:
    """It has each forward operator of PyTorch. An exported model has no gradients."""

    converts = True
    describe_call = staticmethod(call_text)
    operators = tuple(n for n, each in OPERATORS.items() if each.witnessed and not each.backward)

    def __init__(self, convert: Callable[..., Any], version: object = None) -> None:
        self.converter, self.__version__ = Converter(convert), version
        self.batches = Batches(self.converter)
        for name in self.operators:
            setattr(self, name, self.function(name))

    @staticmethod
    def request(
        name: str, leading: Sequence[Any], keywords: Mapping[str, Any], export: Export | None = None
    ) -> Request:
        operator = OPERATORS[name]
        arguments = {**dict(zip(operator.leading, leading, strict=True)), **keywords}
        operands = {each: arguments.pop(each) for each in operator.operands}
        return Request(name, operands, arguments, export or Export())

    def function(self, name: str, parameters: tuple[str, ...] = ()) -> Callable[..., Any]:
        """An operator, with these of its operands as parameters of the exported module."""
        return lambda *leading, **keywords: self.answer(
            self.request(name, leading, keywords, Export(parameters))
        )

    def answer(self, asked: Request) -> Array | tuple[Array, ...]:
        results = self.batches.results(asked)
        if OPERATORS[asked.operator].in_place:
            asked.operands["x"][...] = results[0]
        return results if len(results) > 1 else results[0]
