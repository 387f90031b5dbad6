"""The share of mutants that `quick` catches, beside the share that OpInfo's samples catch.

Run it as `python -m benchmarks.mutation`. It forks, so it needs Linux. Standard error has a line
for each mutant, with the suites that caught it.
"""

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
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from tabulate import tabulate

from benchmarks.mutation import opinfo
from benchmarks.mutation.mutants import Mutant, subjects
from opconform.conformance import matrix
from opconform.conformance.cases.case import Case
from opconform.conformance.judging.calls import call, make_inputs
from opconform.conformance.judging.invocation import InProcess
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.witness import Witness
from opconform.implementations.loading.arrays import Arrays
from opconform.implementations.loading.functions import AS_PYTORCH, Function
from opconform.implementations.loading.targets import Target

_TIMEOUT = 20
_MEMORY = 12 * 2**30
EQUIVALENT = Path(__file__).with_name("equivalent.toml")


def _target(kernels: Any) -> InProcess:
    functions = {name: Function(name, getattr(kernels, name)) for name in AS_PYTORCH}
    return InProcess(Target(functions, Arrays(), ""))


def _digest(target: InProcess, case: Case) -> int:
    reply = call(target, case, make_inputs(case))
    values = reply.values
    result = values is not None and (values.shape, values.dtype, values.tobytes())
    return hash((result, reply.declined, reply.fault))


@contextmanager
def _lines_run(file: str) -> Iterator[set[int]]:
    lines: set[int] = set()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code.co_filename != file:
            return None
        lines.add(frame.f_lineno)
        return trace

    sys.settrace(trace if file.endswith(".py") else None)
    try:
        yield lines
    finally:
        sys.settrace(None)


def _catches(test: Callable[[], bool]) -> bool:
    """Runs it in a child, where a crash or a hang counts as caught."""

    def child() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os._exit(test())

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode != 0


def _holds(check: opinfo.Check, kernels: Any) -> bool:
    signal.alarm(_TIMEOUT)
    try:
        check(kernels)
    except Exception:
        return False
    finally:
        signal.alarm(0)
    return True


class Trials:
    """Both suites, for the mutants of one working kernel."""

    def __init__(self, original: Mutant, cases: Sequence[Case], checks: Sequence[opinfo.Check]):
        kernels, self._witness = original.load(), Witness()
        target = _target(kernels)
        self._known: list[tuple[Case, int, frozenset[int]]] = []
        for case in cases:
            with _lines_run(original.file) as lines:
                digest = _digest(target, case)
            self._known.append((case, digest, frozenset(lines)))
        self.checks = [check for check in checks if _holds(check, kernels)]
        assert self._witness.installed

    def by_quick(self, kernels: Any, line: int) -> bool:
        judge = Judge(_target(kernels), self._witness)
        # A case that never reaches the line cannot differ. Lines are known only in Python.
        reaching = [each for each in self._known if line in each[2]] or self._known

        def test() -> bool:
            for case, digest, _ in reaching:
                signal.alarm(_TIMEOUT)
                # The working kernel conforms, so a reply that is the same as its own does too.
                if _digest(judge.target, case) != digest and judge.judgement(case).fails:
                    return True
            return False

        return _catches(test)

    def by_opinfo(self, kernels: Any) -> bool:
        return _catches(lambda: not all(_holds(check, kernels) for check in self.checks))


def main() -> int:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    read = tomllib.loads(EQUIVALENT.read_text("utf-8"))
    equivalent = {line for group in read["group"] for line in group["lines"]}
    cases = [case for cell in matrix.cells() for case in matrix.cases(cell)]
    checks = opinfo.checks()
    # In no order, a mutant meets a case that catches it early.
    for each in (cases, checks):
        random.Random(0).shuffle(each)
    rows, missed = [], 0
    for original, mutants in subjects():
        trials, counts = Trials(original, cases, checks), Counter[str]()
        for mutant in mutants:
            if mutant.line in equivalent:
                counts["equivalent"] += 1
            elif (kernels := mutant.load()) is not None:
                caught = {"quick": trials.by_quick(kernels, mutant.number)}
                caught["opinfo"] = trials.by_opinfo(kernels)
                counts.update(["mutants", *(suite for suite in caught if caught[suite])])
                said = " ".join(suite if caught[suite] else "-" * len(suite) for suite in caught)
                print(said, mutant.file, mutant.line, file=sys.stderr, flush=True)
        missed += counts["mutants"] - counts["quick"]
        shares = (f"{counts[k]} ({counts[k] / counts['mutants']:.1%})" for k in ("quick", "opinfo"))
        rows.append(
            (original.file, counts["equivalent"], counts["mutants"], *shares, len(trials.checks))
        )
    headers = [
        "kernel",
        "equivalent",
        "other mutants",
        "quick catches",
        "OpInfo catches",
        "OpInfo calls",
    ]
    print(tabulate(rows, headers, "github"))
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
