"""Markdown for a pull request comment or a job summary.

Whatever a target or a user wrote goes in as code, where GitHub acts on no markup, link or mention.
"""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tabulate import tabulate

from opconform.conformance.results.record import FAILING, Run, TargetRun
from opconform.conformance.sweep.run import Sweep
from opconform.reports import sweep_text, terminal, wording
from opconform.reports.wording import counted, plain

# GitHub refuses a comment of more than 65,536 characters. This leaves room for a preamble.
MAX_BYTES = 60_000
_LONGEST_LINE = 1200


def _fence(text: str, least: int) -> str:
    return "`" * max(least, *(len(ticks) + 1 for ticks in re.findall("`*", text)))


def _code(text: str) -> str:
    text = plain(text)[:_LONGEST_LINE]
    space = " " if not text or "`" in text else ""
    return f"{_fence(text, 1)}{space}{text}{space}{_fence(text, 1)}"


def _block(text: str) -> str:
    text = "\n".join(line[:_LONGEST_LINE] for line in text.split("\n"))
    return f"{_fence(text, 3)}text\n{text}\n{_fence(text, 3)}"


def _folded(label: str, title: str, text: str) -> str:
    summary = f"<b>{html.escape(label)}</b> <code>{html.escape(plain(title)[:300])}</code>"
    return f"<details><summary>{summary}</summary>\n\n{_block(text)}\n\n</details>"


def _cell(counts: Mapping[str, int]) -> str:
    parts = [(f"{n:,} {verdict}", verdict.isupper()) for n, verdict in wording.verdicts(counts)]
    return "<br>".join(f"**{text}**" if loud else text for text, loud in parts) or "-"


def _grid(run: Run) -> str:
    ops = wording.operators(run)
    rows = [
        [
            _code(target.name[:200]).replace("|", r"\|"),
            f"**{wording.result(target)}**" if target.status else wording.result(target),
            *(_cell(wording.counts_of(target, op)) for op in ops),
        ]
        for target in run.targets
    ]
    table = tabulate(rows, ["target", "result", *ops], "github", disable_numparse=True)
    return re.sub(r"-{4,}\|", "---|", re.sub(r" +\|", " |", table))


def _gate(target: TargetRun) -> Iterator[str]:
    lines = list(wording.gate_notes(target))
    if target.gate and target.gate.changes:
        lines = [terminal.changes(target, target.gate.changes), *lines, terminal.accepting(target)]
    yield f"{_code(target.name)} {wording.outcome(target)}"
    if lines:
        yield _block("\n".join(lines))


def _findings(run: Run) -> Iterator[str]:
    every = [(target, each) for target in run.targets for each in wording.listed(target)]
    for target, each in sorted(every, key=lambda pair: pair[1].known is not None):
        found = each.finding
        title = f"{target.name}: {found.op} {found.cause}, {counted(found.cases)}"
        rows = [("reason", each.reason)] if each.reason else []
        rows += wording.details(found)
        yield _folded(each.label, title, f"{wording.summary(found)}\n{terminal.table(rows, 0)}")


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
        yield "<br>".join(map(_code, [wording.heading(run), *run.notes]))
        yield from (block for target in run.targets for block in _gate(target))
    yield from (_block(sweep_text.render(sweep)) for sweep in sweeps)
    if run:
        yield from _findings(run)
        for target in (each for each in run.targets if each.computed):
            title = f"{target.name}: the dtypes and layouts that pass, by mode"
            yield _folded("Covered", title, _covered(target))
        remarks = "\n\n".join([terminal.about(run), *terminal.remarks(run)])
        yield _folded("Also", "what ran, what was excused and what is unsupported", remarks)


def render(run: Run | None, sweeps: Sequence[Sweep] = ()) -> str:
    kept, left_out, room = [], 0, MAX_BYTES - 200
    for block in _blocks(run, sweeps):
        if (size := len(block.encode()) + 2) <= room:
            kept.append(block)
            room -= size
        else:
            left_out += 1
    if left_out:
        kept.append(
            f"Left out to fit a comment: {counted(left_out, 'section')}. The HTML report has all."
        )
    return "\n\n".join(kept)
