"""A suite of calls, made ready to try many mutants of one working kernel."""

import multiprocessing
import os
import random
import resource
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import psutil

from benchmarks.mutation.mutants import Mutant
from opconform.conformance.cases.case import Case
from opconform.conformance.judging.calls import call, make_inputs
from opconform.conformance.judging.invocation import InProcess
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.witness import Witness
from opconform.implementations.loading.arrays import Arrays
from opconform.implementations.loading.functions import AS_PYTORCH, Function
from opconform.implementations.loading.targets import Target
from opconform.spec.dtypes import Array

if TYPE_CHECKING:  # OpInfo takes seconds to import, and needs expecttest
    from benchmarks.mutation.opinfo import Check

# For one call: seconds of CPU time, so that a busy machine catches nothing; and bytes.
_TIMEOUT = 10
_MEMORY = 2 * 2**30
# The inputs of a case of up to so many elements are made once.
SMALL = 4096


class Trial(Protocol):
    """One call of a suite."""

    def digest(self, target: Any) -> int:
        """Equal for equal replies."""

    def fails(self, target: Any) -> bool: ...


def _digest(results: Iterable[Array], *more: object) -> int:
    return hash((*((each.shape, each.dtype, each.tobytes()) for each in results), *more))


def as_judge(kernels: Any, witness: Witness) -> Judge:
    offered = [name for name in AS_PYTORCH if hasattr(kernels, name)]
    functions = {name: Function(name, getattr(kernels, name)) for name in offered}
    return Judge(InProcess(Target(functions, Arrays(), "")), witness)


class OfCase:
    """A case of the matrix. Its target is a Judge."""

    def __init__(self, case: Case) -> None:
        keeps_inputs = case.elements <= SMALL and not case.operator.in_place
        self._case, self._inputs = case, make_inputs(case) if keeps_inputs else None

    def digest(self, target: Judge) -> int:
        reply = call(target.target, self._case, self._inputs or make_inputs(self._case))
        return _digest(reply.results, reply.declined, reply.fault, reply.later_fault)

    def fails(self, target: Judge) -> bool:
        return target.judgement(self._case).fails


class OfCheck(NamedTuple):
    """A sample of OpInfo. Its target is the kernels."""

    check: "Check"

    def digest(self, target: Any) -> int:
        return _digest(self.check.run(target))

    def fails(self, target: Any) -> bool:
        try:
            return not self.check.accepts(self.check.run(target))
        except Exception:
            return True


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


def _fails_apart(test: Callable[[], bool]) -> bool:
    """Runs it in a child, where an exception, a crash or a hang counts as a failure."""
    memory = psutil.Process().memory_info().vms + _MEMORY

    def child() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os._exit(test())

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode != 0


class Suite:
    """Trials that the working kernel passes, with its digest and the lines that it ran for each."""

    def __init__(self, trials: Iterable[Trial], original: Mutant, target: Any) -> None:
        self.known: list[tuple[Trial, int, frozenset[int]]] = []
        for trial in trials:
            with _lines_run(original.file) as lines:
                digest = trial.digest(target)
            self.known.append((trial, digest, frozenset(lines)))
        # In no order, a mutant meets a trial that catches it early.
        random.Random(0).shuffle(self.known)
        self._latest = multiprocessing.get_context("fork").RawValue("q")

    def catches(self, mutant: Mutant, target: Any) -> bool:
        # A trial that never reaches the line cannot differ. Lines are known only in Python.
        places = [at for at, each in enumerate(self.known) if mutant.number in each[2]]

        def test() -> bool:
            for at in places or range(len(self.known)):
                self._latest.value, (trial, digest, _) = at, self.known[at]
                signal.setitimer(signal.ITIMER_PROF, _TIMEOUT)
                # A reply that is the same as the working kernel's passes as that does.
                if trial.digest(target) != digest and trial.fails(target):
                    return True
            return False

        if caught := _fails_apart(test):  # what caught one mutant is likely to catch the next
            self.known.insert(0, self.known.pop(self._latest.value))
        return caught
