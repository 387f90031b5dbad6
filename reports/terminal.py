"""A saved run as text for a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

from tabulate import SEPARATING_LINE, tabulate

from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.record import FAILING, VERDICTS, Group, Run, TargetRun
from opconform.implementations.functions import SIGNATURES
from opconform.spec.rules import rules

_MOST_REASONS = 5


def plain(text: str) -> str:
    """A target's own words, with nothing in them that a terminal would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str = "case") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def table(rows: Iterable[Iterable[object]], indent: int = 2) -> str:
    """Aligned columns with no heading."""
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    return textwrap.indent(tabulate(cells, tablefmt="plain", disable_numparse=True), " " * indent)


def _heading(run: Run) -> str:
    chosen, environment = run.selection, run.environment
    what = counted(len(chosen.cases), "given case") if chosen.cases else f"tier {chosen.tier}"
    parts = [what] + [f"seed {chosen.seed}"] * (not chosen.cases)
    parts += [f'-k "{plain(chosen.keywords)}"'] if chosen.keywords else []
    parts += [f"allowing {allowance}" for allowance in chosen.allow]
    against = f"PyTorch {environment.torch} ({environment.cpu_capability})"
    if chosen.convention:
        against = "every convention" if chosen.convention == "all" else chosen.convention
    return f"opconform {environment.opconform} against {against}: {', '.join(parts)}"


def _cell(counts: Counter[str]) -> str:
    loud = {verdict: verdict.upper() if verdict in FAILING else verdict for verdict in VERDICTS}
    return "\n".join(f"{counts[v]:>7,} {loud[v]}" for v in VERDICTS if counts[v]) or "      -"


def _grid(run: Run) -> str:
    def counts(target: TargetRun, op: str) -> Counter[str]:
        return sum((Counter(cell.counts) for cell in target.cells if cell.op == op), Counter())

    offered = {cell.op for target in run.targets for cell in target.cells}
    rows: list[list[str] | str] = [
        [op, *(_cell(counts(target, op)) for target in run.targets)]
        for op in SIGNATURES
        if op in offered
    ]
    if len(rows) > 1:
        rows += [SEPARATING_LINE, ["all", *(_cell(Counter(t.counts)) for t in run.targets)]]
    headers = ["operator", *(plain(target.name) for target in run.targets)]
    return tabulate(rows, headers, disable_numparse=True, preserve_whitespace=True)


def _about(target: TargetRun) -> Iterator[tuple[str, str]]:
    yield target.name, target.about
    if target.sampled_from:
        ran = sum(target.counts.values())
        yield "", f"a sample: only {ran:,} of the {target.sampled_from:,} selected cases"
    facts = []
    if target.compared:
        share = target.identical * 1000 // target.compared / 10
        facts.append(f"{share:g}% of results have PyTorch's bits")
    if target.worst_of_bound:
        facts.append(f"worst error {target.worst_of_bound:.3g} of the bound")
    if target.nan_bits_changed:
        facts.append(f"NaN bits differ in {counted(target.nan_bits_changed)}")
    if facts:
        yield "", "; ".join(facts)


def _finding(name: str, finding: Finding) -> str:
    title = f"{finding.verdict.upper()}  {plain(name)}  {', '.join(finding.ops)}  {finding.cause}"
    rule, example = f" (rule {finding.rule})" if finding.rule else "", finding.example
    rows = [
        ("only", ", ".join(finding.conditions)),
        ("error", finding.error),
        ("smallest", finding.smallest),
        ("call", example.call),
        ("input", example.given),
        (example.expected_by, example.expected),
        ("yours", example.got),
        ("where" if example.got else "what", example.detail),
        *(("stderr", line) for line in example.stderr),
        ("fix", finding.fix),
        ("or", finding.allow),
        ("hidden by", ", ".join(finding.hidden_by)),
        ("replay", finding.replay),
    ]
    lines = [f"{title:<64}  {counted(finding.cases)}", f"  {plain(finding.summary)}{rule}"]
    return "\n".join([*lines, table(row for row in rows if row[1])])


def _by_reason(groups: Iterable[Group]) -> Counter[str]:
    return sum((Counter({group.reason: group.cases}) for group in groups), Counter())


def _excused(run: Run) -> Iterator[str]:
    counts = [_by_reason(target.excused) for target in run.targets]
    rows = [
        [rule.id, *(f"{each[rule.id]:,}" for each in counts), rule.title]
        for rule in rules().values()
        if any(each[rule.id] for each in counts)
    ]
    if rows:
        headers = ["excused by rule", *(plain(target.name) for target in run.targets), ""]
        align = ["left", *["right"] * len(counts), "left"]
        yield tabulate(rows, headers, disable_numparse=True, colalign=align)


def _unsupported(target: TargetRun) -> Iterator[str]:
    reasons = _by_reason(target.unsupported).most_common()
    rows = [(counted(count), reason) for reason, count in reasons[:_MOST_REASONS]]
    if rest := reasons[_MOST_REASONS:]:
        rows.append((counted(sum(count for _, count in rest)), "other reasons"))
    if rows:
        yield f"Unsupported by {plain(target.name)}, so not checked:\n{table(rows)}"


def _pytorch(run: Run) -> Iterator[str]:
    if run.witness:
        rows = [(counted(g.cases), g.reason, g.smallest) for g in run.witness]
        yield f"PyTorch itself left the spec, outside every quirk:\n{table(rows)}"
    absent = [rule for rule, present in run.environment.quirks.items() if not present]
    if gone := [rule for rule in absent if not (rule in rules() and rules()[rule].cpu)]:
        yield f"Quirks that are gone from this PyTorch, and excuse nothing: {', '.join(gone)}"


def _outcome(target: TargetRun) -> str:
    name, total = plain(target.name), sum(target.counts.values())
    if failing := sum(target.counts[verdict] for verdict in FAILING):
        return f"{name} diverges: {failing:,} of {counted(total)}."
    if target.computed_nothing:
        return f"{name} computed no case at all, which fails the run."
    checked = counted(total - target.counts["unsupported"])
    return f"{name} conforms on {'a sample of ' * bool(target.sampled_from)}{checked}."


def render(run: Run) -> str:
    blocks = [
        "\n".join([_heading(run), *run.notes]),
        _grid(run),
        table((row for target in run.targets for row in _about(target)), indent=0),
        *(_finding(target.name, each) for target in run.targets for each in target.findings),
        *_excused(run),
        *(block for target in run.targets for block in _unsupported(target)),
        *_pytorch(run),
        "\n".join(map(_outcome, run.targets)),
    ]
    return "\n\n".join(blocks)
