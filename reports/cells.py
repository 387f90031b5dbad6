"""A run as a list of tests, one for each cell, for pytest and JUnit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from opconform.conformance.baseline.gate import operator_of
from opconform.conformance.cases.case import Cell
from opconform.conformance.results.known import Change, Kind
from opconform.conformance.results.record import CellCounts, TargetRun
from opconform.reports import search_text, terminal, wording

_GRAVEST_FIRST = ("failed", "known", "passed", "unsupported")


@dataclass(frozen=True)
class Result:
    """`message` is one line, and `text` is all that there is to say."""

    name: str
    state: Literal["passed", "failed", "known", "unsupported"]
    message: str = ""
    text: str = ""


def name_of(cell: Cell | CellCounts) -> str:
    search = "search" if isinstance(cell, CellCounts) and cell.searched else ""
    return wording.plain("-".join(filter(None, (search, cell.op, cell.mode, cell.dtype))))


def _changed(name: str, target: TargetRun, changes: list[Change], findings: list[str]) -> Result:
    lines = [terminal.changes(target, changes), *wording.gate_notes(target)]
    text = "\n\n".join([*findings, "\n".join([*lines, terminal.accepting(target)])])
    return Result(name, "failed", wording.change(target, changes[0]), text)


def of_cell(target: TargetRun, cell: CellCounts) -> Result:
    name, places = name_of(cell), {share.finding for share in cell.shares}
    found = [each for each in wording.listed(target) if each.place in places] if places else []
    texts = [terminal.listed(target, each) for each in found if not each.known]
    if cell.searched:
        texts += filter(None, [search_text.pinning(target, places)])
    gate, lots = target.gate, {cell.name} if cell.searched else cell.lots.keys()
    if gate and (changes := [each for each in gate.changes if lots & set(each.cells)]):
        return _changed(name, target, changes, texts)
    if cell.failing:
        causes = (f"{e.finding.cause}: {e.reason or e.finding.summary}" for e in found)
        message = wording.plain("; ".join(causes))
        if not_run := cell.counts.get("not_run"):
            message = f"{wording.counted(not_run)} not run; {message}"
        if any(each.is_advice for each in found):
            message = f"advice from a newer edition; {message}"
        return Result(name, "known" if gate else "failed", message, "\n\n".join(texts))
    if cell.counts.get("unsupported") and not cell.computed:
        reasons = (reason for _, reason in wording.unsupported(cell.unsupported)[:1])
        return Result(name, "unsupported", f"unsupported: {''.join(reasons)}")
    return Result(name, "passed")


def dropped(target: TargetRun) -> Iterator[Result]:
    """A failure for each operator that the baseline has and the target no longer offers."""
    for change in target.gate.changes if target.gate else ():
        if change.kind is Kind.DROPPED:
            for op in dict.fromkeys(map(operator_of, change.cells)):
                yield _changed(wording.plain(op), target, [change], [])


def results(target: TargetRun) -> Iterator[Result]:
    yield from (of_cell(target, cell) for cell in target.cells)
    yield from dropped(target)
    if target.unfinished:
        yield Result("every-case", "failed", "the run was stopped, and is unfinished")
    elif target.is_idle:
        yield Result("any-case", "failed", "the target computed no case at all")


def of_test(target: TargetRun) -> Result:
    """For a target that ran one cell, and perhaps its search: the graver of the two."""
    every = [of_cell(target, cell) for cell in target.cells] or list(results(target))
    nothing = Result("", "unsupported", "the search drew no case that the target can take")
    return min(every, key=lambda each: _GRAVEST_FIRST.index(each.state), default=nothing)
