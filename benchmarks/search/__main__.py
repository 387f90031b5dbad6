"""How many of the thirty narrow faults `quick` catches, and how many more a search does.

Run it as `python -m benchmarks.search`, with the names of some faults to try only those. A search
is given processor time and not time on the clock, so that a busy machine does not lower the figure.
"""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any
from unittest.mock import patch

import click
import psutil

from benchmarks.search.fault import Fault
from benchmarks.search.faults import FAULTS
from opconform.conformance import runner
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.judging.reply import Symptom
from opconform.conformance.selection.selection import Selection
from opconform.conformance.workers.worker import Worker
from opconform.implementations.loading.source import Source
from opconform.options import DEFAULT_TIMEOUT

_GOAL = 27
# The time on the clock that a search may take, for each second of the processor's.
_PATIENCE = 30
_OPTIONS = runner.RunOptions(jobs=1, timeout=DEFAULT_TIMEOUT, diagnosis_time=0)
_TARGET = """\
import sys
sys.path.insert(0, {root!r})
from benchmarks.search.faults import FAULTS
{op} = FAULTS[{name!r}].kernel
"""


def _processor_seconds() -> float:
    """Those of this process and of all that it has started, living or not."""
    total, this = 0.0, psutil.Process()
    for process in (this, *this.children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


@dataclass
class Attempt:
    """`catch` is the id of the first case with wrong values, or empty."""

    catch: str = ""
    cases: int = 0
    seconds: float = 0.0


def _attempt(source: Source, selection: Selection, budget: float = float("inf")) -> Attempt:
    """Runs a check, and stops it at the first catch or once the budget is spent.

    A timeout, or a kernel that raises, is no catch: every fault gives wrong values.
    """
    found, stop, judge = Attempt(), Event(), Worker.judge
    start, looked = _processor_seconds(), time.monotonic()

    def watched(worker: Worker, cases: Sequence[Case], *rest: Any) -> list[Judgement]:
        nonlocal looked
        judgements = judge(worker, cases, *rest)
        if stop.is_set():
            return judgements
        judged = zip(cases, judgements, strict=True)
        wrong = [case for case, each in judged if each.fails and each.symptom is Symptom.VALUES]
        found.cases += len(cases)
        if wrong or time.monotonic() > looked + 1:
            found.seconds, looked = _processor_seconds() - start, time.monotonic()
        if wrong and found.seconds <= budget:
            found.catch = case_id(wrong[0])
        if wrong or found.seconds > budget:
            stop.set()
        return judgements

    with patch.object(Worker, "judge", watched):
        runner.check([source], selection, replace(_OPTIONS, stop=stop))
    return found


def _try(fault: Fault, folder: Path, seconds: float, seed: int) -> tuple[str, Attempt]:
    path = folder / f"{fault.name}.py"
    root = str(Path(__file__).parents[2])
    path.write_text(_TARGET.format(root=root, op=fault.op, name=fault.name))
    source, quick = Source(str(path)), Selection.parse("quick", seed, fault.mode, (), None)
    if (found := _attempt(source, quick)).catch:
        return "quick", found
    found = _attempt(source, replace(quick, tier="none", search=seconds * _PATIENCE), seconds)
    return "search" if found.catch else "missed", found


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(FAULTS)), metavar="[FAULT]...")
@click.option("--seconds", default=60.0, show_default=True, help="Of the processor, for a search.")
@click.option("--seed", default=0, show_default=True)
def main(names: tuple[str, ...], seconds: float, seed: int) -> None:
    counts, catches = Counter[str](), []
    with TemporaryDirectory() as folder:
        for name in names or FAULTS:
            how, found = _try(FAULTS[name], Path(folder), seconds, seed)
            counts[how] += 1
            catches += filter(None, [found.catch])
            spent = f"{found.seconds:5.1f} s {found.cases:7,} cases"
            print(f"{name:38} {how:6} {spent}  {found.catch}", flush=True)
    if catches:
        plain = Selection.parse("quick", seed, None, catches, None)
        if runner.check([Source("reference")], plain, _OPTIONS).status:
            raise click.ClickException("a catch is false: the kernel fails it without the fault")
    print(f"quick: {counts['quick']}, search: {counts['search']}, missed: {counts['missed']}")
    sys.exit(int(counts["missed"] > len(FAULTS) - _GOAL))


if __name__ == "__main__":
    main()
