"""The page that says how each system differs from PyTorch, and its headline table."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tabulate import tabulate

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.discrepancies.survey import Discrepancy, Survey
from opconform.conformance.results.record import Environment
from opconform.conformance.sweep.families import pairing
from opconform.conformance.sweep.resize.lengths import mode_key
from opconform.conformance.sweep.run import Swept
from opconform.reports import terminal, wording
from opconform.reports.wording import counted, plain
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.rules import quirks

_HEADLINE_MODES = {
    "nearest": "nearest",
    "nearest-exact": "nearest-exact",
    "bilinear": "bilinear",
    "bicubic": "bicubic",
    "bilinear+antialias": "antialiased bilinear",
    "area": "area",
}
_WINDOWED = ("avg_pool", "max_pool", "adaptive_avg_pool", "adaptive_max_pool", "grid_sample")
_RESIZE_HEADERS = ("system", "version", "pairs", *_HEADLINE_MODES.values(), "causes found")
_WINDOWED_HEADERS = ("system", "version", *_WINDOWED, "causes found")
_WINDOWED_PREFACE = (
    "For pools and grid_sample, a count is of the cases of `opconform check SYSTEM` that fail, out "
    "of those that are not unsupported. It takes in every rank, any backward, and invalid calls."
)
_LONGEST_DETAIL = 240
_ABSENT = "Not installed, so not run: "
_PREFACE = """\
# How real systems differ from PyTorch

`opconform discrepancies --output docs/discrepancies.md` writes this page from live runs on the \
CPU. It ran opconform {e.opconform} against PyTorch {e.torch} ({e.cpu_capability}), on \
{e.platform} with Python {e.python}.

Each system gets its closest settings, which [targets.md](targets.md) lists. The findings come \
from `opconform check SYSTEM`. Each was confirmed by a script that makes the printed call on the \
library itself, without opconform; `--scripts DIR` keeps those scripts. The counts of size pairs \
come from `opconform sweep SYSTEM`: the pairs of input and output width at which a float32 result \
is not PyTorch's. They count a whole mode, whatever the cause, and include the pairs that a quirk \
of PyTorch excuses. A dash marks a mode that the system cannot express.

A [converter](converters.md), such as `onnx/openvino`, gets PyTorch's own call through its \
exporter. It runs a sample of the float32 cases, and of the pairs of `area` and of each pad."""


class Entry(NamedTuple):
    """All that the page has of one system: its row in each headline table, and its section."""

    resize_row: Sequence[str]
    windowed_row: Sequence[str]
    section: str


def _table(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    cells = [[plain(str(cell)).replace("|", r"\|") for cell in row] for row in rows]
    text = tabulate(cells, headers, "github", disable_numparse=True)
    return re.sub(r"-{4,}\|", "---|", re.sub(r" +\|", " |", text))


def _count(mode: Swept | None) -> str:
    if mode is None or mode.unsupported == mode.pairs:
        return "-"
    ran = mode.pairs - mode.unsupported - mode.not_run
    return f"{len(mode.diverging):,}" + (
        f" of {ran:,}" if ran < (mode.sampled_from or mode.pairs) else ""
    )


def _confirmed(survey: Survey) -> list[Discrepancy]:
    return [each for each in survey.discrepancies if each.confirmed]


def _described(name: str, survey: Survey, counts: Sequence[str], windowed: bool) -> list[str]:
    """A row of a headline table, with the causes found in the operators of that table."""
    version = re.search(r"\d+(\.\d+)+", survey.run.targets[0].about)
    findings = [each.finding for each in _confirmed(survey)]
    causes = {f.cause for f in findings for op in f.ops if op.startswith(_WINDOWED) == windowed}
    return [name, version[0] if version else "", *counts, ", ".join(sorted(causes))]


def _failing(survey: Survey, kind: str) -> str:
    cells = [cell for cell in survey.run.targets[0].cells if cell.op.startswith(kind)]
    failed = sum(cell.failing - cell.counts.get("not_run", 0) for cell in cells)
    passed = sum(cell.counts.get(verdict, 0) for cell in cells for verdict in ("pass", "excused"))
    return f"{failed:,} of {passed + failed:,}" if any(c.computed for c in cells) or failed else "-"


def _windowed_row(name: str, survey: Survey) -> list[str]:
    counts = [_failing(survey, kind) for kind in _WINDOWED]
    return [] if set(counts) == {"-"} else _described(name, survey, counts, windowed=True)


def _resize_row(name: str, survey: Survey) -> list[str]:
    if all(cell.op.startswith(_WINDOWED) for cell in survey.run.targets[0].cells):
        return []
    modes = survey.sweep.modes if survey.sweep else {}
    counts = [_count(modes[key]) if key in modes else "" for key in _HEADLINE_MODES]
    pairs = f"{modes['nearest'].pairs:,}" if "nearest" in modes else ""
    return _described(name, survey, [pairs, *counts], windowed=False)


def headline(entries: Mapping[str, Entry]) -> str:
    resizes = [entry.resize_row for entry in entries.values() if entry.resize_row]
    windowed = [entry.windowed_row for entry in entries.values() if entry.windowed_row]
    blocks = [_table(resizes, _RESIZE_HEADERS)] if resizes else []
    if windowed:
        blocks += [_WINDOWED_PREFACE, _table(windowed, _WINDOWED_HEADERS)]
    return "\n\n".join(blocks)


def _mode_of(discrepancy: Discrepancy) -> str:
    """The sweep's key for the mode of the smallest case, if the sweep could show that case."""
    case = parse_case(discrepancy.finding.smallest)
    call = case.call
    if case.op.startswith(_WINDOWED):
        return ""
    if case.dtype != "float32" or any(getattr(call, n, None) for n in ("scale_factor", "value")):
        return ""
    return mode_key(call) if isinstance(call, Interpolate) else call.mode


def _discrepancy(name: str, survey: Survey, each: Discrepancy) -> Iterator[str]:
    finding, example, key = each.finding, each.finding.example, _mode_of(each)
    mode = survey.sweep.modes.get(key) if survey.sweep else None
    if mode and mode.sampled_from:
        mode = None
    summary = wording.summary(finding)
    yield f"### {', '.join(finding.ops)}: {finding.cause}"
    starts_with_a_name = "_" in summary.split()[0]
    yield f"{summary}." if starts_with_a_name else f"{summary[0].upper()}{summary[1:]}."
    rows = [
        ("cases", f"{finding.cases:,}"),
        ("only", ", ".join(finding.conditions)),
        ("size pairs", mode and mode.failing and f"{len(mode.diverging):,} in mode {key}"),
        ("smallest", finding.smallest),
        ("call", each.call),
        ("input", example.given),
        (example.expected_by, example.expected),
        (name, example.got or textwrap.shorten(example.detail, _LONGEST_DETAIL)),
    ]
    yield f"```text\n{terminal.table((row for row in rows if row[1]), 0)}\n```"


def _smallest(key: str, mode: Swept) -> str:
    between = pairing(key).between
    return ", ".join(f"{first}{between}{second}" for first, second in mode.failing[:3])


def _ran(mode: Swept) -> str:
    sample = f" sampled from {mode.sampled_from:,}" if mode.sampled_from else ""
    return f"{mode.pairs - mode.unsupported:,}{sample}"


def _system(name: str, survey: Survey) -> Iterator[str]:
    target = survey.run.targets[0]
    sample = f" sampled from {target.sampled_from:,}" if target.sampled_from else ""
    not_run = target.counts["not_run"]
    lost = f" {not_run:,} were not run, after too many crashes." if not_run else ""
    yield f"## {name}"
    yield (
        f"{plain(target.about)}. Of {counted(target.cases)}{sample}, it computed "
        f"{target.computed:,}, and {target.failing - not_run:,} failed.{lost}"
    )
    if survey.sweep:
        modes = {key: mode for key, mode in survey.sweep.modes.items() if _count(mode) != "-"}
        rows = [
            (key, _ran(m), f"{len(m.diverging):,}", _smallest(key, m)) for key, m in modes.items()
        ]
        yield _table(rows, ["mode", "pairs", "diverging", "smallest that no quirk excuses"])
    for each in _confirmed(survey):
        yield from _discrepancy(name, survey, each)
    if doubtful := len(survey.discrepancies) - len(_confirmed(survey)):
        yield f"Left out: {counted(doubtful, 'finding')} that no script confirmed."


def _pytorch(environment: Environment) -> Iterator[str]:
    yield "## PyTorch's own defects"
    yield (
        "Each is a quirk of [the spec](spec.md), which excuses a kernel that does not share it. "
        f"Each example was run on PyTorch {environment.torch} for this page."
    )
    for rule in quirks():
        if environment.quirks[rule.id]:
            differs = [("spec", rule.gives)] if rule.gives != rule.pytorch else []
            rows = [("example", rule.example), *differs, ("PyTorch", rule.pytorch)]
            yield f"### {rule.title} ({rule.id})"
            yield rule.text
            yield f"```text\n{terminal.table(rows, 0)}\n```"


def entry(name: str, survey: Survey) -> Entry:
    section = "\n\n".join(_system(name, survey))
    return Entry(_resize_row(name, survey), _windowed_row(name, survey), section)


def _rows(text: str, headers: Sequence[str]) -> dict[str, list[str]]:
    """Those of the table with these headers, by their first cell."""
    for block in text.split("\n\n"):
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()]
        if rows[:1] == [list(headers)]:
            return {row[0]: row for row in rows[2:] if row}
    return {}


def entries_of(text: str) -> dict[str, Entry]:
    """Those of a page that `page` wrote."""
    top, *sections = re.split(r"\n\n(?=## )", text)
    resizes, windowed = _rows(top, _RESIZE_HEADERS), _rows(top, _WINDOWED_HEADERS)
    named = {each.partition("\n")[0].removeprefix("## "): each for each in sections}
    return {n: Entry(resizes.get(n, ()), windowed.get(n, ()), each) for n, each in named.items()}


def absent_in(text: str) -> list[str]:
    listed = re.search(rf"^{_ABSENT}(.*)\.$", text, re.MULTILINE)
    return listed[1].split(", ") if listed else []


def is_from(text: str, environment: Environment) -> bool:
    """Whether the page names these versions and this machine."""
    return text.split("\n\n")[:2] == _PREFACE.format(e=environment).split("\n\n")[:2]


def page(entries: Mapping[str, Entry], environment: Environment, absent: Sequence[str]) -> str:
    blocks = [
        _PREFACE.format(e=environment),
        headline(entries),
        f"{_ABSENT}{', '.join(absent)}." if absent else "",
        *(each.section for each in entries.values()),
        *_pytorch(environment),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
