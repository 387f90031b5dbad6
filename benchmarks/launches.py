"""What each call of benchmarks/gpu.py costs, found with no GPU: `python -m benchmarks.launches`.

The calls go to a stand-in for CuPy, which has no memory and runs nothing. So the time is that of
our own Python. The peer is release 0.1.0, on the same stand-in.
"""

import argparse
import json
import math
import os
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
from tabulate import tabulate

from benchmarks.calls import CALLS

ROOT = Path(__file__).parents[1]
RELEASE = "2b28947"
_ROUNDS, _BATCHES, _REPEATS = 5, 30, 20
_INSTRUCTION_BYTES, _OPCODE, _NOP = 16, 0xFFF, 0x918


class Array:
    """A dense CuPy array. Only an operand has more than its memory."""

    def __init__(self, shape: Any, dtype: Any, data: Any) -> None:
        self.data = data


class StandIn:
    """As much of CuPy as either version uses. It notes sizes and launches while `log` is a list."""

    ndarray = Array

    def __init__(self) -> None:
        self.log: list[bytes] | None = None
        self.sizes: dict[int, int] = {}
        module = SimpleNamespace(load=len, get_function=lambda name: self._launch)
        self.RawModule = lambda code, options: module
        self.cuda = SimpleNamespace(
            Module=lambda: module,
            runtime=SimpleNamespace(getDevice=int),
            compiler=SimpleNamespace(compile_using_nvrtc=lambda code, options: (b"", None)),
        )

    def empty(self, size: int, dtype: Any) -> Array:
        if self.log is not None:
            # Its high bits tell a pointer from every other, and from any other argument.
            pointer = (0x123000 + len(self.sizes)) << 36
            self.sizes[pointer >> 36] = size
            self._latest = Array(size, dtype, SimpleNamespace(ptr=pointer, device_id=0))
        return self._latest

    def _launch(self, grid: Any, block: Any, arguments: Any) -> None:
        if self.log is not None:
            self.log.append(arguments[0].tobytes())

    def operand(self, shape: tuple[int, ...]) -> Array:
        like = np.empty(shape, np.float32)
        x = self.empty(like.nbytes, np.uint8)
        vars(x).update(shape=shape, dtype=like.dtype, strides=like.strides)
        vars(x).update(size=like.size, itemsize=like.itemsize)
        return x

    def given(self, arguments: bytes) -> int:
        """The bytes of the arrays that a launch's arguments point into."""
        words = np.frombuffer(arguments, np.uint64).tolist()
        inside = (word >> 36 for word in words if word % 2**36 < self.sizes.get(word >> 36, 0))
        return sum(self.sizes[each] for each in set(inside))


def microseconds(call: Callable[[], object]) -> float:
    """Of the processor, for one call in the quickest batch."""
    least = math.inf
    for _ in range(_BATCHES):
        start = time.thread_time()
        for _ in range(_REPEATS):
            call()
        least = min(least, time.thread_time() - start)
    return least / _REPEATS * 1e6


def measure() -> list[dict[str, Any] | None]:
    """Each of the CALLS, by whichever opconform is on the path; None if that lacks it."""
    cupy = StandIn()
    sys.modules["cupy"] = cupy  # type: ignore[assignment]
    from opconform.implementations import cupy as kernels

    rows: list[dict[str, Any] | None] = []
    for name, shape, options in CALLS:
        if not hasattr(kernels, name):
            rows.append(None)
            continue
        cupy.log, cupy.sizes = [], {}
        call = partial(getattr(kernels, name), cupy.operand(shape), **options)
        result, (_, *made) = call().data.ptr >> 36, cupy.sizes
        row = {"launches": len(cupy.log), "moved": sum(map(cupy.given, cupy.log))}
        row["temporary"] = sum(cupy.sizes[each] for each in made if each != result)
        cupy.log = None
        rows.append({**row, "time": microseconds(call)})
    return rows


def _measured(checkout: Path) -> Any:
    script = "from benchmarks.launches import json, measure; print(json.dumps(measure()))"
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
    command = [sys.executable, "-c", script]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))


def calls_table(released: Path) -> str:
    # The versions take turns, so that a busy spell does not fall on one alone.
    rounds = [(_measured(ROOT), _measured(released)) for _ in range(_ROUNDS)]
    rows = []
    for at, (name, shape, options) in enumerate(CALLS):
        now, then = (
            min((each[at] for each in runs if each[at]), key=lambda row: row["time"], default=None)
            for runs in zip(*rounds, strict=True)
        )
        cells = [f"{name} {shape} {options}"]
        for key, written in (
            ("launches", "d"),
            ("temporary", ","),
            ("moved", ","),
            ("time", ".1f"),
        ):
            cells.append(f"{now[key]:{written}}" + (f" ({then[key]:{written}})" if then else ""))
        rows.append([*cells, f"{now['time'] / then['time']:.0%}" if then else ""])
    headers = "launches (0.1.0)", "temporary bytes", "bytes moved", "Python, us", "of 0.1.0's"
    return tabulate(rows, ["call", *headers], "github", disable_numparse=True)


def instructions(cubin: bytes) -> dict[str, int]:
    """Those of each kernel but the NOPs that pad it. A cubin is a 64-bit ELF file."""
    start, size, count, names = struct.unpack_from("<40xQ10x3H", cubin)
    sections = [struct.unpack_from("<I20x2Q", cubin, start + at * size) for at in range(count)]
    counts = {}
    for name_at, offset, length in sections:
        name = cubin[sections[names][1] + name_at :].partition(b"\0")[0].decode()
        if name.startswith(".text."):
            code = np.frombuffer(cubin, "<u2", length // 2, offset)[:: _INSTRUCTION_BYTES // 2]
            counts[name.removeprefix(".text.")] = int(np.count_nonzero(code & _OPCODE != _NOP))
    return counts


def compiled(code: str, architecture: str) -> tuple[str, bytes, str]:
    """NVRTC's messages, the cubin and its PTX, under the options that CuPy passes on."""
    from cuda.bindings import nvrtc

    from opconform.implementations.cupy.device import NVRTC_OPTIONS

    words = *NVRTC_OPTIONS, f"-arch={architecture}", "--device-as-default-execution-space"
    _, program = nvrtc.nvrtcCreateProgram(code.encode(), b"kernels.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(words), [each.encode() for each in words])

    def part(name: str) -> bytes:
        data = bytes(getattr(nvrtc, f"nvrtcGet{name}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{name}")(program, data)
        return data

    log = part("ProgramLog").strip(b"\0").decode()
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise RuntimeError(log)
    return log, part("CUBIN"), part("PTX").decode()


def instructions_table() -> str:
    from opconform.implementations.cupy.device import kernel_names, source

    code = source("fast.cu")
    counts = instructions(compiled(code, "sm_90")[1])
    rows = [(name, counts[name]) for name in kernel_names(code)]
    return tabulate(rows, ["kernel", "sm_90 instructions"], "github")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--released", type=Path, help="a checkout of 0.1.0; by default, from git")
    released = parser.parse_args().released
    if released and not (released / "src" / "opconform").is_dir():
        parser.error(f"{released} is no checkout of opconform")
    with TemporaryDirectory() as folder:
        if not released:
            archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=subprocess.PIPE)
            if archive.returncode:
                parser.error("this clone lacks release 0.1.0: name a checkout with --released")
            subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        print(calls_table(released or Path(folder)), end="\n\n")
    if not (find_spec("cuda") and find_spec("cuda.bindings")):
        print("To count instructions: pip install --group nvrtc", file=sys.stderr)
        return 2
    print(instructions_table())
    return 0


if __name__ == "__main__":
    sys.exit(main())
