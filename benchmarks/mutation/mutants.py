"""Mechanical changes to working kernels: one token each."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from opconform.errors import UsageError
from opconform.implementations.cupy import device, host

PLAIN = Path(__file__).parents[2] / "tests" / "kernels" / "plain.py"
_CUDA_MUTANTS = 120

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
    *((rf"\b{a}\b(?! ?[=,;(]| in\b)", b) for pair in _NAMES for a, b in (pair, pair[::-1])),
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
_NOT_CODE = re.compile(
    r"\s*(#|//|@|\"\"\"|def |class |from |import |enum |extern |template |FUNCT)"
)
# Only presets reach these, and `quick` without --convention has no preset.
_FOR_PRESETS = re.compile(
    r"FUSED|RUNNING|running|INDEX_|COVERAGE|WINDOW|TO_ZERO|case UP|margin|divisor|add_up"
    r"|reach|middle|a\.first\[0\]|longlong_as_double\(-1\)|Real total = \(Real\)"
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
        try:
            if self.file != PLAIN.name:
                return host.kernels(self.code)
            names: dict[str, Any] = {}
            exec(compile(self.code, self.file, "exec"), names)
            return SimpleNamespace(**names["functions"](names["Plain"]()))
        except (UsageError, SyntaxError):
            return None


def _mutants(file: str, code: str) -> Iterator[Mutant]:
    lines = code.split("\n")
    for number, line in enumerate(lines):
        if named := re.match(r'#line 1 "(.*)"', line):
            file = named[1]
        if _NOT_CODE.match(line) or (file != PLAIN.name and _FOR_PRESETS.search(line)):
            continue
        # Strings keep their length, so that the places found here hold in the line itself.
        bare = re.sub(r'"[^"]*"', lambda found: "_" * len(found[0]), line)
        for pattern, change in _CHANGES:
            for found in re.finditer(pattern, bare):
                new = change(found) if callable(change) else change
                changed = line[: found.start()] + new + line[found.end() :]
                whole = "\n".join([*lines[:number], changed, *lines[number + 1 :]])
                yield Mutant(file, changed.strip(), whole, number + 1)


def subjects() -> Iterator[tuple[Mutant, list[Mutant]]]:
    """Each working kernel with its mutants: all for NumPy, and a seeded sample for CUDA."""
    plain = PLAIN.read_text("utf-8")
    body = [each for each in _mutants(PLAIN.name, plain) if "Only the checks" not in each.line]
    yield Mutant(PLAIN.name, "", plain), body
    cuda = list(_mutants("", device.source()))
    yield Mutant("cuda", "", device.source()), random.Random(0).sample(cuda, _CUDA_MUTANTS)
