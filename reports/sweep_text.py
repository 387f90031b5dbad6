"""A saved sweep as text for a terminal, and as a result for each mode."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator

from tabulate import tabulate

from opconform.conformance.sweep.families import pairing
from opconform.conformance.sweep.mode import PLAIN, smallness
from opconform.conformance.sweep.run import Sweep
from opconform.reports import terminal, wording
from opconform.reports.cells import Result
from opconform.reports.terminal import table
from opconform.reports.wording import counted, plain

_SHOWN, _SHOWN_CODES = 4, 2
_MOST_REASONS = 5
_WIDTH = 100


def has_map(sweep: Sweep, key: str) -> bool:
    """Whether the mode has pairs to draw, and both their numbers are lengths or amounts."""
    return bool(sweep.modes[key].diverging) and not pairing(key, sweep.convention).legend


def _pairs(sweep: Sweep, key: str, pairs: list[tuple[int, int]]) -> str:
    written = pairing(key, sweep.convention)
    most = _SHOWN_CODES if written.legend else _SHOWN
    shown = list(map(written.text, sorted(pairs, key=smallness)[:most]))
    return ", ".join([*shown, "..."] if len(pairs) > most else shown)


def heading(sweep: Sweep) -> str:
    variant, environment = sweep.variant, sweep.environment
    parts = [
        f"{'a sample of the pairs' if sweep.is_sample else 'every pair'} up to {sweep.max}",
        variant.dtype != PLAIN.dtype and variant.dtype,
        variant.dims and f"in {variant.dims}-D",
        variant.axis != PLAIN.axis and f"along the {variant.axis}",
        variant.scales and "by scale factors",
        " ".join(sweep.judging),
    ]
    against = sweep.convention or f"PyTorch {environment.torch}"
    what = ", ".join(str(part) for part in parts if part)
    return plain(f"opconform {environment.opconform} against {against}: {what}")


def by_mode(sweep: Sweep) -> tuple[list[str], list[tuple[str, ...]]]:
    """The headings and the rows of a table."""
    modes = sweep.modes.values()
    columns = {
        "pairs": [mode.pairs for mode in modes],
        "sampled from": [mode.sampled_from for mode in modes],
        "diverging": [len(mode.diverging) for mode in modes],
        "of which excused": [len(mode.excused) for mode in modes],
        "crashed or hung": [len(mode.crashed) for mode in modes],
        "unsupported": [mode.unsupported for mode in modes],
        "of which in part": [mode.partly for mode in modes],
        "refused by both": [mode.refused for mode in modes],
        "not run": [mode.not_run for mode in modes],
    }
    shown = {name: each for name, each in columns.items() if any(each) or name == "diverging"}
    smallest = [_pairs(sweep, key, mode.failing) for key, mode in sweep.modes.items()]
    found = {"mode": list(map(plain, sweep.modes))}
    found |= {name: [f"{count:,}" for count in counts] for name, counts in shown.items()}
    if "sampled from" in found:
        found["sampled from"] = [f"{m.sampled_from:,}" if m.sampled_from else "" for m in modes]
    found |= {"smallest": smallest} if any(smallest) else {}
    return list(found), list(zip(*found.values(), strict=True))


def _grid(sweep: Sweep) -> str:
    headers, rows = by_mode(sweep)
    align = ["left" if name in ("mode", "smallest") else "right" for name in headers]
    return tabulate(rows, headers, disable_numparse=True, colalign=align if rows else None)


def _legends(sweep: Sweep) -> str:
    """How to read the pairs that are shown."""
    keys = (key for key, mode in sweep.modes.items() if mode.diverging)
    legends = dict.fromkeys(pairing(key, sweep.convention).legend for key in keys)
    return "\n".join(textwrap.fill(legend, _WIDTH) for legend in legends if legend)


def _unsupported(sweep: Sweep) -> str:
    counts = Counter[str]()
    for mode in sweep.modes.values():
        if mode.reason:
            counts[mode.reason] += 1
    rows = [(f"in {counted(n, 'mode')}", why) for why, n in counts.most_common(_MOST_REASONS)]
    return f"Unsupported, so not checked:\n{table(rows)}" if rows else ""


def _known(sweep: Sweep) -> dict[str, str]:
    """The modes that diverge just as the baseline says, each with its reason."""
    if sweep.gated is None:
        return {}
    listed = wording.listed(sweep.gated)
    changed = {each.finding.cause for each in listed if not (each.known or each.is_advice)}
    reasons = {each.finding.cause: each.reason or each.finding.summary for each in listed}
    return {key: reason for key, reason in reasons.items() if key not in changed}


def _gate(sweep: Sweep) -> Iterator[str]:
    if (held := sweep.gated) is None or held.gate is None:
        return
    whose = f"{plain(sweep.target)} in {plain(held.gate.baseline)}"
    if known := _known(sweep):
        yield f"Known of {whose}:\n{table(known.items())}"
    lines = list(wording.gate_notes(held))
    if changes := held.gate.changes:
        listed = terminal.changes(held, changes)
        lines = [f"Changed for {whose}:", listed, *lines, terminal.accepting(held)]
    yield "\n".join(lines)


def _verdict(sweep: Sweep) -> str:
    name, modes = plain(sweep.target), sweep.modes.values()
    checked = counted(sum(mode.checked for mode in modes), "pair")
    failing = f"{sum(len(mode.failing) + mode.not_run for mode in modes):,} of {checked}"
    if sweep.unfinished:
        return f"{name} is unfinished: the sweep was stopped, so only a part of its pairs ran."
    if sweep.computed_nothing:
        return f"{name} computed no pair at all, which fails the sweep."
    if sweep.gated and sweep.status:
        return f"{name} {wording.verdict(sweep.gated)}"
    if sweep.status:
        return f"{name} diverges: {failing}."
    idle = sum(mode.computed_nothing for mode in modes)
    but = f" It computed nothing in {idle} of the {len(modes)} modes." if idle else ""
    if sweep.conforms:
        return f"{name} conforms on {'a sample of ' if sweep.is_sample else ''}{checked}.{but}"
    return f"{name} matches its baseline: {failing} diverge as known.{but}"


def outcome(sweep: Sweep) -> str:
    declined = sum(mode.unsupported - mode.partly for mode in sweep.modes.values())
    left_out = f" Not checked: {counted(declined, 'unsupported pair')}." if declined else ""
    return _verdict(sweep) + left_out


def result(sweep: Sweep) -> str:
    """In a word or two, and in capitals where it fails the sweep."""
    if sweep.gated and sweep.status:
        return wording.result(sweep.gated)
    if sweep.conforms:
        return "conforms"
    return "DIVERGES" if sweep.status else "as known"


def replays(sweep: Sweep) -> list[tuple[str, str]]:
    check, known = ["opconform", "check", *sweep.arguments, *sweep.judging], _known(sweep)
    return [
        (key, shlex.join([*check, "--case", mode.example]))
        for key, mode in sweep.modes.items()
        if mode.example and key not in known
    ]


def _asides(sweep: Sweep) -> list[str]:
    excused = [
        (key, _pairs(sweep, key, mode.excused), ", ".join(mode.rules))
        for key, mode in sweep.modes.items()
        if mode.excused
    ]
    return [
        _legends(sweep),
        _unsupported(sweep),
        f"Excused, though not this PyTorch's own result:\n{table(excused)}" if excused else "",
    ]


def remarks(sweep: Sweep) -> list[str]:
    """All but the table, the replays and the outcome."""
    return list(filter(None, [*_asides(sweep), *_gate(sweep), *map(plain, sweep.notes)]))


def render(sweep: Sweep) -> str:
    blocks = [
        f"{heading(sweep)}\n{plain(sweep.target)}: {plain(sweep.about)}",
        _grid(sweep),
        *_asides(sweep),
        f"To see why:\n{table(rows)}" if (rows := replays(sweep)) else "",
        *_gate(sweep),
        "\n".join(map(plain, sweep.notes)),
        outcome(sweep),
    ]
    return "\n\n".join(filter(None, blocks))


def results(sweep: Sweep) -> Iterator[Result]:
    """One for each mode, and one for whatever else fails the sweep."""
    known, text = _known(sweep), render(sweep)
    for key, mode in sweep.modes.items():
        name, failing = f"sweep-{plain(key)}", len(mode.failing) + mode.not_run
        if key in known:
            yield Result(name, "known", plain(known[key]))
        elif failing:
            message = f"{failing:,} of {counted(mode.checked, 'pair')} diverge or were not run"
            yield Result(name, "failed", message, text)
        elif mode.computed_nothing:
            yield Result(name, "unsupported", "unsupported")
        else:
            yield Result(name, "passed")
    if sweep.unfinished:
        yield Result("every-pair", "failed", "the sweep was stopped, and is unfinished")
    elif sweep.computed_nothing:
        yield Result("any-pair", "failed", "the target computed no pair at all")
    elif sweep.gated and sweep.status:
        yield Result("baseline", "failed", outcome(sweep), text)
