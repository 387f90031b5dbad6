"""Holding a search to a baseline. Its cases have no pins, so only a fault with no entry counts."""

from collections.abc import Iterator
from dataclasses import replace

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.diagnosis.finding import Part
from opconform.conformance.results.known import Change, Entry, Gate, Kind
from opconform.conformance.results.pins import total
from opconform.conformance.results.record import SEARCHED, CellCounts, Share, TargetRun, is_vague
from opconform.errors import UsageError
from opconform.spec.operators import OPERATORS


def without_search(target: TargetRun) -> TargetRun:
    """The cells and the findings that a baseline pins. Those of a search come after them."""
    cells = [cell for cell in target.cells if not cell.searched]
    count = len({share.finding for cell in cells for share in cell.shares})
    return replace(target, cells=cells, findings=target.findings[:count])


def _mode_of(lot: str) -> str:
    if " " in lot:
        return " ".join(lot.rpartition(": ")[2].split()[1:-1])
    try:
        return parse_case(lot).call.mode
    except UsageError:
        return ""


def _describes(entry: Entry, part: Part) -> bool:
    why = part.explanation
    if entry.op not in OPERATORS or OPERATORS[entry.op].family != OPERATORS[part.op].family:
        return False
    in_mode = part.mode in map(_mode_of, entry.cells)
    if (entry.verdict, entry.cause, entry.mechanism) == (part.verdict, why.cause, why.mechanism):
        return in_mode or not is_vague(why)
    return in_mode and entry.cause in why.follows


def _entry(share: Share, entries: list[Entry]) -> int | None:
    """The entry of a fault that this run's matrix did not show, such as one outside its sample."""
    for place, entry in enumerate(entries):
        is_of_search = any(name.startswith(SEARCHED) for name in entry.cells)
        if _describes(entry, share.part) and (is_of_search or not share.apart):
            return place
    return None


def _shares(target: TargetRun) -> Iterator[tuple[CellCounts, Share]]:
    return ((cell, share) for cell in target.cells if cell.searched for share in cell.shares)


def search_entries(target: TargetRun) -> Iterator[Entry]:
    """What only its search found, for a comparison with another run. No baseline has these."""
    for cell, share in _shares(target):
        if not share.repeats:
            why = share.part.explanation
            yield Entry(
                op=cell.op,
                verdict=share.part.verdict,
                cause=why.cause,
                mechanism=why.mechanism,
                cells={cell.name: total([])},
            )


def with_search(gate: Gate, target: TargetRun) -> Gate:
    """`gate` is that of the target without its search. This adds a change for each share."""
    added = len(target.findings) - len(gate.entries)
    entries, changes = [*gate.entries, *[None] * added], list(gate.changes)
    new = {change.finding for change in changes if change.kind is Kind.NEW}
    in_matrix = [0] * len(gate.entries)
    for share in (share for cell in without_search(target).cells for share in cell.shares):
        in_matrix[share.finding] += share.part.cases
    for cell, share in _shares(target):
        place = share.finding
        if share.repeats:
            is_pinned = place not in new and gate.advice[place] < in_matrix[place]
            is_known = is_pinned or entries[place] is not None
        elif is_known := (entry := _entry(share, gate.known.entries)) is not None:
            entries[place] = entry
        if not is_known:
            change = Change(kind=Kind.NEW, finding=place, now=share.part.cases, cells=[cell.name])
            changes.append(change)
    return replace(gate, entries=entries, changes=changes, advice=[*gate.advice, *[0] * added])
