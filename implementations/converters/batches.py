"""Calls exported many to a module, since an export is slow however little it holds."""

import itertools
import runpy
import timeit
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass

import numpy as np
import torch

from opconform.errors import NotAnArray, NotConverted, UsageError
from opconform.implementations.converters.converter import Converter
from opconform.implementations.converters.graphs import Graph
from opconform.implementations.converters.requests import Part, Request, Together
from opconform.implementations.loading.tensors import to_numpy
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, same_bits

MOST_IN_A_MODULE = 32
_PIECES = 4
_REMEMBERED = 1024
_TIMED_RUNS = 5
_ROUGHLY = 1e-4

# Is held while so many calls are converted, so that a hang can be told from hard work.
Watch = Callable[[int], AbstractContextManager[object]]


def _are_same(ours: Sequence[torch.Tensor], theirs: Sequence[torch.Tensor]) -> bool:
    return all(same_bits(to_numpy(a), to_numpy(b)) for a, b in zip(ours, theirs, strict=True))


def _look_right(results: Sequence[Array], request: Request) -> bool:
    """Roughly. It only spares an export: the verdict is the judge's."""
    for got, expected in zip(results, map(to_numpy, request.eager()), strict=True):
        if got.shape != expected.shape:
            return False
        if not np.allclose(widen(got), widen(expected), _ROUGHLY, _ROUGHLY, equal_nan=True):
            return False
    return True


def _surroundings(path: str) -> AbstractContextManager[object]:
    return runpy.run_path(path)["mended"]() if path else nullcontext()


class _Module:
    """Some parts, converted. It keeps their latest inputs, and the outputs that those gave."""

    def __init__(self, converter: Converter, parts: Sequence[Part], results: Sequence[int]) -> None:
        module, self.is_shared = Together(parts), len(parts) > 1
        self._spare, self._ends = module.spare, [0, *itertools.accumulate(results)]
        examples = [each for part in parts for each in part.examples()]
        dynamic = tuple(each for part in parts for each in part.dynamic_shapes())
        with _surroundings(parts[0].first.export.within):
            self._converted = converter.convert(
                module, examples + self._spare, dynamic if any(dynamic) else None
            )
        self._inputs = [part.inputs(part.first) for part in parts]
        self._outputs: Sequence[torch.Tensor] = ()

    def _all(self, place: int, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        every = [*self._inputs[:place], inputs, *self._inputs[place + 1 :], self._spare]
        return [each for some in every for each in some]

    def run(self, place: int, inputs: list[torch.Tensor]) -> tuple[Array, ...]:
        """The results of the part at this place."""
        if not (self._outputs and _are_same(inputs, self._inputs[place])):
            outputs = self._converted(*(each.clone() for each in self._all(place, inputs)))
            if len(outputs) != (wanted := self._ends[-1] + len(self._spare)):
                raise NotAnArray(f"returned {len(outputs)} outputs of a module that has {wanted}")
            self._inputs[place], self._outputs = inputs, outputs
        mine = self._outputs[self._ends[place] : self._ends[place + 1]]
        return tuple(to_numpy(each).copy() for each in mine)

    def seconds(self) -> float:
        inputs = self._all(0, self._inputs[0])
        return min(timeit.repeat(lambda: self._converted(*inputs), number=1, repeat=_TIMED_RUNS))

    def graph(self, place: int, inputs: list[torch.Tensor]) -> Graph | None:
        whole = self._converted.graph(self._all(place, inputs))
        return whole and whole.only(slice(self._ends[place], self._ends[place + 1]))


@dataclass(eq=False)
class _Slot:
    """Where a part is, or the error that it came to."""

    part: Part
    module: _Module | Exception
    place: int = 0


def _pieces(parts: Sequence[Part], size: int) -> Iterator[Sequence[Part]]:
    return (parts[at : at + size] for at in range(0, len(parts), size))


class Batches:
    """Runs requests through a converter. It remembers the calls that it converted lately."""

    def __init__(self, converter: Converter) -> None:
        self._converter = converter
        self._slots: dict[Hashable, list[_Slot]] = {}
        self._latest = deque[_Slot]()

    def _taken(self, request: Request) -> Request:
        return request if self._converter.dynamic else request.static()

    def _find(self, request: Request) -> _Slot | None:
        slots = self._slots.get(request.key, ())
        return next((slot for slot in slots if slot.part.serves(request)), None)

    def _keep(self, slot: _Slot) -> None:
        self._slots.setdefault(slot.part.first.key, []).append(slot)
        self._latest.append(slot)

    def _forget_oldest(self) -> None:
        while len(self._latest) > _REMEMBERED:
            key = self._latest.popleft().part.first.key
            del self._slots[key][0]
            if not self._slots[key]:
                del self._slots[key]

    def _convert(self, parts: Sequence[Part], results: dict[Part, int], watch: Watch) -> None:
        """One part that does not convert or run spoils its whole module, which is then split."""
        try:
            with watch(len(parts)):
                module = _Module(self._converter, parts, [results[part] for part in parts])
                if len(parts) > 1:
                    module.run(0, parts[0].inputs(parts[0].first))
        except UsageError:
            raise
        except Exception as error:
            if len(parts) == 1:
                error.__cause__ = error.__context__ = error.__traceback__ = None
                self._keep(_Slot(parts[0], error))
                return
            for piece in _pieces(parts, -(-len(parts) // _PIECES)):
                self._convert(piece, results, watch)
        else:
            for place, part in enumerate(parts):
                self._keep(_Slot(part, module, place))

    def prepare(self, requests: Sequence[Request], watch: Watch = nullcontext) -> None:
        """Converts together all that these requests need."""
        self._forget_oldest()
        by_key, by_file, results = defaultdict(list), defaultdict(list), {}
        for request in map(self._taken, requests):
            if self._find(request) is not None:
                continue
            try:
                count = len(request.eager())
            except Exception as error:  # no exporter can trace what PyTorch refuses
                self._keep(_Slot(Part([request.static()]), error.with_traceback(None)))
            else:
                by_key[request.key, count].append(request)
        for (_, count), alike in sorted(by_key.items(), key=lambda item: item[1][0].kind):
            results[part := Part(alike)] = count
            by_file[part.first.export.within, part.first.has_example].append(part)
        for parts in by_file.values():
            for piece in _pieces(parts, MOST_IN_A_MODULE):
                self._convert(piece, results, watch)

    def _slot(self, request: Request) -> _Slot:
        if self._find(request) is None:
            self.prepare([request])
        slot = self._find(request) or self._find(request.static())
        assert slot is not None
        return slot

    def _located(self, request: Request) -> tuple[_Module, int, list[torch.Tensor]]:
        slot = self._slot(request := self._taken(request))
        if isinstance(slot.module, Exception):
            raise slot.module.with_traceback(None)
        return slot.module, slot.place, slot.part.inputs(request)

    def results(self, request: Request) -> tuple[Array, ...]:
        """Raises NotConverted, or whatever the runtime raises as it runs.

        One call can silently spoil the others of its module, so what looks wrong there is
        converted again alone.
        """
        module, place, inputs = self._located(request)
        if not module.is_shared:
            return module.run(place, inputs)
        with suppress(Exception):
            if _look_right(results := module.run(place, inputs), request):
                return results
        slot = self._slot(self._taken(request))
        slot.module, slot.place = _Module(self._converter, [slot.part], [len(request.eager())]), 0
        return slot.module.run(0, inputs)

    def graph(self, request: Request) -> Graph | None:
        """The nodes that were exported for this call, if it converts and they can be read."""
        try:
            module, place, inputs = self._located(request)
        except NotConverted:
            return None
        return module.graph(place, inputs)

    def seconds(self, request: Request) -> float | None:
        """The best of a few runs of this call in a module of its own, if it converts and runs."""
        alone = request.static()
        try:
            return _Module(self._converter, [Part([alone])], [len(alone.eager())]).seconds()
        except Exception:
            return None
