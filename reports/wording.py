"""The sentences that every format shares. What a target wrote comes out of here printable."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.results.known import Change, Entry, Kind
from opconform.conformance.results.merging import gone_quirks
from opconform.conformance.results.record import FAILING, VERDICTS, Group, Run, TargetRun
from opconform.reports import reach, workarounds
from opconform.spec.operators import OPERATORS

_MOST_CELLS = 3
_MOST_REASONS = 5
_MOST_OPERATORS = 3
_HUGE = 1e15
# Saved runs of 0.1.0 have this sentence, which reads as praise.
_REWORDED = {
    "with antialias, the corners are really aligned": (
        "with antialias and aligned corners, it drops the half pixel that PyTorch keeps"
    )
}
_CHANGES = {
    Kind.NEW: "a new fault: {fault}, in {now}",
    Kind.NOT_RUN: "{now} not run, after too many crashes or timeouts",
    Kind.SPREAD: "a known fault has spread: {fault}, from {before:,} to {now}",
    Kind.WORSE: "a known fault got worse: {fault}, with errors up to {factor:.3g} times as large",
    Kind.ALTERED: "a known fault changed: {fault} fails in other cases or in another way",
    Kind.UNSUPPORTED: "cases that ran before are now unsupported: {now}, against {before:,} before",
    Kind.DROPPED: "cases that ran before are now unsupported: their operator is no longer offered",
    Kind.UNRECORDED: "the baseline has no record of these cells: {fault}, in {now}",
    Kind.SHRUNK: "a known fault is partly gone: {fault}, from {before:,} to {now}",
    Kind.MILDER: "a known fault got milder: {fault}, with errors down to {factor:.3g} of the old",
    Kind.GONE: "a known fault is gone: {fault} no longer shows",
    Kind.SUPPORTED: "cases that were unsupported now run",
    Kind.OUTDATED: "opconform has other cases than were recorded, so {fault} cannot be compared",
}


def plain(text: str) -> str:
    """A target's own words, with nothing in them that a terminal would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str = "case") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def heading(run: Run) -> str:
    chosen, environment = run.selection, run.environment
    what = counted(len(chosen.cases), "given case") if chosen.cases else f"tier {chosen.tier}"
    parts = [what] if chosen.cases else [what, f"seed {chosen.seed}"]
    if chosen.own:
        parts.append(f"with {counted(len(chosen.own), 'case')} of your own")
    parts += [f'-k "{chosen.keywords}"'] if chosen.keywords else []
    narrowed = chosen.keywords or chosen.cases or chosen.sample
    if narrowed and any(target.gate and not target.sampled for target in run.targets):
        parts.append("in whole cells")
    parts += [f"allowing {allowance}" for allowance in chosen.allow]
    if chosen.strict:
        parts.append("strict")
    if chosen.search:
        parts.append(f"a search of {chosen.search:g} s")
    parts += {f"shard {t.shard.index}/{t.shard.count}" for t in run.targets if t.shard}
    against = f"PyTorch {environment.torch} ({environment.cpu_capability})"
    if run.mixed:
        parts = ["several selections"]
    elif chosen.convention:
        against = "every convention" if chosen.convention == "all" else chosen.convention
    return plain(f"opconform {environment.opconform} against {against}: {', '.join(parts)}")


def operators(run: Run) -> list[str]:
    offered = {cell.op for target in run.targets for cell in target.cells}
    return [op for op in OPERATORS if op in offered]


def counts_of(target: TargetRun, op: str) -> Counter[str]:
    return sum((Counter(cell.counts) for cell in target.cells if cell.op == op), Counter())


def verdicts(counts: Mapping[str, int]) -> list[tuple[int, str]]:
    """Those that occur. The ones that fail a run are in capitals."""
    return [(counts[v], v.upper() if v in FAILING else v) for v in VERDICTS if counts.get(v)]


def about(target: TargetRun) -> Iterator[str]:
    yield plain(target.about)
    if target.sampled_from:
        drawn = target.cases - target.searched
        yield f"a sample: only {drawn:,} of the {target.sampled_from:,} selected cases"
    if target.computed < target.checked:
        rest = target.checked - target.computed
        yield (
            f"it computed {counted(target.computed)}; in {rest:,} more, "
            "it or PyTorch gave no values to compare"
        )
    facts = []
    if target.compared:
        share = target.identical * 1000 // target.compared / 10
        facts.append(f"{share:g}% of {counted(target.compared, 'result')} have PyTorch's very bits")
    # Past the bound, it is that of some failure, whose finding has the error.
    if 0 < target.worst_of_bound <= 1 and not target.failing:
        facts.append(f"rounding uses at most {max(target.worst_of_bound, 0.01):.0%} of the bound")
    if target.nan_bits_changed:
        facts.append(
            f"a NaN has other bits in {counted(target.nan_bits_changed)}, which is allowed"
        )
    if facts:
        yield "; ".join(facts)


def some_of(words: Sequence[str], most: int = _MOST_OPERATORS) -> str:
    more = len(words) - most
    return f"{', '.join(words[:most])} and {more} more" if more > 1 else ", ".join(words)


def summary(finding: Finding) -> str:
    text = _REWORDED.get(finding.summary, finding.summary)
    return plain(text + (f" (rule {finding.rule})" if finding.rule else ""))


def error(text: str) -> str:
    """A finding's error, with its large numbers written out."""

    def written(number: re.Match[str]) -> str:
        size = float(number[1])
        return f"up to {size:,.0f}" if size < _HUGE else "more than 10^15"

    return re.sub(r"up to (\d(\.\d+)?e\+\d+)", written, text)


def _worst(finding: Finding, yours: str) -> list[tuple[str, str]]:
    if (worst := finding.worst) is None:
        return []
    values = f"at {worst.where}, {worst.expected_by} has {worst.expected} and {yours} {worst.got}"
    return [("worst", worst.id), ("", values)]


def details(finding: Finding, library: str = "") -> list[tuple[str, str]]:
    """With the name of a built-in `library`, they are for its user and not for its author."""
    example, yours, fix = finding.example, library or "yours", finding.fix
    if library and fix and finding.cause != "unexplained":
        fix = f"in {library} itself: {fix}"
    rows = [
        ("operators", ", ".join(finding.ops) if len(finding.ops) > _MOST_OPERATORS + 1 else ""),
        ("only", ", ".join(finding.conditions)),
        ("error", error(finding.error)),
        ("workaround", workarounds.of(library, finding)),
        ("smallest", finding.smallest),
        ("call", example.call),
        ("input", example.given),
        *example.operands.items(),
        (example.expected_by, example.expected),
        (yours, example.got),
        ("where" if example.got else "what", example.detail),
        *(("stderr", line) for line in example.stderr),
        ("measured", example.measured),
        *_worst(finding, yours),
        ("fix", fix),
        ("or", finding.allow),
        ("hidden by", ", ".join(finding.hidden_by)),
        ("replay", finding.replay),
    ]
    return [(plain(label), plain(text)) for label, text in rows if text]


@dataclass(frozen=True)
class Listed:
    """A finding, with its entry if the baseline knows it just as it is.

    It is advice if only an edition newer than the baseline's shows it. `places` are the cells that
    show it, the most usual first. `library` names the target if that is a built-in library.
    """

    place: int
    finding: Finding
    known: Entry | None
    is_advice: bool = False
    places: Sequence[reach.Place] = ()
    library: str = ""

    @property
    def label(self) -> str:
        if self.is_advice:
            return "ADVICE"
        return "KNOWN" if self.known else plain(self.finding.verdict.upper())

    @property
    def reason(self) -> str:
        return plain(" ".join(self.known.reason.split())) if self.known else ""

    @property
    def when(self) -> str:
        return plain(reach.when(self.places))

    @property
    def rank(self) -> tuple[bool, bool, bool, int]:
        rarity = self.places[0].rarity if self.places else 0
        return self.known is not None, self.is_advice, self.finding.verdict == "not_run", rarity


def listed(target: TargetRun) -> list[Listed]:
    """What is not known comes first, and then what hits the most usual calls."""
    known: dict[int, Entry] = {}
    advice: set[int] = set()
    if gate := target.gate:
        advice = {p for p, cases in enumerate(gate.advice) if cases == target.findings[p].cases}
        changed = {change.finding for change in gate.changes} | advice
        for place, entry in enumerate(gate.entries):
            if place not in changed:
                found = target.findings[place]
                # Its cases are pinned, though by the entries of an earlier diagnosis.
                unnamed = Entry(op=found.op, verdict=found.verdict, cause=found.cause, cells={})
                known[place] = unnamed if entry is None else gate.known.entries[entry]
    places, library = reach.places(target), workarounds.library(target)
    every = (
        Listed(place, each, known.get(place), place in advice, places.get(place, ()), library)
        for place, each in enumerate(target.findings)
    )
    return sorted(every, key=lambda each: each.rank)


def ranked(run: Run) -> list[tuple[TargetRun, Listed]]:
    """The findings of all targets, in one order."""
    every = [(target, each) for target in run.targets for each in listed(target)]
    return sorted(every, key=lambda pair: pair[1].rank)


def change(target: TargetRun, change: Change) -> str:
    assert target.gate is not None
    fault: Finding | Entry | None = None
    if change.entry is not None:
        fault = target.gate.known.entries[change.entry]
    elif change.finding is not None:
        fault = target.findings[change.finding]
    name = f"{fault.op} {fault.cause}" if fault else "unsupported calls"
    values = {"before": change.before, "now": counted(change.now), "factor": change.factor}
    return plain(_CHANGES[change.kind].format(fault=name, **values))


def where(change: Change) -> str:
    more = len(change.cells) - _MOST_CELLS
    rest = f" and {counted(more, 'more cell')}" if more > 0 else ""
    return plain(f"in {', '.join(change.cells[:_MOST_CELLS])}{rest}")


def gate_notes(target: TargetRun) -> Iterator[str]:
    if (gate := target.gate) is None:
        return
    name = plain(gate.baseline)
    if not_run := target.counts["not_run"]:
        yield f"{counted(not_run)} not run, so nothing is known of them."
    if varying := sum(
        each.finding.cases for each in listed(target) if each.known and each.known.varies
    ):
        yield f"{counted(varying)} accepted without a pin, by entries with varies = true."
    if gate.outdated:
        yield (
            f"opconform's own cases have changed in {counted(gate.outdated, 'cell')} since {name} "
            "was recorded. That is no change in the target."
        )
    if gate.unrecorded:
        yield (
            f"{name} has no record of {counted(gate.unrecorded, 'cell')} of this run: another "
            "tier, seed or selection, or a newer opconform."
        )
    if advice := sum(gate.advice):
        yield (
            f"Advice: {counted(advice)} fail only in checks that are newer than {name}, and do not "
            "turn the gate red."
        )
    if gate.unseen:
        yield (
            f"{name} does not pin the values of {counted(gate.unseen, 'known failure')} in full, "
            "so they could get worse unseen."
        )
    if (advice or gate.unseen) and not gate.changes:
        yield f"To update it to edition {target.edition} of the suite: {plain(gate.accept)}"
    if gate.changes or gate.outdated:
        yield f"It was recorded with {plain(gate.known.versions)}."


def by_reason(groups: Iterable[Group]) -> Counter[str]:
    return sum((Counter({group.reason: group.cases}) for group in groups), Counter())


def unsupported(groups: Iterable[Group]) -> list[tuple[str, str]]:
    reasons = by_reason(groups).most_common()
    rows = [(counted(count), plain(reason)) for reason, count in reasons[:_MOST_REASONS]]
    if rest := reasons[_MOST_REASONS:]:
        rows.append((counted(sum(count for _, count in rest)), "other reasons"))
    return rows


def gone(run: Run) -> str:
    rules = plain(", ".join(gone_quirks(run.environment)))
    return rules and f"Quirks that are gone from this PyTorch, and excuse nothing: {rules}"


def result(target: TargetRun) -> str:
    """In a word or two, and in capitals where it fails the run."""
    if target.unfinished:
        return "UNFINISHED"
    if target.gate is None or target.is_idle:
        return "conforms" if target.conforms else "DIVERGES"
    return ["conforms" if target.conforms else "as known", "CHANGED", "OUTDATED"][target.status]


def left_out(target: TargetRun) -> str:
    """What a verdict does not cover, as a sentence. Empty if it covers all that is offered."""
    parts = []
    if declined := target.counts["unsupported"]:
        parts.append(f"{counted(declined)} that it declined as unsupported")
    if not_run := target.counts["not_run"]:
        parts.append(f"{counted(not_run)} that could not be run")
    if target.sampled_from:
        rest = target.sampled_from - target.cases + target.searched
        is_known = rest > 0 and not target.shard
        parts.append(f"{counted(rest) if is_known else 'the cases'} outside the sample")
    if target.keywords:
        whole = f", including all of {some_of(target.unselected)}" if target.unselected else ""
        parts.append(f'what -k "{target.keywords}" leaves out{whole}')
    if target.shard and target.shard.count > 1:
        parts.append("the other shards")
    return plain(f"Not checked: {'; '.join(parts)}.") if parts else ""


def verdict(target: TargetRun) -> str:
    """What follows the target's name in the last line. It counts only the cases that ran."""
    gate, checked = target.gate, counted(target.checked)
    failed = f"{target.failed:,} of {checked}"
    if target.unfinished:
        return f"is unfinished: the run was stopped, and {failed} that were judged fail."
    if target.is_idle and (gate or not target.failing):
        return "computed no case at all, which fails the run."
    if gate and target.status == 2:
        return "cannot be held to its baseline, which was recorded on other cases."
    if gate and gate.changes:
        return f"differs from its baseline: {counted(len(gate.changes), 'change')}."
    if gate and (advice := min(sum(gate.advice), target.failed)):
        known = target.failed - advice
        return f"matches its baseline: {failed} fail, {known:,} as known and {advice:,} as advice."
    if gate and target.computed_nothing:
        return "computed no case, since these are all unsupported, as its baseline records."
    if gate and target.failing:
        return f"matches its baseline: {failed} fail as known."
    if target.failing:
        return (
            f"diverges: {failed}." if target.failed else "could not run all, which fails the run."
        )
    if not target.cases:
        return "has no case in this shard."
    if not target.computed:
        return f"conforms on {checked}, but no value was checked: PyTorch has no result for these."
    declined = {cell.op for cell in target.cells if "unsupported" in cell.counts}
    declined -= {cell.op for cell in target.cells if cell.computed}
    but = f" It declined every valid call of {', '.join(sorted(declined))}." if declined else ""
    return f"conforms on {'a sample of ' if target.sampled_from else ''}{checked}.{but}"


def outcome(target: TargetRun) -> str:
    return f"{verdict(target)} {left_out(target)}".strip()
