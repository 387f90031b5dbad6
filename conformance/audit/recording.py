"""One forward pass, watched. This runs in the model's process.

A function mode sees calls as they were written. A dispatch mode sees those that PyTorch's own
functions and TorchScript hide, and follows which tensors depend on the model's inputs.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any
from weakref import WeakSet

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from opconform.conformance.audit import calls
from opconform.conformance.audit.calls import Seen
from opconform.conformance.audit.model import Model, Tensors, tensors_in
from opconform.conformance.audit.sites import Pass, Recorded

_TORCH = f"{Path(torch.__file__).parent}{os.sep}"
_OURS = f"{Path(__file__).parent}{os.sep}"
# Kernels that resample or pad, and that opconform has no operator for.
_UNKNOWN = re.compile("pool|sampl|affine_grid|pixel_(un)?shuffle|im2col|col2im")
# The modules of torch.nn whose work is a call that would be recorded.
_TELLING = re.compile(r"torch\.nn\.modules\.(upsampling|padding|pooling)")
_MOST_NAMED = 4
_ROUNDING = 1e-6


def _frames() -> Iterator[FrameType]:
    """From the innermost to the model's own `forward`."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not Model.run.__code__:
        if not frame.f_code.co_filename.startswith(_OURS):
            yield frame
        frame = frame.f_back


def _storages(value: Any) -> list[torch.UntypedStorage]:
    return [each.untyped_storage() for each in tensors_in(value) if each.layout is torch.strided]


def _one_more(
    x: torch.Tensor, k: int, dim: int = -1, largest: bool = True, *_: Any
) -> torch.Tensor:
    """The values of a topk, and the first that it leaves out."""
    x = x if x.ndim else x[None]
    return x.topk(min(k + 1, x.shape[dim]), dim, largest).values.movedim(dim, -1)


def _has_ties(ordered: torch.Tensor) -> bool:
    values = ordered.flatten()
    return bool(torch.isclose(values[1:], values[:-1], rtol=_ROUNDING, atol=0).any())


def _named(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


class _Recorder:
    def __init__(self, module: torch.nn.Module, inputs: Tensors) -> None:
        self._modules = dict(module.named_modules())
        self._names = {id(each): name for name, each in self._modules.items()}
        self._varying = WeakSet(_storages(inputs))
        self._entered: set[str] = set()
        self._unknown: dict[str, None] = {}
        self.calls: list[Recorded] = []
        self.hazards: list[str] = []
        self.kernels = 0
        # The function of PyTorch that is running, and whether that is a call that is recorded.
        self.inside, self.is_busy = "", False

    def enter(self, module: torch.nn.Module, inputs: object) -> None:
        self._entered.add(self._names.get(id(module), ""))

    def _site(self) -> tuple[str, str, int, bool]:
        """The module, the file and the line; and whether the module is TorchScript."""
        frames = list(_frames())
        owners = (self._names.get(id(frame.f_locals.get("self"))) for frame in frames)
        module = next((name for name in owners if name is not None), "")
        own = (frame for frame in frames if not frame.f_code.co_filename.startswith(_TORCH))
        forward = (frame for frame in frames if frame.f_code.co_name == "forward")
        frame = next(own, None) or next(forward, frames[-1])
        is_script = isinstance(self._modules[module], torch.jit.ScriptModule)
        return module, frame.f_code.co_filename, frame.f_lineno, is_script

    def record(self, seen: Seen, run: Callable[[], Any], is_hidden: bool) -> Any:
        self.is_busy = True
        try:
            result = run()
            self._add(seen, result, is_hidden)
        finally:
            self.is_busy = False
        return result

    def _add(self, seen: Seen, result: Any, is_hidden: bool) -> None:
        first = seen.operands.get("x", result)
        if not calls.is_known(seen, result):
            self._unknown[f"{seen.op} of {calls.dtype_of(first)}"] = None
            return
        fixed = [n for n, each in seen.operands.items() if _storages(each)[0] not in self._varying]
        module, file, line, is_script = self._site()
        hider = self.inside if self.inside and not is_script else "TorchScript"
        described = None if is_hidden else seen.in_a_fix
        self.calls.append(
            Recorded(
                case=replace(calls.as_case(seen, result), parameters=tuple(fixed)),
                module=module,
                file=file,
                line=line,
                strides=tuple(first.stride()),
                has_its_strides=calls.layout_of(first)[1],
                inside=hider if is_hidden else "",
                written=repr(tuple(described)) if described else "",
                kind=repr(described.kind) if described else "",
            )
        )

    def note(self, kernel: Any, args: Any, result: Any) -> None:
        """Of a kernel that is no operator of ours."""
        name = str(getattr(kernel, "overloadpacket", kernel)).removeprefix("aten.")
        if kernel.namespace not in ("aten", "prim", "profiler") or _UNKNOWN.search(name):
            self._unknown[name] = None
        if name in ("topk", "sort") and _has_ties(
            _one_more(*args) if name == "topk" else result[0]
        ):
            _, file, line, _ = self._site()
            self.hazards.append(
                f"At {Path(file).name}:{line}, {name} orders values that are equal to within "
                "rounding, and a runtime may order them otherwise."
            )

    def follow(self, kernel: Any, given: Any, result: Any) -> None:
        """A view varies if its base does, and any other result if an argument does."""
        self.kernels += 1
        read = _storages(given)
        if any(each in self._varying for each in read):
            writes = hasattr(kernel, "_schema") and kernel._schema.is_mutable
            self._varying.update(each for each in _storages(result) if writes or each not in read)

    def _idle(self) -> Iterator[str]:
        """The outermost modules that could make such a call, and of which no part ran."""
        ran = {
            ".".join(name.split(".")[:n]) for name in self._entered for n in range(len(name) + 1)
        }
        ran |= {call.module for call in self.calls}
        skipped = [n for n in ran if isinstance(self._modules.get(n), torch.jit.ScriptModule)]
        for name, module in self._modules.items():
            home = type(module).__module__
            pads = getattr(module, "padding_mode", "zeros") != "zeros"
            is_telling = pads or _TELLING.match(home) or not home.startswith("torch.")
            is_covered = any(not outer or name.startswith(f"{outer}.") for outer in skipped)
            if name and name not in ran and is_telling and not is_covered:
                skipped.append(name)
                yield name

    def unseen(self) -> Iterator[str]:
        if self._unknown:
            names = _named(list(self._unknown))
            yield f"Not seen into, and checked only as part of the whole model: {names}."
        if idle := list(self._idle()):
            yield f"Not seen, since these modules did not run on the example: {_named(idle)}."
        if any(call.inside == "TorchScript" for call in self.calls):
            yield "Not seen: the source lines inside TorchScript. Its calls have the caller's line."


class _Functions(TorchFunctionMode):
    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        recorder, kwargs = self._recorder, kwargs or {}
        if recorder.is_busy or recorder.inside:
            return func(*args, **kwargs)
        if seen := calls.of_function(func, args, kwargs):
            return recorder.record(seen, lambda: func(*args, **kwargs), is_hidden=False)
        recorder.inside = getattr(func, "__name__", "")
        try:
            return func(*args, **kwargs)
        finally:
            recorder.inside = ""


class _Kernels(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._recorder = recorder

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Keeping it from the compiler would import that, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        recorder, kwargs = self._recorder, kwargs or {}
        with torch._C.DisableTorchFunction():
            if recorder.is_busy:
                result = func(*args, **kwargs)
            elif seen := calls.of_kernel(func, args, kwargs):
                result = recorder.record(seen, lambda: func(*args, **kwargs), is_hidden=True)
            else:
                result = func(*args, **kwargs)
                recorder.note(func, args, result)
            recorder.follow(func, (args, kwargs), result)
        return result


def watch(model: Model, inputs: Tensors) -> Pass:
    """Raises whatever the model does."""
    recorder, state = _Recorder(model.module, inputs), torch.get_rng_state()
    with ExitStack() as stack:
        stack.enter_context(register_module_forward_pre_hook(recorder.enter))
        # Above autograd, `pad` and the pools would reach the dispatch mode already taken apart.
        stack.enter_context(torch._C._AutoDispatchBelowAutograd())
        stack.enter_context(_Functions(recorder))
        stack.enter_context(_Kernels(recorder))
        model.run(inputs)
    hazards = list(dict.fromkeys(recorder.hazards))
    if not torch.equal(state, torch.get_rng_state()):
        hazards.append("The model draws random numbers as it runs, and a runtime draws others.")
    shapes = [tuple(each.shape) for each in inputs]
    return Pass(shapes, recorder.calls, list(recorder.unseen()), hazards, recorder.kernels)
