"""What changed from one saved run to another."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from opconform.conformance.baseline.editions import as_of
from opconform.conformance.baseline.gate import compare
from opconform.conformance.baseline.searches import search_entries
from opconform.conformance.baseline.update import updated
from opconform.conformance.results.known import Kind, Known
from opconform.conformance.results.record import VERDICTS, Run, TargetRun
from opconform.reports import terminal, wording
from opconform.reports.wording import counted, plain


def _pairs(old: Run, new: Run) -> list[tuple[TargetRun, TargetRun]]:
    """By name, but two lone targets are compared whatever they are called."""
    if len(old.targets) == len(new.targets) == 1:
        return [(old.targets[0], new.targets[0])]
    pairs, unpaired = [], list(old.targets)
    for target in new.targets:
        if before := next((each for each in unpaired if each.name == target.name), None):
            pairs.append((before, target))
            unpaired.remove(before)
    return pairs


def _versions(old: Run, new: Run) -> str:
    before, now = asdict(old.environment), asdict(new.environment)
    rows = [(key, before[key], now[key]) for key in before if key not in ("quirks", "date")]
    rows += [(b.name, a.about, b.about) for a, b in _pairs(old, new)]
    return terminal.table(((key, a if a == b else f"{a}  ->  {b}") for key, a, b in rows), 0)


def _quirks(old: Run, new: Run) -> Iterator[str]:
    before, now = old.environment.quirks, new.environment.quirks
    for present, word in ((False, "gone from"), (True, "new in")):
        if rules := [r for r in now if now[r] == present and before.get(r, present) != present]:
            yield f"Quirks that are {word} PyTorch: {plain(', '.join(rules))}"


def _lots(target: TargetRun) -> set[str]:
    return {name for cell in target.cells for name in cell.lots}


def _target(before: TargetRun, now: TargetRun, old: Run) -> tuple[list[str], bool]:
    edition = min(before.edition, now.edition)
    held = replace(as_of(before, lambda lot: edition), edition=edition)
    known = updated(Known(), held, old.environment)[0]
    gate = compare(now, replace(known, entries=[*known.entries, *search_entries(before)]))
    now, name = replace(now, gate=gate), plain(now.name)
    counts = [
        f"{verdict} {before.counts[verdict]:,} -> {now.counts[verdict]:,}"
        for verdict in VERDICTS
        if before.counts[verdict] != now.counts[verdict]
    ]
    lines = [f"{name}: {', '.join(counts) or 'the same counts'}"]
    if gate.changes:
        lines.append(terminal.changes(now, gate.changes))
    if same := sum(each.known is not None for each in wording.listed(now)):
        lines.append(f"  {counted(same, 'finding')} unchanged")
    if advice := sum(gate.advice):
        lines.append(f"  {counted(advice)} fail only in checks that the old run's edition lacks")
    apart = len(_lots(held) ^ _lots(as_of(now, lambda lot: edition)))
    if apart or gate.outdated:
        cells = counted(apart + gate.outdated, "cell")
        lines.append(f"  The two runs did not have the same cases in {cells}.")
    shown = {c.finding for c in gate.changes if c.kind is not Kind.SHRUNK} - {None}
    findings = [terminal.listed(now, each) for each in wording.listed(now) if each.place in shown]
    return ["\n".join(lines), *findings], bool(
        gate.changes or apart or before.unfinished or now.unfinished
    )


def render(old: Run, new: Run) -> tuple[str, bool]:
    """The text, and whether the runs differ in their findings, or in what they covered."""
    pairs = _pairs(old, new)
    blocks, differ = [_versions(old, new), *_quirks(old, new)], False
    for run, side, word in ((old, 0, "old"), (new, 1, "new")):
        if alone := [t.name for t in run.targets if all(t is not pair[side] for pair in pairs)]:
            blocks.append(f"Only in the {word} run: {plain(', '.join(alone))}")
            differ = True
    for before, now in pairs:
        text, changed = _target(before, now, old)
        blocks += text
        differ |= changed
    blocks.append("The runs differ." if differ else "No finding changed.")
    return "\n\n".join(blocks), differ
