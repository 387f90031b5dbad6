"""The findings of a run as entries, and which entry of a baseline each one continues."""

from collections import defaultdict

from opconform.conformance.diagnosis.finding import CAUSES
from opconform.conformance.results.known import Entry
from opconform.conformance.results.pins import Pin, total
from opconform.conformance.results.record import TargetRun
from opconform.spec.operators import OPERATORS


def _forward(op: str) -> str:
    """An audit also pins the whole model, which is no operator."""
    return (OPERATORS[op].gradient_of or op) if op in OPERATORS else op


def as_entries(target: TargetRun) -> list[Entry]:
    """The entry that would record each finding of the run."""
    pins: defaultdict[int, defaultdict[str, list[Pin]]] = defaultdict(lambda: defaultdict(list))
    mechanisms = {}
    for share in (share for cell in target.cells for share in cell.shares):
        if share.part.example.id == target.findings[share.finding].smallest:
            mechanisms[share.finding] = share.part.explanation.mechanism
        for name, pin in share.pins.items():
            pins[share.finding][name].append(pin)
    return [
        Entry(
            op=_forward(finding.op),
            verdict=finding.verdict,
            cause=finding.cause,
            mechanism=mechanisms.get(place, ""),
            summary=finding.summary,
            smallest=finding.smallest,
            cells={name: total(each) for name, each in pins[place].items()},
        )
        for place, finding in enumerate(target.findings)
    ]


def _family(entry: Entry) -> str:
    return OPERATORS[entry.op].family if entry.op in OPERATORS else entry.op


def _likeness(found: Entry, entry: Entry) -> tuple[int, bool, bool]:
    """The very same cases count most, since a diagnosis may be reworded."""
    common = found.cells.keys() & entry.cells.keys()
    same = sum(pin.cases for n in common if (pin := found.cells[n]).which == entry.cells[n].which)
    cause = all(
        key(found) == key(entry) for key in (_family, lambda e: e.verdict, lambda e: e.cause)
    )
    return same, cause and found.mechanism == entry.mechanism, cause and bool(common)


def pair(found: list[Entry], entries: list[Entry]) -> list[int | None]:
    """The place of the entry that each finding continues, or None for a new finding."""
    likeness = [[_likeness(each, entry) for entry in entries] for each in found]
    claimed = {place for row in likeness for place, like in enumerate(row) if any(like[:2])}
    accepting = {
        number: place
        for place, entry in enumerate(entries)
        if entry.varies
        for number in varying(entry, found, entries)
        if found[number].cause != entry.cause
    }
    places: list[int | None] = []
    for number, row in enumerate(likeness):
        fitting = [
            place
            for place, like in enumerate(row)
            if any(like[:2]) or (like[2] and place not in claimed)
        ]
        places.append(max(fitting, key=row.__getitem__, default=accepting.get(number)))
    return places


def _is_renamed(entry: Entry, found: Entry) -> bool:
    """Whether the finding is that of an entry, under a cause that has another name now."""
    common = found.cells.keys() & entry.cells.keys()
    same_pin = any(found.cells[name] == entry.cells[name] for name in common)
    return bool(common) and (same_pin or found.summary == entry.summary)


def varying(entry: Entry, found: list[Entry], entries: list[Entry]) -> set[int]:
    """The places of the findings that an entry with `varies` accepts in its lots."""
    alike = {place: each for place, each in enumerate(found) if each.verdict == entry.verdict}
    if named := {place for place, each in alike.items() if each.cause == entry.cause}:
        return named
    taken = {each.cause for each in entries}
    free = {place: each for place, each in alike.items() if each.cause not in taken}
    renamed = {place for place, each in free.items() if _is_renamed(entry, each)}
    if renamed or entry.cause in CAUSES:
        return renamed
    # Its cause is gone from opconform, so it goes to the one finding that shares most of its lots.
    shared = {place: len(each.cells.keys() & entry.cells.keys()) for place, each in free.items()}
    best = max(shared, key=shared.__getitem__, default=None)
    return set() if best is None or not shared[best] else {best}
