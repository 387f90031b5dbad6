"""A saved audit in words, which every format shares, and as text for a terminal."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from opconform.conformance.audit.record import (
    DIFFERS,
    FAILS,
    NOT_CONVERTED,
    SAME,
    Audit,
    Call,
    Mend,
    Nearby,
    Output,
    Route,
)
from opconform.reports import terminal
from opconform.reports.wording import plain

_MOST_LENGTHS = 8
_FIX_FILE = "fixed.py"
_OUTCOMES = {SAME: "agrees", DIFFERS: "DIFFERS", FAILS: "FAILS"}
# What one call does, and what several do.
_TROUBLES = {
    "fail": ("is wrong", "are wrong"),
    NOT_CONVERTED: ("does not convert", "do not convert"),
    "crash": ("crashes", "crash"),
    "timeout": ("hangs", "hang"),
    "not_run": ("was not run", "were not run"),
    "unsupported": ("is unsupported, so not checked", "are unsupported, so not checked"),
}


def heading(audit: Audit) -> str:
    environment = audit.environment
    against = f"PyTorch {environment.torch} ({environment.cpu_capability})"
    return plain(f"opconform {environment.opconform} against {against}: audit of {audit.model}")


def _of_model(route: Route) -> str:
    if route.model == SAME:
        return (
            f"the model's output agrees on {'these inputs' if route.outputs[1:] else 'this input'}"
        )
    shapes = [each.inputs for each in route.outputs if each.outcome == route.model]
    at = f" at {' and '.join(shapes)}" if len(shapes) < len(route.outputs) else ""
    if route.model == DIFFERS:
        return f"the model's output differs{at}"
    first = next((each.detail for each in route.outputs if each.outcome == FAILS), "")
    return f"the whole model {first.partition(':')[0]}{at}"


def _of_calls(route: Route) -> str:
    total, verdicts = len(route.calls), [call.verdict for call in route.calls]
    if not total:
        return "it makes no call of an operator that opconform knows"
    parts: list[str] = []
    for verdict, (one, several) in _TROUBLES.items():
        if count := verdicts.count(verdict):
            whose = f"{count} of its {total} calls" if total > 1 else "its only call"
            parts.append(f"{count if parts else whose} {several if count > 1 else one}")
    every = "its only call is right" if total == 1 else f"all {total} of its calls are right"
    return "; ".join(parts) or every


def verdict(route: Route) -> str:
    """What follows the route's name."""
    are_right = all(call.verdict == "pass" for call in route.calls)
    link = "and" if are_right == (route.model == SAME) or not route.calls else "but"
    text = f"{_of_model(route)}, {link} {_of_calls(route)}"
    if route.model == DIFFERS and are_right and not route.converts:
        text += ": the model's own data shows another fault, or magnifies their rounding"
    elif route.model == DIFFERS and are_right and route.is_whole:
        text += ": the cause lies outside these operators"
    return plain(text)


def result(route: Route) -> str:
    """In a word or two, and in capitals where it fails the run."""
    if route.held.gate is None or route.held.is_idle:
        return "DIVERGES" if route.status else "conforms"
    return "CHANGED" if route.status else "conforms" if route.held.conforms else "as known"


def output(audit: Audit, each: Output) -> str:
    parts = list(filter(None, [each.proviso if each.outcome == SAME else each.detail]))
    if each.error is not None:
        parts.insert(0, f"relative error {each.error:.2g}, tolerance {audit.tolerance:g}")
    elif each.outcome == DIFFERS:
        parts.append(f"no tolerance covers that (it is {audit.tolerance:g})")
    return plain(f"{_OUTCOMES.get(each.outcome, each.outcome)}: {'; '.join(parts)}")


def outputs(audit: Audit, route: Route) -> list[tuple[str, str]]:
    rows = [(f"model at {each.inputs}", output(audit, each)) for each in route.outputs]
    return rows + [(f"mended, at {each.inputs}", output(audit, each)) for each in route.mended]


def _lengths(found: Nearby, other: str = "") -> str:
    axes = " and ".join(map(str, found.axes))
    some = ", ".join(map(str, found.wrong[:_MOST_LENGTHS]))
    if len(found.wrong) > _MOST_LENGTHS:
        some += ", ..."
    count = (
        f"{len(found.wrong)} of the {found.tried}" if found.wrong else f"none of the {found.tried}"
    )
    return (
        f"{count} {other}{found.side} lengths from {found.first} to {found.last} "
        f"({'axes' if found.axes[1:] else 'axis'} {axes}, {found.other})"
        + (f": {some}" if 0 < len(found.wrong) < found.tried else "")
    )


def _time(seconds: float) -> str:
    return f"{seconds * 1000:,.2f} ms"


def _mend(audit: Audit, mend: Mend) -> Iterator[tuple[str, str]]:
    if not mend.rewrite:
        yield "fix", mend.lack
        return
    now = "identical" if mend.is_identical else "right to within rounding"
    yield "fix", f"{mend.words}, run through this route: now {now}"
    if mend.seconds is not None:
        before = mend.seconds_before and f", against {_time(mend.seconds_before)} without it"
        yield "cost", f"{_time(mend.seconds)} a call{before or ''}"
    if audit.fix:
        yield "written to", audit.fix
    else:
        yield "write it", shlex.join([*audit.command, "--fix", _FIX_FILE])


@dataclass(frozen=True)
class Told:
    """A call with all that there is to say of it. It `is_known` if a baseline has it as it is."""

    call: Call
    label: str
    title: str
    lines: list[str]
    rows: list[tuple[str, str]]
    is_known: bool


def module(audit: Audit, call: Call) -> str:
    return plain(call.module or audit.root)


def _lines(call: Call) -> Iterator[str]:
    if call.blame:
        yield f"the {call.blame} is at fault: {call.blamed_for}"
    elif call.blamed_for:
        yield f"neither side is blamed: {call.blamed_for}"
    yield call.detail + (f" (rule {call.why.rule})" if call.why and call.why.rule else "")
    yield from call.stderr


def _rows(audit: Audit, call: Call) -> Iterator[tuple[str, str]]:
    if call.why and call.verdict == "fail":
        yield "cause", f"{call.why.cause}: {call.why.summary}"
    if call.inputs:
        yield "made at", f"--shape {call.inputs}"
    if call.inside:
        yield "inside", call.inside
    if call.parameters:
        yield "constant", f"{' and '.join(call.parameters)}: replayed as a parameter"
    for found in call.nearby:
        if call.fails and found.wrong == [found.own]:
            yield "also at", _lengths(replace(found, wrong=[], tried=found.tried - 1), "other ")
        elif call.fails or found.wrong:
            yield "also at" if call.fails else "wrong at", _lengths(found)
    if call.mend:
        yield from _mend(audit, call.mend)
    elif call.why:
        yield "fix", call.why.fix
    yield "replay", call.replay


def _reason(route: Route, call: Call) -> str:
    gate = route.held.gate
    entry = gate.entries[call.finding] if gate and call.finding is not None else None
    return gate.known.entries[entry].reason if gate and entry is not None else ""


def is_known(route: Route, lot: str) -> bool:
    gate = route.held.gate
    return gate is not None and not any(lot in change.cells for change in gate.changes)


def told(audit: Audit, route: Route, call: Call) -> Told:
    known = call.fails and is_known(route, call.lot)
    label = "KNOWN" if known else call.verdict.upper() if call.fails else call.verdict
    rows = [("reason", _reason(route, call) if known else ""), *_rows(audit, call)]
    return Told(
        call,
        plain(label),
        plain(f"{module(audit, call)}  {call.line}  {call.words}"),
        [plain(line) for line in _lines(call) if line],
        [(label, plain(text)) for label, text in rows if text],
        known,
    )


def notable(audit: Audit, route: Route) -> list[Told]:
    """The calls that fail, and then those that were not checked or are wrong at other lengths."""
    every = [told(audit, route, call) for call in route.calls]
    some = [e for e in every if e.call.verdict != "pass" or any(n.wrong for n in e.call.nearby)]
    return sorted(some, key=lambda each: (not each.call.fails, each.is_known))


def explained(each: Told) -> str:
    lines = [f"  {line}" for line in each.lines]
    if each.call.verdict == "pass":
        lines.insert(0, "  it is right at this size, but not at all sizes")
    return "\n".join([*lines, *([terminal.table(each.rows)] if each.rows else [])])


def settings(audit: Audit) -> str:
    """For a target that is no converter, whose own checks can then have the model's calls."""
    if not audit.cases or all(route.converts for route in audit.routes):
        return ""
    listed = "".join(f"    {json.dumps(case)},\n" for case in audit.cases)
    return f"[tool.opconform]\ncases = [\n{listed}]"


SETTINGS = "To have check run these calls too, put them in pyproject.toml:"


def _route(audit: Audit, route: Route) -> Iterator[str]:
    notes = (f"  {plain(note)}" for note in route.notes)
    opening = f"{plain(route.name)}   {verdict(route)}"
    yield "\n".join([opening, terminal.table(outputs(audit, route)), *notes])
    for each in notable(audit, route):
        if not each.is_known:
            yield f"{each.label}  {each.title}\n{explained(each)}"
    yield from terminal.gate(route.held)


def render(audit: Audit) -> str:
    blocks = [
        "\n".join([heading(audit), *map(plain, audit.notes)]),
        *(block for route in audit.routes for block in _route(audit, route)),
        settings(audit) and f"{SETTINGS}\n\n{settings(audit)}",
        terminal.table(((route.name, result(route)) for route in audit.routes), indent=0),
    ]
    return "\n\n".join(filter(None, blocks))
