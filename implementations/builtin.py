"""The built-in targets, and what each needs. Listing them imports no framework."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec


def compiler() -> list[str] | None:
    """The host's C++ compiler: $CXX, or the first of the usual names."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    candidates = [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]
    return next((command for command in candidates if shutil.which(command[0])), None)


def _lacks_compiler() -> str | None:
    return None if compiler() else "a C++ compiler (install g++ or clang++, or set CXX)"


def _lacks_jax() -> str | None:
    return None if find_spec("jax") else 'JAX (the extra "jax": pip install ".[jax]")'


@cache
def _lacks_gpu() -> str | None:
    if not find_spec("cupy"):
        return 'a GPU and CuPy (the extra "cuda12" or "cuda13": pip install ".[cuda13]")'
    # A child process asks, because a process that has started CUDA cannot fork.
    ask = "import cupy, sys; sys.exit(not cupy.is_available())"
    found = subprocess.run([sys.executable, "-c", ask], capture_output=True, check=False)
    return "a GPU, and CuPy finds none" if found.returncode else None


@dataclass(frozen=True)
class Builtin:
    """`location` is a module, or `module:function` for a function that makes the kernels.

    `sample` is the number of cases that a target too slow for the whole matrix runs by default.
    """

    location: str
    about: str
    array: str | None = None
    missing: Callable[[], str | None] = lambda: None
    sample: int | None = None


BUILTINS = {
    "reference": Builtin("opconform.reference", "plain NumPy kernels"),
    "jax": Builtin("opconform.implementations.jax", "JAX kernels", missing=_lacks_jax),
    "cupy": Builtin(
        "opconform.implementations.cupy", "CUDA kernels, run on a GPU", missing=_lacks_gpu
    ),
    "cupy-host": Builtin(
        "opconform.implementations.cupy.host:kernels",
        "CUDA kernels, compiled for the host and run on the CPU, not on a GPU",
        missing=_lacks_compiler,
    ),
    "torch": Builtin("opconform.implementations.pytorch", "PyTorch, eager, on the CPU", "torch"),
    "dfdx-model": Builtin(
        "opconform.implementations.dfdx_model",
        "a NumPy model of the dfdx crate, not the crate itself",
    ),
}


def default_targets() -> tuple[list[str], list[str]]:
    """The targets of a bare `opconform check`, and a line for each one left out."""
    wanted = ["reference", "jax", "cupy-host" if _lacks_gpu() else "cupy"]
    missing = {name: BUILTINS[name].missing() for name in wanted}
    return (
        [name for name in wanted if not missing[name]],
        [f"Left out {name}: it needs {need}." for name, need in missing.items() if need],
    )
