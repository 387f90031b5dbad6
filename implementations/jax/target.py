"""The JAX kernels as a built-in target, which has its process to itself."""

import os
from types import ModuleType

import jax

from opconform.implementations import jax as module


def kernels() -> ModuleType:
    # Workers already fill the cores, and each result is read at once: threads only add waits.
    os.environ.setdefault("PJRT_NPROC", "1")
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]
    return module
