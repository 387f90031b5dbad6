"""Whether each fix, `only` line and `hidden by` line is true, and how much is unexplained.

Run it as `python -m benchmarks.advice [ROW ...]`. It forks, so it needs Linux. Standard error has a
line for each finding, and one for each line that is untrue.
"""

import argparse
import gc
import importlib
import multiprocessing
import os
import random
import resource
import signal
import sys
import tomllib
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate

from benchmarks.advice import steps
from benchmarks.advice.checking import Local
from benchmarks.mutation.mutants import PLAIN, SUBJECTS, Mutant
from opconform.conformance import matrix
from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.diagnosis.traits import traits
from opconform.conformance.judging.witness import Witness
from opconform.conformance.selection.keywords import Expression
from opconform.spec.operators import OPERATORS

_EQUIVALENT = Path(__file__).parents[1] / "mutation" / "equivalent.toml"
_ROWS = ("wrong", "wrong-windows", "resize-numpy", "resize-cuda")
_WINDOW_MODULES = ("pool_wrong", "grid_wrong", "unlisted")
_WRONG_MODULES = ("wrong", "confined", "fast_paths", "misleading", "narrow")
# A mutant is checked on the small cases of the first cell in which it fails.
_SMALL, _OF_A_CELL, _TO_FIND_A_CELL = 3000, 160, 25
_DTYPES = ("float32", "uint8", "float16", "int64", "float64")
_HELD_OUT, _MOST_HELD_OUT_ELEMENTS = 150, 30_000
_MEMORY = 8 * 2**30
# A kernel that takes longer is counted as one that hangs.
_CPU_SECONDS, _CPU_SECONDS_OF_A_MUTANT = 90, 15
_COLUMNS = ("kernels", "with a cause", "findings", "unexplained", "fix", "only", "hidden by")


@dataclass(frozen=True)
class Faulty:
    """`is_fix` says whether the fix of a finding would mend it."""

    name: str
    load: Callable[[], Any]
    cells: Callable[[Local], dict[Cell, list[Case]]]
    is_fix: Callable[[Finding], bool]
    seconds: int = _CPU_SECONDS


def _selected(keywords: str, worker: Local) -> dict[Cell, list[Case]]:
    chosen = Expression(keywords)
    cells = filter(chosen.may_match, matrix.cells())
    offered = (cell for cell in cells if cell.op in worker.operators)
    found = {cell: list(filter(chosen.matches, matrix.cases(cell))) for cell in offered}
    return {cell: cases for cell, cases in found.items() if cases}


def _is_offered(cell: Cell) -> bool:
    return OPERATORS[cell.op].family in ("resize", "pad", "fill")


def _has_cause(planted: str, found: Finding) -> bool:
    return found.cause == planted


def _small_selected(keywords: str, worker: Local) -> dict[Cell, list[Case]]:
    return {cell: _few_small(cases) for cell, cases in _selected(keywords, worker).items()}


def _few_small(cases: Sequence[Case]) -> list[Case]:
    small = [case for case in cases if case.elements <= _SMALL]
    return random.Random(0).sample(small, min(len(small), _OF_A_CELL))


def _wrong_windows() -> Iterator[Faulty]:
    for module in _WINDOW_MODULES:
        for name, each in importlib.import_module(f"kernels.{module}").WRONG.items():
            cells = partial(_small_selected, each.select)
            yield Faulty(name, each.make, cells, partial(_has_cause, each.cause))


def _wrong() -> Iterator[Faulty]:
    modules = [importlib.import_module(f"kernels.{name}") for name in _WRONG_MODULES]

    def load(make: Callable[[], Any]) -> Any:
        for name, value in (each for module in modules for each in vars(module).items()):
            if name.startswith("_") and name.isupper() and isinstance(value, dict | list):
                value.clear()
        return make()

    narrow = importlib.import_module("kernels.narrow").NARROW
    for name, each in (importlib.import_module("kernels.catalogue").WRONG | narrow).items():
        if each.cause == "stray-read":  # only a worker has unreadable pages
            continue
        cells = partial(_selected, each.select)
        yield Faulty(name, partial(load, each.make), cells, partial(_has_cause, each.cause))


@cache
def _small_cases() -> dict[Cell, list[Case]]:
    cells = [cell for cell in matrix.cells() if cell.dtype in _DTYPES and _is_offered(cell)]
    cells.sort(key=lambda cell: (_DTYPES.index(cell.dtype), OPERATORS[cell.op].backward))
    return {cell: _few_small(matrix.cases(cell)) for cell in cells}


def _first_failing(worker: Local) -> dict[Cell, list[Case]]:
    for start, stop in ((0, _TO_FIND_A_CELL), (_TO_FIND_A_CELL, _OF_A_CELL)):
        for cell, cases in _small_cases().items():
            if any(each.fails for each in worker.judge(cases[start:stop])):
                return {cell: cases}
    return {}


def _mutants(subject: str) -> Iterator[Faulty]:
    groups = tomllib.loads(_EQUIVALENT.read_text("utf-8"))["group"]
    equivalent = {line for group in groups for line in group["lines"]}
    _small_cases()
    mutant: Mutant
    for mutant in SUBJECTS[subject]().mutants:
        if mutant.line not in equivalent:
            is_fix = partial(steps.rewrites, step=steps.changed_step(mutant))
            load = cache(mutant.load)
            yield Faulty(mutant.line, load, _first_failing, is_fix, _CPU_SECONDS_OF_A_MUTANT)


def _held_out(cells: list[Cell], is_wanted: Callable[[Case], bool]) -> list[Case]:
    """Cases of another seed, which the diagnosis has not seen."""
    cases = [case for cell in cells for case in matrix.cases(cell, seed=1)]
    cases = [case for case in cases if case.elements < _MOST_HELD_OUT_ELEMENTS and is_wanted(case)]
    return random.Random(0).sample(cases, min(len(cases), _HELD_OUT))


def _breaks(case: Case, conditions: list[str]) -> bool:
    true = traits(case) | {case.call.mode, case.dtype}
    return any(each not in true and not true & set(each.split(" or ")) for each in conditions)


def _untrue(faulty: Faulty, worker: Local, cells: list[Cell], found: Finding) -> dict[str, object]:
    """For each line that was printed, what refutes it, if anything does."""
    lines: dict[str, object] = {}
    if found.fix and found.cause != "unexplained":  # whose only advice is to allow more time
        lines["fix"] = not faulty.is_fix(found) and found.fix
    if found.conditions:
        lines["only"] = worker.fails(_held_out(cells, lambda c: _breaks(c, found.conditions)))
    if hidden := set(found.hidden_by):
        hiding = family_of(found.op).hiding
        lines["hidden by"] = worker.fails(_held_out(cells, lambda c: bool(hiding(c) & hidden)))
    return lines


def _counts(faulty: Faulty, witness: Witness) -> Counter[str]:
    if faulty.load() is None:
        return Counter()
    worker = Local(faulty.load, witness)
    cells = faulty.cells(worker)
    findings = worker.findings(cells)
    causes = [each.cause for each in findings]
    counts = Counter(kernels=bool(findings), findings=len(findings))
    counts["unexplained"] = causes.count("unexplained")
    counts["with a cause"] = len(causes) > counts["unexplained"]
    for found in findings:
        print(f"{faulty.name}: {found.cause} {found.cases}: {found.summary}", file=sys.stderr)
        # A case that fails by another finding of the same kernel refutes nothing.
        for line, refuting in _untrue(faulty, worker, list(cells), found).items():
            if line == "fix" or len(findings) == 1:
                counts[line] += 1
                counts[f"true {line}"] += not refuting
                if refuting:
                    said = {"only": found.conditions, "hidden by": found.hidden_by}.get(line, "")
                    print(f"  UNTRUE {line} {said}: {refuting}", file=sys.stderr)
    return counts


def _apart(faulty: Faulty, witness: Witness) -> Counter[str]:
    """A kernel that crashes or hangs gets no advice, and is only counted."""
    ours, theirs = multiprocessing.Pipe()

    def child() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.setitimer(signal.ITIMER_PROF, faulty.seconds)
        theirs.send(_counts(faulty, witness))
        sys.stderr.flush()
        os._exit(0)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    if process.exitcode == 1:
        return Counter(raised=1)
    counts: Counter[str] = Counter(crash=1) if process.exitcode else ours.recv()
    return counts


def _faulty(row: str) -> Iterator[Faulty]:
    if row == "wrong":
        return _wrong()
    return _wrong_windows() if row == "wrong-windows" else _mutants(row)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(_ROWS)}; by default all")
    parser.add_argument("--only", type=Path, help="a file with the names of the kernels to try")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(_ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    only = given.only and given.only.read_text("utf-8")
    sys.path.insert(0, str(PLAIN.parents[1]))
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    witness, rows, untrue = Witness(), [], 0
    assert witness.installed
    for subject in given.rows or _ROWS:
        counts: Counter[str] = Counter()
        for faulty in _faulty(subject):
            gc.freeze()  # or each child's collector would copy all the pages of its parent
            if not only or faulty.name in only:
                counts.update(_apart(faulty, witness))
        shares = [f"{counts[f'true {line}']} of {counts[line]}" for line in _COLUMNS[4:]]
        rows.append([subject, counts["crash"], *(counts[each] for each in _COLUMNS[:4]), *shares])
        untrue += counts["raised"]  # by opconform itself, with a traceback on standard error
        untrue += sum(counts[line] - counts[f"true {line}"] for line in _COLUMNS[4:])
    headers = ["", "crash or hang", *_COLUMNS[:4], *(f"true `{line}`" for line in _COLUMNS[4:])]
    print(tabulate(rows, headers, "github"))
    return int(bool(untrue))


if __name__ == "__main__":
    sys.exit(main())
