"""A `convert` function, built in or a user's, behind one way of calling it and of failing."""

import inspect
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from opconform.errors import NotAnArray, NotConverted, UsageError, one_line
from opconform.implementations.converters.graphs import Graph
from opconform.implementations.loading.tensors import from_numpy

SIGNATURE = "convert(module, example_inputs)"
# For each input, its axes that may change, or None. This is a form that `torch.export` takes.
DynamicShapes = tuple[dict[int, Any] | None, ...]

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# What libraries put around the reason: where it was raised, and what to do about it.
_PADDING = re.compile(
    r"(Exception from|Check '.*?' failed at) \S+:\d+:|FrontEnd API failed with \w+:"
    r"|Model wasn't fully converted\.|Summary:|\[ONNXRuntimeError\] : \d+ :"
    r"|Load model from \S+ failed:|/\S+\.(cc|h|cpp):\d+|=+ ?"
    r"|(To facilitate the conversion|Please feel free to request|\(Refer to the full stack).*",
    re.DOTALL,
)


def reason(error: BaseException) -> str:
    """One line on what went wrong first. Exporters wrap that in pages of advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    message = one_line(_PADDING.sub(" ", _COLOUR.sub("", str(error))))
    return ": ".join(filter(None, [type(error).__name__, message]))


@contextmanager
def _quiet() -> Iterator[None]:
    """A worker's output is shown if it crashes, and an exporter's chatter would bury the cause."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _tensor(output: Any) -> torch.Tensor:
    """A copy, since a runtime may write its next result to the same memory."""
    if isinstance(output, torch.Tensor):
        return output.detach().to("cpu", copy=True)
    if not hasattr(output, "__array__"):
        raise NotAnArray(f"returned {type(output).__name__}, not an array")
    return from_numpy(np.asarray(output).copy())


class Readable(NamedTuple):
    """What a built-in route's `convert` returns: the function to run, and one to read its graph."""

    run: Callable[..., Any]
    graph: Callable[[Sequence[torch.Tensor]], Graph]

    def __call__(self, *inputs: torch.Tensor) -> Any:
        return self.run(*inputs)


def _with_named_inputs(module: torch.nn.Module, count: int) -> torch.nn.Module:
    """`torch.export` takes `*inputs` for one input, and other exporters do not take them at all."""
    parameters = inspect.signature(module.forward).parameters.values()
    if all(each.kind is not each.VAR_POSITIONAL for each in parameters):
        return module
    names = ", ".join(f"input_{place}" for place in range(count))
    forward = eval(f"lambda self, {names}: self.inner({names})", {"__name__": __name__})
    named: torch.nn.Module = type("Named", (torch.nn.Module,), {"forward": forward})()
    named.inner, named.training = module, module.training
    return named


class Converted:
    """A module as its runtime has it."""

    def __init__(self, run: Callable[..., Any]) -> None:
        self._run = run

    def __call__(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with torch.no_grad():
            outputs = self._run(*(each.detach().contiguous() for each in inputs))
        if isinstance(outputs, dict):
            outputs = list(outputs.values())
        return tuple(map(_tensor, outputs if isinstance(outputs, tuple | list) else [outputs]))

    def graph(self, inputs: Sequence[torch.Tensor]) -> Graph | None:
        """What the exporter wrote, as it stands for these inputs, if that can be read."""
        return self._run.graph(inputs) if isinstance(self._run, Readable) else None


class Converter:
    """`dynamic` is whether it takes `dynamic_shapes`. Raises UsageError for other parameters."""

    def __init__(self, convert: Callable[..., Any]) -> None:
        self._convert, signature = convert, inspect.signature(convert)
        self.dynamic = "dynamic_shapes" in signature.parameters
        try:
            signature.bind(None, None, **self._keywords(None))
        except TypeError:
            raise UsageError(f"convert{signature} should be {SIGNATURE}") from None

    def _keywords(self, dynamic_shapes: DynamicShapes | None) -> dict[str, Any]:
        return {"dynamic_shapes": dynamic_shapes} if self.dynamic else {}

    def convert(
        self,
        module: torch.nn.Module,
        example_inputs: Sequence[torch.Tensor],
        dynamic_shapes: DynamicShapes | None = None,
    ) -> Converted:
        """Raises NotConverted if the exporter or the runtime refuses the module."""
        inputs = tuple(each.detach().contiguous() for each in example_inputs)
        module = _with_named_inputs(module, len(inputs))
        try:
            with _quiet():
                run = self._convert(module, inputs, **self._keywords(dynamic_shapes))
        except ModuleNotFoundError as error:
            raise UsageError(f"convert needs {error.name}, which is not installed") from None
        except Exception as error:
            raise NotConverted(reason(error)) from error
        if not callable(run):
            kind = type(run).__name__
            raise UsageError(f"convert returned {kind}, not a function from inputs to outputs")
        return Converted(run)
