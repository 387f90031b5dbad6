"""A saved run as text for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from tabulate import SEPARATING_LINE, tabulate

from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.results.known import Change
from opconform.conformance.results.record import Run, TargetRun
from opconform.reports import wording
from opconform.reports.wording import counted, plain
from opconform.spec.rules import rules

_MOST_COLUMNS = 4


def table(rows: Iterable[Iterable[object]], indent: int = 2) -> str:
    """Aligned columns with no heading."""
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    return textwrap.indent(tabulate(cells, tablefmt="plain", disable_numparse=True), " " * indent)


def _cell(counts: Mapping[str, int]) -> str:
    return "\n".join(f"{n:>7,} {verdict}" for n, verdict in wording.verdicts(counts)) or "      -"


def _in_turn(run: Run) -> list[Run]:
    """The run with a few of its targets at a time, so that a table of them fits a terminal."""
    starts = range(0, len(run.targets), _MOST_COLUMNS)
    return [replace(run, targets=run.targets[at : at + _MOST_COLUMNS]) for at in starts]


def _grid(run: Run) -> str:
    rows: list[list[str] | str] = [
        [op, *(_cell(wording.counts_of(target, op)) for target in run.targets)]
        for op in wording.operators(run)
    ]
    if len(rows) > 1:
        rows += [SEPARATING_LINE, ["all", *(_cell(target.counts) for target in run.targets)]]
    headers = ["operator", *(plain(target.name) for target in run.targets)]
    return tabulate(rows, headers, disable_numparse=True, preserve_whitespace=True) if rows else ""


def _about(target: TargetRun) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(wording.about(target)):
        yield "" if number else target.name, line


def finding(name: str, found: Finding, label: str = "") -> str:
    title = plain(
        f"{label or found.verdict.upper()}  {name}  {', '.join(found.ops)}  {found.cause}"
    )
    lines = [f"{title:<64}  {counted(found.cases)}", f"  {wording.summary(found)}"]
    return "\n".join([*lines, table(wording.details(found))])


def changes(target: TargetRun, some: Sequence[Change]) -> str:
    return table(
        row
        for change in some
        for row in [
            (change.kind.upper(), wording.change(target, change)),
            ("", wording.where(change)),
        ]
    )


def accepting(target: TargetRun) -> str:
    assert target.gate is not None
    return f"To accept this: {plain(target.gate.accept)}"


def _gate(target: TargetRun) -> Iterator[str]:
    if (gate := target.gate) is None:
        return
    whose = f"{plain(target.name)} in {plain(gate.baseline)}"
    rows = [
        (f"{each.finding.op} {each.finding.cause}", counted(each.finding.cases), text)
        for each in wording.listed(target)
        if each.known and (text := each.reason or each.finding.summary)
    ]
    if rows:
        yield f"Known of {whose}:\n{table(rows)}"
    lines = list(wording.gate_notes(target))
    if gate.changes:
        lines = [f"Changed for {whose}:", changes(target, gate.changes), *lines, accepting(target)]
    yield "\n".join(lines)


def _excused(run: Run) -> Iterator[str]:
    counts = [wording.by_reason(target.excused) for target in run.targets]
    rows = [
        [rule.id, *(f"{each[rule.id]:,}" for each in counts), rule.title]
        for rule in rules().values()
        if any(each[rule.id] for each in counts)
    ]
    if rows:
        headers = ["excused by rule", *(plain(target.name) for target in run.targets), ""]
        align = ["left", *["right"] * len(counts), "left"]
        yield tabulate(rows, headers, disable_numparse=True, colalign=align)


def remarks(run: Run) -> Iterator[str]:
    """What was excused or not checked, and what PyTorch itself did."""
    yield from (block for some in _in_turn(run) for block in _excused(some))
    for target in run.targets:
        if rows := wording.unsupported(target.unsupported):
            yield f"Unsupported by {plain(target.name)}, so not checked:\n{table(rows)}"
    if run.witness:
        departures = [(counted(g.cases), g.reason, g.smallest) for g in run.witness]
        yield f"PyTorch itself left the spec, outside every quirk:\n{table(departures)}"
    if gone := wording.gone(run):
        yield gone


def about(run: Run) -> str:
    return table((row for target in run.targets for row in _about(target)), indent=0)


def render(run: Run) -> str:
    blocks = [
        "\n".join([wording.heading(run), *map(plain, run.notes)]),
        *map(_grid, _in_turn(run)),
        about(run),
        *remarks(run),
        *(
            finding(target.name, each.finding, each.label)
            for target in run.targets
            for each in wording.listed(target)
            if not each.known
        ),
        *(block for target in run.targets for block in _gate(target)),
        "\n".join(f"{plain(target.name)} {wording.outcome(target)}" for target in run.targets),
    ]
    return "\n\n".join(filter(None, blocks))
