"""The user's model and its inputs. This runs in the model's process."""

import dataclasses
import dis
import inspect
import linecache
import random
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from opconform.conformance.audit.shapes import other_shapes
from opconform.errors import UsageError, describe
from opconform.implementations.loading import python_files
from opconform.spec.dtypes import Shape

Tensors = tuple[torch.Tensor, ...]

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    *(str(Path(each).parent) for each in (torch.__file__, python_files.__file__, __file__)),
    "<",
)
_EXPECTED = "a torch.nn.Module and its example inputs, as in: return net, (x,)"


def _quoted(file: str, number: int | None) -> str:
    return f"{Path(file).name}:{number}: {linecache.getline(file, number or 0).strip()}"


def _own_line(error: BaseException, file: str = "") -> str:
    """The innermost line of the user's own code that the error passed through, or ""."""
    if isinstance(error, SyntaxError) and error.filename:
        return _quoted(error.filename, error.lineno)
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if f.filename == file or not f.filename.startswith(_LIBRARIES)]
    return _quoted(own[-1].filename, own[-1].lineno) if own else ""


def _refusal(what: str, *lines: str) -> UsageError:
    return UsageError("\n  at ".join([what, *dict.fromkeys(filter(None, lines))]))


def _returning(function: Callable[..., Any]) -> tuple[str, str]:
    """Its file; and the line of its return if it has only one, or else its first."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return "", ""
    returns = (e for e in dis.get_instructions(code) if e.opname.startswith("RETURN_"))
    lines = {each.positions and each.positions.lineno for each in returns}
    number = lines.pop() if len(lines) == 1 else code.co_firstlineno
    return code.co_filename, _quoted(code.co_filename, number)


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    """Those of an output, however it nests them."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif dataclasses.is_dataclass(value):
        yield from tensors_in([getattr(value, each.name) for each in dataclasses.fields(value)])
    elif isinstance(value, tuple | list):
        for each in value:
            yield from tensors_in(each)


class Flat(torch.nn.Module):
    """A model as a converter takes it: tensors in, by position, and a tuple of tensors out."""

    def __init__(self, model: torch.nn.Module, call: Callable[[Tensors], Any]) -> None:
        super().__init__()
        self.model, self._call = model, call

    def forward(self, *tensors: torch.Tensor) -> Tensors:
        args, kwargs = self._call(tensors)
        return tuple(tensors_in(self.model(*args, **kwargs)))


class Model:
    """Raises UsageError, with the user's own line, for a function that gives no usable model."""

    def __init__(self, place: str, name: str) -> None:
        self.text, self._file, self._line = f"{place}:{name}", "", ""
        del sys.argv[1:]
        # Random weights and inputs are then the same in every process and run.
        for seed in (torch.manual_seed, np.random.seed, random.seed):
            seed(0)
        with self._blaming(f"importing {place} raised"):
            function = python_files.find_function(place, name)
        if isinstance(function, torch.nn.Module):
            raise UsageError(f"{self.text} is a module: name a function that returns {_EXPECTED}")
        self._file, self._line = _returning(function)
        with self._blaming(f"{self.text} raised", with_return=False):
            returned = function()
        self.module, given = self._checked(returned)
        with suppress(NotImplementedError):  # that of an exported program has only one mode
            self.module.eval()
        self._leaves, self._tree = pytree.tree_flatten(given)
        self.example = tuple(e.detach() for e in self._leaves if isinstance(e, torch.Tensor))
        if not self.example:
            raise _refusal(f"the example inputs of {self.text} have no tensor", self._line)
        self._is_flat = not given[1] and all(isinstance(e, torch.Tensor) for e in given[0])

    @contextmanager
    def _blaming(self, what: str, with_return: bool = True) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            own = _own_line(error, self._file)
            returning = self._line if with_return or not own else ""
            raise _refusal(f"{what} {describe(error)}", own, returning) from None

    def _checked(self, returned: Any) -> tuple[torch.nn.Module, tuple[Any, Any]]:
        """The module, and its arguments and keywords."""
        is_pair = isinstance(returned, tuple | list) and len(returned) == 2
        if not (is_pair and isinstance(returned[0], torch.nn.Module)):
            kinds = returned if isinstance(returned, tuple | list) else [returned]
            what = ", ".join("None" if e is None else type(e).__name__ for e in kinds[:4])
            raise _refusal(f"{self.text} returned {what}; it should return {_EXPECTED}", self._line)
        module, inputs = returned
        if isinstance(inputs, Mapping):
            return module, ((), dict(inputs))
        if isinstance(inputs, tuple | list | torch.Tensor):
            return module, ((inputs,) if isinstance(inputs, torch.Tensor) else tuple(inputs), {})
        kind = type(inputs).__name__
        raise _refusal(f"the inputs of {self.text} are a {kind}, not a tuple or a dict", self._line)

    def _arguments(self, tensors: Tensors) -> Any:
        given = iter(tensors)
        leaves = [next(given) if isinstance(e, torch.Tensor) else e for e in self._leaves]
        return pytree.tree_unflatten(leaves, self._tree)

    def inputs(self, shapes: Sequence[Shape] = ()) -> Tensors:
        """Copies of the example's, repeated or cut to these shapes, so that values stay valid."""
        resized = []
        wanted = other_shapes([tuple(each.shape) for each in self.example], shapes)
        for tensor, shape in zip(self.example, wanted, strict=True):
            for axis, (old, new) in enumerate(zip(tensor.shape, shape, strict=True)):
                if old != new:
                    repeated = torch.arange(new, device=tensor.device) % old
                    tensor = tensor.index_select(axis, repeated)
            resized.append(tensor.clone())
        return tuple(resized)

    def run(self, tensors: Tensors) -> Any:
        args, kwargs = self._arguments(tensors)
        with torch.no_grad():
            return self.module(*args, **kwargs)

    def outputs(self, shapes: Sequence[Shape] = ()) -> Tensors:
        """PyTorch's own. Raises UsageError if the model refuses the inputs."""
        tensors = self.inputs(shapes)
        listed = ", ".join(str(tuple(each.shape)) for each in tensors)
        given = "the shape" if shapes else f"the example inputs of {self.text},"
        with self._blaming(f"the model refuses {given} {listed}:", with_return=not shapes):
            returned = self.run(tensors)
        if not (outputs := tuple(tensors_in(returned))):
            kind = type(returned).__name__
            raise _refusal(f"the model returns {kind}, with no tensor to compare", self._line)
        parts = returned if type(returned) is tuple else [returned]
        self._is_flat &= all(isinstance(each, torch.Tensor) for each in parts)
        return outputs

    def flat(self) -> torch.nn.Module:
        """The module itself, if `outputs` has shown that a converter can take it as it is."""
        return self.module if self._is_flat else Flat(self.module, self._arguments).eval()
