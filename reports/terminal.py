"""A saved run as text for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from tabulate import SEPARATING_LINE, tabulate

from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.results.known import Change
from opconform.conformance.results.record import SEARCHED, Run, TargetRun
from opconform.reports import search_text, support, wording
from opconform.reports.wording import counted, plain
from opconform.spec.rules import rules

_MOST_COLUMNS = 4
_MOST_DTYPES = 3
_MOST_ROWS = 24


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


def explained(found: Finding, library: str = "", when: str = "", reason: str = "") -> str:
    """All of a finding but its title."""
    rows = [("fault", wording.summary(found)), *wording.details(found, library)]
    if reason:
        rows.insert(1, ("reason", reason))
    return "\n".join(filter(None, [textwrap.indent(when, "  "), table(rows)]))


def finding(name: str, found: Finding, label: str = "", library: str = "", when: str = "") -> str:
    label = label or found.verdict.upper()
    title = plain(f"{label}  {name}  {wording.some_of(found.ops)}  {found.cause}")
    return f"{title:<64}  {counted(found.cases)}\n{explained(found, library, when)}"


def listed(target: TargetRun, each: wording.Listed) -> str:
    return finding(target.name, each.finding, each.label, each.library, each.when)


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
    if all(name.startswith(SEARCHED) for each in target.gate.changes for name in each.cells):
        return "A baseline takes nothing from a search. To accept this, pin it in cases first."
    return f"To accept this: {plain(target.gate.accept)}"


def gate(target: TargetRun) -> Iterator[str]:
    if (held := target.gate) is None:
        return
    whose = f"{plain(target.name)} in {plain(held.baseline)}"
    rows = [
        (f"{each.finding.op} {each.finding.cause}", counted(each.finding.cases), text)
        for each in wording.listed(target)
        if each.known and (text := each.reason or each.finding.summary)
    ]
    if rows:
        yield f"Known of {whose}:\n{table(rows)}"
    lines = list(wording.gate_notes(target))
    if held.changes:
        lines = [f"Changed for {whose}:", changes(target, held.changes), *lines, accepting(target)]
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


def _memory_formats(target: TargetRun) -> str:
    if not target.memory_formats:
        return ""
    groups = sorted(target.memory_formats, key=lambda group: -group.cases)
    rows = [
        (counted(count), reason, next(g.smallest for g in groups if g.reason == reason))
        for reason, count in wording.by_reason(groups).most_common()
    ]
    title = f"Note: the memory format of some results of {plain(target.name)} is not PyTorch's"
    return f"{title}, which is no failure:\n{table(rows)}"


def _states(row: support.Row) -> str:
    parts = []
    for state, dtypes in row.dtypes.items():
        is_long = state == support.UNSUPPORTED and len(dtypes) > _MOST_DTYPES
        parts.append(f"{state}: {counted(len(dtypes), 'dtype') if is_long else ', '.join(dtypes)}")
    return "; ".join(parts)


def _support(target: TargetRun) -> str:
    """Only the modes in which something is unsupported, since the whole table is long."""
    modes = {(cell.op, cell.mode) for cell in target.cells if "unsupported" in cell.counts}
    every = [row for row in support.rows(target) if (row.op, row.mode) in modes]
    # One declined layout puts every mode here, so rows with a whole dtype missing are kept first.
    kept = sorted(every, key=lambda row: support.UNSUPPORTED not in row.dtypes)[:_MOST_ROWS]
    rows = [(row.op, row.mode, row.ranks, _states(row)) for row in every if row in kept]
    more = (
        f"\n  and {counted(len(every) - len(rows), 'more row')}" if len(rows) < len(every) else ""
    )
    title = (
        f"Support of {plain(target.name)}, in the modes in which it declined something "
        "(opconform report --format support has all):"
    )
    return f"{title}\n{table(rows)}{more}" if rows else ""


def _whole_cells(run: Run) -> str:
    """Why a gate ran many more cases than the sample that was asked for."""
    sample = run.selection.sample
    whole = [t.cases - t.searched for t in run.targets if t.gate and not t.sampled]
    if not (sample and max(whole, default=0) > 2 * sample):
        return ""
    return "The baseline pins whole cells. To pin the sample alone, add --update-baseline once."


def _searches(run: Run) -> Iterator[str]:
    for target in run.targets:
        if lines := list(filter(None, [search_text.summary(target), search_text.pinning(target)])):
            yield "\n".join(lines)


def _not_judged(run: Run) -> Iterator[str]:
    yield from (block for some in _in_turn(run) for block in _excused(some))
    for target in run.targets:
        if rows := wording.unsupported(target.unsupported):
            yield f"Unsupported by {plain(target.name)}, so not checked:\n{table(rows)}"


def _asides(run: Run) -> Iterator[str]:
    yield from filter(None, map(_memory_formats, run.targets))
    if run.witness:
        departures = [(counted(g.cases), g.reason, g.smallest) for g in run.witness]
        yield f"PyTorch itself left the spec, outside every quirk:\n{table(departures)}"
    if gone := wording.gone(run):
        yield gone


def notes(run: Run) -> list[str]:
    """What a search did, and what else was seen that is no failure."""
    return [*_searches(run), *_asides(run)]


def remarks(run: Run) -> list[str]:
    """The notes, and what was excused or not checked."""
    return [*_not_judged(run), *notes(run)]


def about(run: Run) -> str:
    return table((row for target in run.targets for row in _about(target)), indent=0)


def render(run: Run) -> str:
    blocks = [
        "\n".join([wording.heading(run), *map(plain, run.notes)]),
        *map(_grid, _in_turn(run)),
        about(run),
        *_not_judged(run),
        *map(_support, run.targets),
        *_asides(run),
        *(listed(target, each) for target, each in wording.ranked(run) if not each.known),
        *(block for target in run.targets for block in gate(target)),
        *_searches(run),
        _whole_cells(run),
        "\n".join(f"{plain(target.name)} {wording.outcome(target)}" for target in run.targets),
    ]
    return "\n\n".join(filter(None, blocks))
