"""Live PyTorch as a witness: eager, on the CPU, on one thread."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from opconform.conformance.buffers import Guarded
from opconform.conformance.cases import Case
from opconform.conformance.trial import Reply, attempt
from opconform.implementations.functions import AS_PYTORCH
from opconform.implementations.targets import Source, load
from opconform.spec.examples import evaluate
from opconform.spec.resize import Interpolate
from opconform.spec.rules import quirks


@dataclass(frozen=True)
class Installed:
    """What this PyTorch is like. `quirks` says of each whether its probe still shows it."""

    version: str
    cpu_capability: str
    lacking_modes: tuple[str, ...]
    quirks: dict[str, bool]

    @cached_property
    def gone(self) -> frozenset[str]:
        """The quirks that excuse nothing here."""
        return frozenset(rule.id for rule in quirks() if not (self.quirks[rule.id] or rule.cpu))


class Witness:
    def __init__(self) -> None:
        import torch

        self._torch = torch
        self._target = load(Source("torch"))

    def ask(self, case: Case, x: Guarded | None) -> Reply:
        """PyTorch's reply on the strides of `x`, or on a dense copy if it cannot hold them.

        An operator that works in place changes `x`.
        """
        if x and min(x.geometry.strides, default=0) < 0:
            x = Guarded(x.view.shape, x.view.dtype, "dense", x.view)
        # A target in this process may want more threads, and gets them back.
        threads = self._torch.get_num_threads()
        if threads > 1:
            self._torch.set_num_threads(1)
        try:
            return attempt(self._target, case, x)
        finally:
            if threads > 1:
                self._torch.set_num_threads(threads)

    @cached_property
    def kernels(self) -> SimpleNamespace:
        """PyTorch behind the signatures of a target, taking and returning NumPy arrays."""
        from opconform.implementations import pytorch
        from opconform.implementations.torch_arrays import from_numpy, to_numpy

        def adapt(name: str) -> Callable[..., Any]:
            function = getattr(pytorch.on_device(), name.removesuffix("_backward"))

            def call(first: Any, *args: Any, **options: Any) -> Any:
                first = from_numpy(first) if isinstance(first, np.ndarray) else first
                if not name.endswith("_backward"):
                    return to_numpy(function(first, *args, **options))
                return to_numpy(
                    self._target.arrays.gradient(
                        lambda x: function(x, *args[1:], **options), args[0], first
                    )
                )

            return call

        return SimpleNamespace(**{name: adapt(name) for name in AS_PYTORCH})

    @cached_property
    def installed(self) -> Installed:
        lanczos = Interpolate(size=(2, 2), mode="lanczos", antialias=True)
        probe = Case("interpolate", "float32", (1, 1, 1, 1), lanczos)
        reply = self.ask(probe, Guarded(probe.shape, np.dtype(np.float32), "dense"))
        return Installed(
            version=str(self._torch.__version__),
            cpu_capability=self._torch.backends.cpu.get_cpu_capability(),
            lacking_modes=("lanczos",) if reply.values is None else (),
            quirks={rule.id: evaluate(rule, self.kernels) == rule.pytorch for rule in quirks()},
        )
