"""Reading saved runs, sweeps and audits back."""

import json
from collections.abc import Collection
from pathlib import Path

import msgspec

from opconform import files
from opconform.conformance.audit import record as audit
from opconform.conformance.audit.record import MODEL, Audit, Route
from opconform.conformance.results import record, tally
from opconform.conformance.results.record import VERDICTS, Run, TargetRun
from opconform.conformance.sweep import run as sweep
from opconform.conformance.sweep.run import Sweep
from opconform.errors import UsageError
from opconform.spec.operators import OPERATORS

MAX_MEGABYTES = 256
_CONTENTS = {"targets", "modes", "routes"}
_KINDS: dict[str, tuple[type, int]] = {
    "sweep": (Sweep, sweep.FORMAT),
    "audit": (Audit, audit.FORMAT),
}


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number of JSON")


def _is_sound(target: TargetRun, operators: Collection[str] = OPERATORS) -> bool:
    """Whether its counts add up, and each place in it points at something."""
    shares, gate = [share for cell in target.cells for share in cell.shares], target.gate
    findings = [share.finding for share in shares]
    entries: list[int | None] = []
    if gate:
        findings += [change.finding for change in gate.changes if change.finding is not None]
        entries = [*gate.entries, *(change.entry for change in gate.changes)]
    return (
        target.counts == {v: sum(cell.counts.get(v, 0) for cell in target.cells) for v in VERDICTS}
        and all(each.op in operators for each in target.cells)
        and all(each.op in operators for each in target.findings)
        and all(share.part.op in operators for share in shares)
        and all(len(e.pins) == len(cell.shares) for cell in target.cells for e in cell.earlier)
        and tally.is_whole(target)
        and all(0 <= place < len(target.findings) for place in findings)
        and (not gate or len(gate.entries) == len(target.findings))
        and (not gate or len(gate.advice) in (0, len(target.findings)))
        and all(p is None or (gate and 0 <= p < len(gate.known.entries)) for p in entries)
    )


def _is_sound_route(route: Route) -> bool:
    places = [None, *range(len(route.held.findings))]
    return (
        _is_sound(route.held, {*OPERATORS, MODEL})
        and all(call.finding in places for call in route.calls)
        and bool(route.outputs)
    )


def load(path: Path) -> Run | Sweep | Audit:
    """Raises UsageError, with the cause, for a file that is none of these."""
    try:
        data = json.loads(files.read_text(path, MAX_MEGABYTES), parse_constant=_refuse)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: not JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a saved run: {error}") from None
    if not (isinstance(data, dict) and "format" in data and data.keys() & _CONTENTS):
        raise UsageError(f"{path} is not a saved run or sweep or audit, as --json writes them")
    kind, known = _KINDS.get(str(data.get("kind")), (Run, record.FORMAT))
    if data["format"] != known:
        raise UsageError(f"{path} has format {data['format']!r}; this opconform reads {known}")
    try:
        loaded: Run | Sweep | Audit = msgspec.convert(data, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"{path} is damaged: {error}") from None
    if isinstance(loaded, Run):
        is_sound = bool(loaded.targets) and all(map(_is_sound, loaded.targets))
    elif isinstance(loaded, Audit):
        is_sound = bool(loaded.routes) and all(map(_is_sound_route, loaded.routes))
    else:
        is_sound = loaded.held is None or _is_sound(loaded.held)
    if not is_sound:
        raise UsageError(f"{path} is damaged: its targets, counts and findings do not fit together")
    return loaded
