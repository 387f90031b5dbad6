"""What the model's process is asked to do. It records and runs, and decides nothing."""

import runpy
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from opconform.conformance.audit import calls
from opconform.conformance.audit.model import Model, Tensors, tensors_in
from opconform.conformance.audit.recording import watch
from opconform.conformance.audit.sites import Pass, Recording
from opconform.conformance.audit.whole import Ran
from opconform.conformance.cases.buffers import Guarded
from opconform.conformance.judging.calls import call
from opconform.conformance.judging.invocation import InProcess
from opconform.errors import NotAnArray, NotConverted, UsageError, describe
from opconform.implementations.converters.converter import Converted, Converter
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import Target, load
from opconform.implementations.loading.tensors import from_numpy, to_numpy
from opconform.spec.dtypes import Array, Shape, same_bits

Shapes = Sequence[Shape]
# Most models take any multiple of this, where they do not take any length.
_LARGER_BY = 64


@cache
def _model(place: str, name: str) -> Model:
    return Model(place, name)


def prepare(named: tuple[str, str]) -> None:
    _model(*named)


def _eager() -> AbstractContextManager[object]:
    """Compiled parts run as they were written. Without any, the compiler need not be imported."""
    is_loaded = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if is_loaded else nullcontext()


def _watched(model: Model, shapes: Shapes) -> Pass:
    inputs = model.inputs(shapes)
    try:
        return watch(model, inputs)
    except (Exception, SystemExit) as error:
        model.outputs(shapes)
        raise UsageError(f"{model.text} runs, but cannot be recorded: {describe(error)}") from None


def _larger(model: Model, example: Pass) -> Pass | None:
    """Shows how the sizes of its resizes follow the input's, if the model takes another size."""
    first = example.inputs[0]
    if len(first) > 2 and any(getattr(each.case.call, "size", None) for each in example.calls):
        with suppress(Exception, SystemExit):
            return watch(model, model.inputs([tuple(n + _LARGER_BY for n in first[2:])]))
    return None


def record(named: tuple[str, str], shapes: Sequence[Shapes]) -> Recording:
    """`shapes` begins with an empty entry, which stands for the example."""
    model = _model(*named)
    with _eager():
        passes = [_watched(model, each) for each in shapes]
        larger = _larger(model, passes[0])
    weights = sum(each.numel() for each in model.module.parameters())
    return Recording(passes, larger, type(model.module).__name__, weights)


def _arrays(tensors: Tensors) -> list[Array]:
    try:
        return [to_numpy(each.detach().cpu().clone()) for each in tensors]
    except NotAnArray as error:
        raise UsageError(f"the model {error}, which cannot be compared") from None


class _BreakingTies(TorchFunctionMode):
    """PyTorch promises no order among the equal values of a topk.

    Here it takes those that come first in `order`, which gives the places of so many values.
    """

    def __init__(self, order: Callable[[int], torch.Tensor]) -> None:
        super().__init__()
        self._order = order

    def _topk(
        self, input: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
    ) -> Any:
        places = self._order(input.shape[dim]).to(input.device)
        values, ranked = input.index_select(dim, places).sort(
            dim=dim, descending=largest, stable=True
        )
        indices = places[ranked.narrow(dim, 0, k)]
        return torch.return_types.topk((values.narrow(dim, 0, k), indices))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_topk = func in (torch.topk, torch.Tensor.topk) and "out" not in (kwargs or {})
        return (self._topk if is_topk and args and args[0].ndim else func)(*args, **(kwargs or {}))


def _backward(count: int) -> torch.Tensor:
    return torch.arange(count).flip(0)


def _shuffled(count: int) -> torch.Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(0))


def _reference(model: Model, shapes: Shapes, has_hazards: bool) -> Ran:
    ran = Ran(_arrays(model.outputs(shapes)))
    # What changes from run to run anyway, such as random numbers, must not be put down to ties.
    if not has_hazards or not all(map(same_bits, ran.expected, _arrays(model.outputs(shapes)))):
        return ran
    for order in (torch.arange, _backward, _shuffled):
        with _BreakingTies(order):
            ran.other_ties.append(_arrays(model.outputs(shapes)))
    return ran


class _Substituting(TorchFunctionMode):
    """The model with a target's kernels in place of PyTorch's, where the target takes the call."""

    def __init__(self, target: Target) -> None:
        super().__init__()
        self._target, self.calls = InProcess(target), 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        seen = calls.of_function(func, args, kwargs or {})
        if not (seen and seen.op in self._target.offer.signatures and calls.is_known(seen, result)):
            return result
        case = calls.as_case(seen, result)
        inputs = {}
        for name, operand in case.operands().items():
            values = to_numpy(seen.operands.get(name, result))
            inputs[name] = Guarded(operand.shape, values.dtype, operand.layout, values)
        reply = call(self._target, case, inputs)
        if reply.declined:
            return result
        if not reply.results:
            raise RuntimeError(f"{seen.op} gave no result: {reply.error or reply.fault}")
        self.calls += 1
        device = (result[0] if isinstance(result, tuple) else result).device
        got = tuple(from_numpy(each.copy()).to(device) for each in reply.results)
        if case.operator.in_place:
            return result.copy_(got[0])
        return got if isinstance(result, tuple) else got[0]


def _substituted(model: Model, target: Target, shapes: Shapes, ran: Ran) -> Ran:
    with _Substituting(target) as mode:
        got = tuple(tensors_in(model.run(model.inputs(shapes))))
    return replace(ran, got=_arrays(got), substituted=mode.calls)


def _dynamic_axes(model: Model, shapes: Sequence[Shapes]) -> tuple[dict[int, Any] | None, ...]:
    every = [[tensor.shape for tensor in model.inputs(each)] for each in shapes]
    return tuple(
        {
            axis: torch.export.Dim.DYNAMIC
            for axis, lengths in enumerate(zip(*of_one_input, strict=True))
            if len(set(lengths)) > 1
        }
        or None
        for of_one_input in zip(*every, strict=True)
    )


def _exporter(
    model: Model, converter: Converter, shapes: Sequence[Shapes], fix: str, is_dynamic: bool
) -> Callable[[Shapes], Converted | NotConverted]:
    """Gives the export that serves each shape."""
    axes = _dynamic_axes(model, shapes) if is_dynamic else ()

    @cache
    def export(at: Shapes) -> Converted | NotConverted:
        try:
            with runpy.run_path(fix)["mended"]() if fix else nullcontext():
                return converter.convert(
                    model.flat(), model.inputs(at), axes if any(axes) else None
                )
        except NotConverted as error:
            return error

    return (lambda at: export(())) if is_dynamic else export


def run_whole(
    named: tuple[str, str],
    shapes: Sequence[Shapes],
    source: Source,
    fix: str,
    is_dynamic: bool,
    has_hazards: bool,
) -> list[Ran]:
    """PyTorch's outputs are all taken before any of the target's code is loaded."""
    model = _model(*named)
    with _eager():
        runs = [_reference(model, each, has_hazards) for each in shapes]
    target = load(source)
    converter = target.converter
    export = _exporter(model, converter, shapes, fix, is_dynamic) if converter else None
    for place, each in enumerate(shapes):
        converted = export(each) if export else None
        try:
            if converted is None:
                with _eager():
                    runs[place] = _substituted(model, target, each, runs[place])
            elif isinstance(converted, NotConverted):
                runs[place].failure = str(converted)
            else:
                runs[place].got = _arrays(converted(*model.inputs(each)))
        except Exception as error:
            runs[place].failure = f"does not run: {describe(error)}"
    return runs
