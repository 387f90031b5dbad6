"""Mechanical changes to working kernels: one token each."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from opconform.errors import UsageError
from opconform.implementations.cupy import device
from opconform.implementations.cupy.fast import INDEX_LIMIT
from opconform.implementations.cupy.host import Host
from opconform.implementations.cupy.kernels import Kernels
from opconform.spec.dtypes import Shape
from opconform.spec.pool.functions import PoolFunctions

# Patterns, each with what takes its place.
Changes = Sequence[tuple[str, str | Callable[[re.Match[str]], str]]]

PLAIN = Path(__file__).parents[2] / "tests" / "kernels" / "plain.py"
_REFERENCE = Path(__file__).parents[2] / "reference"
_RESIZE_CUDA = ("common.cuh", "casts.cuh", "fill.cu", "gather.cu", "tables.cu", "weigh.cu")
_CUDA_MUTANTS = 120


def _exchanges(*pairs: tuple[str, str]) -> Changes:
    return [(rf"\b{a}\b(?! ?[=,;(]| in\b)", b) for pair in pairs for a, b in (pair, pair[::-1])]


_SWAPS = [
    *((" + ", " - "), (" * ", " / "), (" < ", " <= "), (" > ", " >= "), (" == ", " != ")),
    *((" += ", " -= "), (" and ", " or "), (" && ", " || "), (" << ", " >> "), (" & ", " | ")),
]
_NAMES = [
    *(("n", "m"), ("before", "after"), ("start", "end"), ("shape", "out"), ("floor", "ceil")),
    *(("in_size", "out_size"), ("out", "in"), ("out_type", "in_type"), ("low", "high")),
]
_CHANGES = [
    *((re.escape(a), b) for pair in _SWAPS for a, b in (pair, pair[::-1])),
    *_exchanges(*_NAMES),
    (r"\bfloor\(", "ceil("),
    (r"\b(rint|round)\(", "floor("),
    (r" // | % ", " * "),
    (r"\bnot (?!in)", ""),
    (r"(?<![\w.])\d+(?![\w.])", lambda found: str(int(found[0]) + 1)),
    (r"(?<![\w.])[1-9]\d*(?![\w.])", lambda found: str(int(found[0]) - 1)),
    (r"(?<![\w.])0\.[1-9]\d*(?![\w.])", "0.0"),
    (r"\.clip\([^()]*\)", ""),
    (r"(?<![\w.])(np\.minimum|np\.maximum|max|min)\(", "(lambda kept, clamp: kept)("),
    (r"(?<!i64 )\bclamped\(", "[](i64 kept, i64, i64) { return kept; }("),
]
# For the kernels of pools and grids, which have other names and other clamps.
_WINDOW_CHANGES = [
    *_CHANGES,
    *_exchanges(("kernel", "stride"), ("padding", "dilation"), ("inner", "outer")),
    *((re.escape(a), b) for a, b in ((".weight[", ".slope["), ("[h]", "[w]"), ("[d]", "[h]"))),
    (r"(?<!i64 )\blesser\(", "[](i64 kept, i64) { return kept; }("),
    (r"\bwithin<Real>\(", "[](Real kept, Real, Real) { return kept; }("),
    (r"(?<!Real )\bfolded\(", "[](const GridArgs&, i64, Real kept, Real) { return kept; }("),
]
# For the fast kernels.
_FAST_CHANGES = [
    *_CHANGES,
    *_exchanges(("row", "column"), ("rows", "columns"), ("first", "last"), ("head", "tail")),
    *_exchanges(("in_stride", "out_stride"), ("in_step", "out_step"), ("x", "y")),
]
# The host compiles no code between these.
_FOR_A_GPU = re.compile(r"^#if __CUDA_ARCH__.*?^#else", re.S | re.M)
_NOT_CODE = re.compile(
    r"\s*(#|//|@|\"\"\"|def |class |from |import |enum |extern |template |FUNCT)"
)
# Only presets reach these, and `quick` without --convention has no preset.
_FOR_PRESETS = re.compile(
    r"FUSED|RUNNING|running|INDEX_|COVERAGE|WINDOW|TO_ZERO|case UP|margin|divisor|add_up"
    r"|reach|middle|a\.first\[0\]|= t \? 0|Real total = \(Real\)"
)


@dataclass(frozen=True)
class Mutant:
    """`line` is the changed line, `number` its place, and `code` the whole source with it."""

    file: str
    line: str
    code: str
    number: int = 0

    def load(self) -> Any:
        """The kernels, or None if the source does not compile."""
        # Without the fast path, dense cases reach a mutant of the general kernels too.
        fast_below = INDEX_LIMIT if '#line 1 "fast.cu"' in self.code else 0
        try:
            if self.file.endswith(".py"):
                return _in_python(self)
            return Kernels(_Patched(self), keeps_tables=True, fast_below=fast_below)
        except (UsageError, SyntaxError):
            return None


def _in_python(mutant: Mutant) -> Any:
    names: dict[str, Any] = {"__name__": "mutant"}
    exec(compile(mutant.code, mutant.file, "exec"), names)
    if mutant.file == PLAIN.name:
        return SimpleNamespace(**names["functions"](names["Plain"]()))
    module = SimpleNamespace(**names)
    return PoolFunctions(module) if mutant.file == "pooling.py" else module


@cache
def _working() -> Host:
    return Host(device.source())


class _Patched(Host):
    """Compiles only the file that changed, and takes the other kernels from the working build."""

    def __init__(self, mutant: Mutant) -> None:
        parts = {part.split('"')[1]: part for part in re.split(r"(?=#line 1 )", mutant.code)[1:]}
        wanted = (*device.HEADERS, mutant.file) if mutant.file in device.FILES else parts
        code = "".join(parts[name] for name in wanted if name in parts)
        super().__init__(code, "-O0")
        self._own, self._others = set(device.kernel_names(code)), _working()

    def launch(self, kernel: str, grid: Shape, block: Shape, arguments: bytes) -> None:
        (super() if kernel in self._own else self._others).launch(kernel, grid, block, arguments)


@dataclass(frozen=True)
class Subject:
    """Working kernels for these families, and their mutants."""

    families: tuple[str, ...]
    original: Mutant
    mutants: list[Mutant]


def _mutants(file: str, code: str, changes: Changes) -> Iterator[Mutant]:
    lines = code.split("\n")
    for number, line in enumerate(lines):
        if named := re.match(r'#line 1 "(.*)"', line):
            file = named[1]
        if _NOT_CODE.match(line) or (file in _RESIZE_CUDA and _FOR_PRESETS.search(line)):
            continue
        # Strings keep their length, so that the places found here hold in the line itself.
        bare = re.sub(r'"[^"]*"', lambda found: "_" * len(found[0]), line)
        for pattern, change in changes:
            for found in re.finditer(pattern, bare):
                new = change(found) if callable(change) else change
                changed = line[: found.start()] + new + line[found.end() :]
                whole = "\n".join([*lines[:number], changed, *lines[number + 1 :]])
                yield Mutant(file, changed.strip(), whole, number + 1)


def _numpy(path: Path, families: tuple[str, ...], changes: Changes) -> Subject:
    """With all its mutants."""
    code = path.read_text("utf-8")
    mutants = [m for m in _mutants(path.name, code, changes) if "Only the checks" not in m.line]
    return Subject(families, Mutant(path.name, "", code), mutants)


def _cuda(files: tuple[str, ...], families: tuple[str, ...], changes: Changes) -> Subject:
    """With a seeded sample of the mutants of these files."""
    code = "".join(map(device.read, dict.fromkeys((*device.HEADERS, *files))))
    code = _FOR_A_GPU.sub("#if 1", code)
    mutants = [each for each in _mutants("", code, changes) if each.file in files]
    return Subject(
        families, Mutant("cuda", "", code), random.Random(0).sample(mutants, _CUDA_MUTANTS)
    )


_RESIZE = ("resize", "pad", "fill")
SUBJECTS: dict[str, Callable[[], Subject]] = {
    "resize-numpy": lambda: _numpy(PLAIN, _RESIZE, _CHANGES),
    "resize-cuda": lambda: _cuda(_RESIZE_CUDA, _RESIZE, _CHANGES),
    "fast-cuda": lambda: _cuda(("fast.cu",), _RESIZE, _FAST_CHANGES),
    "pool-numpy": lambda: _numpy(_REFERENCE / "pooling.py", ("pool",), _WINDOW_CHANGES),
    "pool-cuda": lambda: _cuda(("copy.cuh", "pool.cu"), ("pool",), _WINDOW_CHANGES),
    "grid-numpy": lambda: _numpy(_REFERENCE / "sampling.py", ("grid",), _WINDOW_CHANGES),
    "grid-cuda": lambda: _cuda(("grid.cu",), ("grid",), _WINDOW_CHANGES),
}
