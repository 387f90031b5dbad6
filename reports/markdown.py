"""Markdown for a pull request comment or a job summary.

Whatever a target or a user wrote goes in as code, where GitHub acts on no markup, link or mention.
"""

import html
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tabulate import tabulate

from opconform.conformance.results.record import FAILING, Run, TargetRun
from opconform.conformance.sweep.run import Sweep
from opconform.reports import support, sweep_text, terminal, wording
from opconform.reports.wording import counted, plain

# GitHub refuses a comment of more than 65,536 characters. This leaves room for a preamble.
MAX_BYTES = 60_000
_LONGEST_LINE = 1200


def _fence(text: str, least: int) -> str:
    return "`" * max(least, *(len(ticks) + 1 for ticks in re.findall("`*", text)))


def code(text: str) -> str:
    text = plain(text)[:_LONGEST_LINE]
    space = " " if not text or "`" in text else ""
    return f"{_fence(text, 1)}{space}{text}{space}{_fence(text, 1)}"


def block(text: str) -> str:
    text = "\n".join(line[:_LONGEST_LINE] for line in text.split("\n"))
    return f"{_fence(text, 3)}text\n{text}\n{_fence(text, 3)}"


def folded(label: str, title: str, body: str, opening: str = "") -> str:
    summary = f"<b>{html.escape(label)}</b> <code>{html.escape(plain(title)[:300])}</code>"
    summary += opening and f"<br>{html.escape(opening[:_LONGEST_LINE])}"
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def table(rows: Sequence[Sequence[str]], headers: Sequence[str]) -> str:
    text = tabulate(rows, headers, "github", disable_numparse=True)
    return re.sub(r"-{4,}\|", "---|", re.sub(r" +\|", " |", text))


def _cell(counts: Mapping[str, int]) -> str:
    parts = [(f"{n:,} {verdict}", verdict.isupper()) for n, verdict in wording.verdicts(counts)]
    return "<br>".join(f"**{text}**" if loud else text for text, loud in parts) or "-"


def _grid(run: Run) -> str:
    ops = wording.operators(run)
    rows = [
        [
            code(target.name[:200]).replace("|", r"\|"),
            f"**{wording.result(target)}**" if target.status else wording.result(target),
            *(_cell(wording.counts_of(target, op)) for op in ops),
        ]
        for target in run.targets
    ]
    return table(rows, ["target", "result", *ops])


def _outcome(target: TargetRun) -> str:
    left_out = wording.left_out(target)
    if target.keywords:
        before, typed, after = left_out.partition(plain(f'-k "{target.keywords}"'))
        left_out = f"{before}{code(typed)}{after}"
    return f"{code(target.name)} {wording.verdict(target)} {left_out}".strip()


def _gate(target: TargetRun) -> Iterator[str]:
    lines = list(wording.gate_notes(target))
    if target.gate and target.gate.changes:
        lines = [terminal.changes(target, target.gate.changes), *lines, terminal.accepting(target)]
    yield _outcome(target)
    if lines:
        yield block("\n".join(lines))


def _findings(run: Run) -> Iterator[str]:
    for target, each in wording.ranked(run):
        found = each.finding
        title = f"{target.name}: {found.op} {found.cause}, {counted(found.cases)}"
        text = terminal.explained(found, each.library, reason=each.reason)
        yield folded(each.label, title, block(textwrap.dedent(text)), each.when)


def support_table(run: Run, target: TargetRun) -> str:
    """Fit for a README: it says what ran, and what that left out."""
    headers, rows = support.table(target)
    # A saved run can have any text for a mode.
    cells = [[re.sub(r"[^\w ,()+-]", "?", cell) for cell in row] for row in rows]
    blocks = [
        table(cells, headers) if rows else "",
        f"{support.LEGEND} {_outcome(target)}",
        f"{code(wording.heading(run))}<br>{code(target.about)}",
    ]
    return "\n\n".join(filter(None, blocks))


def supports(run: Run) -> str:
    return "\n\n".join(f"### {code(t.name)}\n\n{support_table(run, t)}" for t in run.targets)


def _covered(target: TargetRun) -> str:
    """For each mode, the dtypes and layouts that had a case which passed, and none that failed."""
    modes = defaultdict(list)
    for cell in (each for each in target.cells if each.computed):
        modes[f"{cell.op} {cell.mode}".strip()].append(cell)
    rows = []
    for name, cells in modes.items():
        layouts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for layout, counts in (each for cell in cells for each in cell.layouts.items()):
            layouts[layout].update(counts)
        for label, kinds in ((name, {cell.dtype: cell.counts for cell in cells}), ("", layouts)):
            clean = (k for k, n in kinds.items() if "pass" in n and not n.keys() & set(FAILING))
            rows.append((label, ", ".join(clean) or "none"))
    return terminal.table(rows, 0)


def _blocks(run: Run | None, sweeps: Sequence[Sweep]) -> Iterator[str]:
    if run:
        yield _grid(run)
        yield "<br>".join(map(code, [wording.heading(run), *run.notes]))
        yield from (each for target in run.targets for each in _gate(target))
    yield from (block(sweep_text.render(sweep)) for sweep in sweeps)
    if run:
        yield from _findings(run)
        remarks = "\n\n".join([terminal.about(run), *terminal.remarks(run)])
        yield folded("Also", "what ran, what was excused and what is unsupported", block(remarks))
        for target in run.targets:
            title = f"{target.name}: by operator, mode, rank and dtype"
            yield folded("Support", title, support_table(run, target))
        for target in (each for each in run.targets if each.computed):
            title = f"{target.name}: the dtypes and layouts that pass, by mode"
            yield folded("Covered", title, block(_covered(target)))


def fitted(blocks: Iterable[str]) -> str:
    """As many of them as a comment holds."""
    kept, left_out, room = [], 0, MAX_BYTES - 200
    for each in blocks:
        if (size := len(each.encode()) + 2) <= room:
            kept.append(each)
            room -= size
        else:
            left_out += 1
    if left_out:
        kept.append(
            f"Left out to fit a comment: {counted(left_out, 'section')}. The HTML report has all."
        )
    return "\n\n".join(kept)


def render(run: Run | None, sweeps: Sequence[Sweep] = ()) -> str:
    return fitted(_blocks(run, sweeps))
