"""The witness: live PyTorch, eager, on the CPU and on one thread."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from opconform.conformance.cases.buffers import Guarded
from opconform.conformance.cases.case import Case
from opconform.conformance.judging.calls import Inputs, call_all, make_inputs
from opconform.conformance.judging.invocation import InProcess
from opconform.conformance.judging.reply import Reply
from opconform.errors import UsageError
from opconform.implementations.loading.functions import AS_PYTORCH
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import load
from opconform.spec.examples import evaluate
from opconform.spec.operator import NewerMode
from opconform.spec.operators import OPERATORS
from opconform.spec.rules import quirks

_SUBNORMAL = 1e-40  # in float32


@dataclass(frozen=True)
class Installed:
    """What this PyTorch is like. `quirks` says of each whether its probe still shows it.

    `lacking_modes` has the rule for each operator and mode that came with a later release.
    """

    version: str
    cpu_capability: str
    lacking_modes: dict[tuple[str, str], str]
    quirks: dict[str, bool]

    @cached_property
    def gone(self) -> frozenset[str]:
        """The quirks that excuse nothing here."""
        return frozenset(rule.id for rule in quirks() if not (self.quirks[rule.id] or rule.cpu))


def _holdable(x: Guarded) -> Guarded:
    """PyTorch has no negative strides, so it gets a dense copy of those."""
    if min(x.geometry.strides, default=0) >= 0:
        return x
    return Guarded(x.view.shape, x.view.dtype, "dense", x.view)


class Witness:
    def __init__(self) -> None:
        import torch

        if not np.array(_SUBNORMAL).astype(np.float32).view(np.uint32):
            raise UsageError(
                "every process here flushes tiny numbers to zero, so PyTorch's answers are not its "
                "usual ones: look for a library built with -ffast-math in LD_PRELOAD"
            )
        torch.set_num_threads(1)
        self._torch, self._target = torch, load(Source("torch"))
        self._caller = InProcess(self._target, is_witness=True)

    def ask_all(self, cases: Mapping[int, tuple[Case, Inputs]]) -> dict[int, Reply]:
        """PyTorch's replies, on the same strides. An operator that works in place changes `x`.

        A valid call that this release cannot be given has none, so the spec alone judges it.
        """
        from opconform.implementations.pytorch_hazards import ROUNDED_INDICES

        asked = {
            place: (
                replace(case, after=None) if case.after else case,
                {name: _holdable(each) for name, each in inputs.items()},
            )
            for place, (case, inputs) in cases.items()
        }
        replies = call_all(self._caller, asked)
        return {place: each for place, each in replies.items() if each.error != ROUNDED_INDICES}

    def ask(self, case: Case) -> Reply | None:
        return self.ask_all({0: (case, make_inputs(case))}).get(0)

    def _kernel(self, name: str) -> Callable[..., Any]:
        from opconform.implementations.loading.tensors import from_numpy, to_numpy

        operator, arrays = OPERATORS[name], self._target.arrays
        function = self._target.functions[operator.gradient_of or name]

        def gradients(given: list[Any], options: dict[str, Any]) -> Any:
            forward = OPERATORS[operator.gradient_of]
            named = dict(zip(operator.leading, given, strict=False))
            rest, grad = given[len(named) :], named["grad_output"]
            if "x" not in named:
                named["x"] = arrays.ones(named["input_shape"], grad)

            def first_result(*at: Any) -> Any:
                values = named | dict(zip(forward.operands, at, strict=True))
                returned = function([values[each] for each in forward.leading] + rest, options)
                return returned[0] if isinstance(returned, tuple) else returned

            _, found = arrays.gradients(first_result, [named[n] for n in forward.operands], grad)
            return tuple(found) if len(found) > 1 else found[0]

        def kernel(*leading: Any, **options: Any) -> Any:
            given = [from_numpy(x) if isinstance(x, np.ndarray) else x for x in leading]
            result = gradients(given, options) if operator.backward else function(given, options)
            return tuple(map(to_numpy, result)) if isinstance(result, tuple) else to_numpy(result)

        return kernel

    @cached_property
    def kernels(self) -> SimpleNamespace:
        """PyTorch behind the signatures of a target, taking and returning NumPy arrays."""
        return SimpleNamespace(**{name: self._kernel(name) for name in AS_PYTORCH})

    def _refuses(self, name: str, newer: NewerMode) -> bool:
        reply = self.ask(Case(name, "float32", newer.shape, newer.call))
        return bool(reply and reply.error)

    @cached_property
    def installed(self) -> Installed:
        lacking = {
            (name, newer.call.mode): newer.rule
            for name, operator in OPERATORS.items()
            for newer in operator.newer_modes
            if self._refuses(operator.gradient_of or name, newer)
        }
        return Installed(
            version=str(self._torch.__version__),
            cpu_capability=self._torch.backends.cpu.get_cpu_capability(),
            lacking_modes=lacking,
            quirks={rule.id: evaluate(rule, self.kernels) == rule.pytorch for rule in quirks()},
        )
