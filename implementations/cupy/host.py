"""The same CUDA source and launch code, compiled with the host's C++ compiler."""

import ctypes
import math
import subprocess
import zlib
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from opconform.errors import UsageError
from opconform.implementations.cupy.device import View, kernel_names, read, source
from opconform.implementations.cupy.kernels import Kernels
from opconform.implementations.loading.builtin import compiler
from opconform.implementations.span import address
from opconform.spec.dtypes import Array, Shape

# Under C++17, <math.h> alone takes three times as long to compile.
_FLAGS = ("-std=c++14", "-ffp-contract=off", "-shared", "-fPIC")
_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_BLOCK_LIMITS = (1024, 1024, 64)
_MOST_THREADS = 1024
_MOST_ARGUMENT_BYTES = 4096


def _build(code: str, optimisation: str) -> ctypes.PyDLL:
    command = compiler()
    if command is None:
        raise UsageError("cupy-host needs a C++ compiler")
    launchers = "".join(f"LAUNCHER({name})\n" for name in kernel_names(code))
    with TemporaryDirectory(prefix="opconform-", ignore_cleanup_errors=True) as folder:
        unit, library = Path(folder, "kernels.cpp"), Path(folder, "kernels.so")
        unit.write_text(read("host.h") + code + launchers, "utf-8")
        built = subprocess.run(
            [*command, *_FLAGS, optimisation, unit, "-o", library],
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if built.returncode:
            raise UsageError(f"{command[0]} cannot build cupy-host:\n{built.stderr[-2000:]}")
        return ctypes.PyDLL(str(library))


@lru_cache(maxsize=1024)
def _check_limits(grid: Shape, block: Shape, size: int) -> None:
    """Refuses a launch that CUDA would refuse, or that host.h cannot model."""
    for what, lengths, most in (("grid", grid, _GRID_LIMITS), ("block", block, _BLOCK_LIMITS)):
        if not all(1 <= length <= limit for length, limit in zip(lengths, most, strict=False)):
            raise RuntimeError(f"invalid configuration: {what} {lengths} is not within {most}")
    if math.prod(block) > _MOST_THREADS:
        raise RuntimeError(f"invalid configuration: block {block} has over {_MOST_THREADS} threads")
    if size > _MOST_ARGUMENT_BYTES:
        raise RuntimeError(f"invalid configuration: {size} bytes of arguments")
    if math.prod(grid[1:] + block[1:]) > 1:
        raise RuntimeError("host.h models only the x dimension of a launch")


@lru_cache(maxsize=1024)
def _key(*launch: int | str) -> int:
    """Positive, and small enough for a C int."""
    return 1 + zlib.crc32(repr(launch).encode()) % (2**31 - 1)


class Host:
    """Blocks and threads run in an order that `seed` shuffles, or in that of their numbers if it
    is None. The order rests on nothing but the seed and the launch, so a case can be replayed.
    """

    def __init__(self, code: str, optimisation: str = "-O1", *, seed: int | None = 0) -> None:
        self._library, self.seed = _build(code, optimisation), seed

    def allocate(self, size: int) -> tuple[int, Any]:
        # All ones is a NaN, or a bad index, for a kernel that reads what it never wrote.
        owner = np.empty(size, np.uint8)
        owner.fill(0xFF)
        return address(owner), owner

    def upload(self, memory: Array) -> tuple[int, Any]:
        owner = memory.copy()
        return address(owner), owner

    def download(self, owner: Any) -> Array:
        return np.asarray(owner)

    def adopt(self, array: Any) -> View:
        raise TypeError(f"expected a NumPy array, not {type(array).__name__}")

    def publish(self, view: View) -> Any:
        return view.owner.view(view.dtype).reshape(view.shape)

    def launch(self, kernel: str, grid: Shape, block: Shape, arguments: bytes) -> None:
        _check_limits(grid, block, len(arguments))
        launcher = getattr(self._library, f"launch_{kernel}")
        key = 0 if self.seed is None else _key(self.seed, kernel, grid[0], block[0])
        if not launcher(grid[0], block[0], arguments, len(arguments), key):
            raise RuntimeError(f"{kernel} does not take {len(arguments)} bytes of arguments")


def kernels(code: str | None = None, *, seed: int | None = 0) -> Kernels:
    """Compiles our CUDA source, or the given one."""
    return Kernels(Host(code or source(), seed=seed), keeps_tables=True)
