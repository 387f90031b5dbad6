"""A call that a converter is asked for, and the part of a module that makes it."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from operator import attrgetter
from typing import Any

import numpy as np
import torch

from opconform.implementations.converters.forms import Export, Form, Place
from opconform.implementations.loading.tensors import TORCH_DTYPES, from_numpy
from opconform.implementations.pytorch_hazards import guarded
from opconform.spec.dtypes import Array, DType
from opconform.spec.operators import OPERATORS

# A number is passed as the length of a tensor. Exporters take lengths below this for constants.
_LEAST_LENGTH = 2


@dataclass(frozen=True, eq=False)
class Request:
    operator: str
    operands: Mapping[str, Array]
    arguments: Mapping[str, Any]
    export: Export

    @cached_property
    def tensors(self) -> dict[str, torch.Tensor]:
        return {name: from_numpy(values.copy()) for name, values in self.operands.items()}

    @cached_property
    def form(self) -> Form:
        return Form({name: each.shape for name, each in self.operands.items()}, self.arguments)

    @cached_property
    def exported(self) -> Form:
        """Its example, unless that differs in something that cannot be dynamic."""
        example, own = self.export.example, self.form
        if example is None or example.with_numbers(own.numbers).text != own.text:
            return own
        is_fixed = all(example.shapes[name] == own.shapes[name] for name in self.export.parameters)
        return example if is_fixed else own

    @property
    def has_example(self) -> bool:
        return self.exported is self.export.example

    @cached_property
    def differences(self) -> dict[Place, int]:
        exported = self.exported.numbers
        return {at: number for at, number in self.form.numbers.items() if number != exported[at]}

    @cached_property
    def key(self) -> Hashable:
        """Equal for the requests that one exported call may serve."""
        held = [sha256(self.operands[name].tobytes()).digest() for name in self.export.parameters]
        dtypes = [each.dtype for each in self.operands.values()]
        way = self.export.parameters, self.export.within, self.has_example
        return self.operator, self.exported.text, *dtypes, *held, *way

    @property
    def kind(self) -> tuple[str, ...]:
        """Calls of one kind mostly convert, or fail to, together."""
        return self.operator, *(str(self.arguments.get(name)) for name in ("mode", "antialias"))

    def static(self) -> "Request":
        return replace(self, export=self.export._replace(example=None))

    def eager(self) -> tuple[torch.Tensor, ...]:
        """Raises whatever PyTorch does."""
        operator = OPERATORS[self.operator]
        function = guarded(operator, attrgetter(operator.pytorch)(torch))
        return _results(self.operator, function, {**self.tensors, **self.arguments})


def _results(name: str, function: Any, given: dict[str, Any]) -> tuple[torch.Tensor, ...]:
    operator = OPERATORS[name]
    leading = [given.pop(each) for each in operator.leading]
    if operator.in_place:
        leading[0] = leading[0].clone()
    if not operator.operands:
        dtype: DType = leading.pop()
        given["dtype"] = TORCH_DTYPES[dtype]
    returned = function(*leading, **given)
    return returned if isinstance(returned, tuple) else (returned,)


class Part(torch.nn.Module):
    """The one call that serves these requests, which have the same key."""

    def __init__(self, requests: Sequence[Request]) -> None:
        super().__init__()
        first = self.first = requests[0]
        self._form, numbers = first.exported, first.exported.numbers
        self._places = {at for each in requests for at in each.differences}
        self._passed = [name for name in first.operands if name not in first.export.parameters]
        # What is added to each dynamic argument, to make a length of it.
        self._offsets = {
            at: _LEAST_LENGTH - min(0, numbers[at], *(each.form.numbers[at] for each in requests))
            for at in sorted(self._places)
            if at[0] not in first.operands
        }
        self.held = torch.nn.ParameterDict(
            {
                name: torch.nn.Parameter(first.tensors[name], requires_grad=False)
                for name in first.export.parameters
            }
        )

    @property
    def input_count(self) -> int:
        return len(self._passed) + len(self._offsets)

    def serves(self, request: Request) -> bool:
        numbers = request.form.numbers
        fits = all(numbers[at] + offset >= _LEAST_LENGTH for at, offset in self._offsets.items())
        return fits and request.differences.keys() <= self._places

    def _lengths(self, form: Form) -> Iterator[torch.Tensor]:
        return (torch.zeros(form.numbers[at] + offset) for at, offset in self._offsets.items())

    def inputs(self, request: Request) -> list[torch.Tensor]:
        return [*(request.tensors[name] for name in self._passed), *self._lengths(request.form)]

    def examples(self) -> Iterator[torch.Tensor]:
        """Their values are not the request's, or an export that baked them in would pass."""
        for name in self._passed:
            values, shape = self.first.operands[name].ravel()[::-1], self._form.shapes[name]
            yield from_numpy(np.resize(values, shape).copy())
        yield from self._lengths(self._form)

    def dynamic_shapes(self) -> Iterator[dict[int, Any] | None]:
        for name in self._passed:
            axes = sorted(axis for its, axis in self._places if its == name)
            yield dict.fromkeys(axes, torch.export.Dim.DYNAMIC) or None
        for _ in self._offsets:
            yield {0: torch.export.Dim.DYNAMIC}

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        lengths = zip(self._offsets.items(), inputs[len(self._passed) :], strict=True)
        form = self._form.with_numbers({at: x.shape[0] - offset for (at, offset), x in lengths})
        operands = {**dict(self.held.items()), **dict(zip(self._passed, inputs, strict=False))}
        function = attrgetter(OPERATORS[self.first.operator].pytorch)(torch)
        return _results(self.first.operator, function, {**operands, **form.arguments})


class Together(torch.nn.Module):
    """Several calls side by side. If none has an input, it takes a spare one: exporters need it."""

    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__()
        self.parts = torch.nn.ModuleList(parts)
        self._counts = [part.input_count for part in parts]
        self.spare = [] if any(self._counts) else [torch.zeros(_LEAST_LENGTH)]
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        rest = iter(inputs)
        calls = zip(self.parts, self._counts, strict=True)
        outputs = [y for part, count in calls for y in part(*itertools.islice(rest, count))]
        return (*outputs, *(spare + 1 for spare in rest))
