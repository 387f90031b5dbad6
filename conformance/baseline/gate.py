"""Holding a run to a baseline. The pins alone decide; the diagnosis only names what changed."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from opconform.conformance.baseline.known import Change, Entry, Gate, Kind, Known
from opconform.conformance.pins import Lot, Pin, total
from opconform.conformance.record import CellCounts, Chosen, TargetRun
from opconform.implementations.errors import UsageError


def operator_of(lot: str) -> str:
    return lot.rpartition(": ")[2].replace(":", " ").partition(" ")[0]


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
            op=finding.op.removesuffix("_backward"),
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
    return "fill" if entry.op.startswith(("full", "fill")) else entry.op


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
    places: list[int | None] = []
    for row in likeness:
        fitting = [
            place
            for place, like in enumerate(row)
            if any(like[:2]) or (like[2] and place not in claimed)
        ]
        places.append(max(fitting, key=row.__getitem__, default=None))
    return places


def _how(lot: Lot, before: Pin, now: Pin) -> Kind:
    if now.cases != before.cases and not lot.same_cases(before, now):
        return Kind.SPREAD if now.cases > before.cases else Kind.SHRUNK
    if before.how != now.how or not lot.same_cases(before, now):
        return Kind.ALTERED
    return Kind.WORSE if now.error > before.error else Kind.MILDER


def _count(mark: str, cell: CellCounts, lot: Lot) -> int:
    """Where all were unsupported their number was not kept, so it is at most the lot's size."""
    if mark == "all" and lot.unsupported == "all" and len(cell.lots) == 1:
        return cell.counts.get("unsupported", 0)
    return int((lot.ran if mark == "all" else mark or "0").split()[0])


class _Comparison:
    def __init__(self, target: TargetRun, known: Known) -> None:
        self._target, self._known = target, known
        self._found = as_entries(target)
        self.places = pair(self._found, known.entries)

    def _pins(self, name: str) -> tuple[dict[int, Pin], dict[int, Pin]]:
        """Those of one lot that are to be compared, by entry and by finding."""
        entries, found = self._known.entries, self._found
        before = {p: entry.cells[name] for p, entry in enumerate(entries) if name in entry.cells}
        now = {p: each.cells[name] for p, each in enumerate(found) if name in each.cells}
        if now and any(entries[place].verdict == "not_run" for place in before):
            # The clock decides where a cell is given up, so there only a new fault is a change.
            return {}, {p: pin for p, pin in now.items() if self.places[p] is None}
        loose = {(entries[p].verdict, entries[p].cause) for p in before if entries[p].varies}
        return (
            {
                p: pin
                for p, pin in before.items()
                if (entries[p].verdict, entries[p].cause) not in loose
            },
            {p: pin for p, pin in now.items() if (found[p].verdict, found[p].cause) not in loose},
        )

    def _failures(self, name: str, lot: Lot) -> Iterator[Change]:
        before, now = self._pins(name)
        if lot.alike(total(before.values()), total(now.values())):
            return
        # Should every entry look unchanged on its own, the lot as a whole has still changed.
        yield from list(self._attributed(name, lot, before, now)) or [
            Change(
                kind=Kind.ALTERED,
                finding=min(now, default=None),
                entry=min(before, default=None),
                before=total(before.values()).cases,
                now=total(now.values()).cases,
                cells=[name],
            )
        ]

    def _attributed(
        self, name: str, lot: Lot, before: Mapping[int, Pin], now: Mapping[int, Pin]
    ) -> Iterator[Change]:
        for place, pin in now.items():
            given_up = self._found[place].verdict == "not_run"
            if self.places[place] is None or (given_up and self.places[place] not in before):
                kind = Kind.NOT_RUN if given_up else Kind.NEW
                yield Change(kind=kind, finding=place, now=pin.cases, cells=[name])
        for entry in range(len(self._known.entries)):
            mine = [place for place, paired in enumerate(self.places) if paired == entry]
            old = before.get(entry, total([]))
            new = total(now[place] for place in mine if place in now)
            given_up = self._known.entries[entry].verdict == "not_run"
            if lot.alike(old, new) or (given_up and entry not in before):
                continue
            kind = _how(lot, old, new) if mine else Kind.GONE
            bits = (new.error - old.error) / max(new.cases, 1)
            yield Change(
                kind=kind if name in self._known.ran else Kind.UNRECORDED,
                finding=min(mine, default=None),
                entry=entry,
                before=old.cases,
                now=new.cases,
                factor=2 ** max(min(bits, 100), -100) if kind in (Kind.WORSE, Kind.MILDER) else 1.0,
                cells=[name],
            )

    def _support(self, name: str, lot: Lot, cell: CellCounts) -> Iterator[Change]:
        recorded = self._known.unsupported.get(name, "")
        if recorded != lot.unsupported:
            before, now = (_count(mark, cell, lot) for mark in (recorded, lot.unsupported))
            fewer = recorded == "all" or (now < before and lot.unsupported != "all")
            kind = Kind.SUPPORTED if fewer else Kind.UNSUPPORTED
            kind = kind if name in self._known.ran else Kind.UNRECORDED
            yield Change(kind=kind, before=before, now=now, cells=[name])

    def changes(self) -> Iterator[Change]:
        for cell in self._target.cells:
            for name, lot in cell.lots.items():
                found = [*self._failures(name, lot), *self._support(name, lot, cell)]
                if any(change.kind is Kind.UNSUPPORTED for change in found):
                    # A fault whose cases are now declined has not been mended.
                    found = [each for each in found if each.kind not in (Kind.GONE, Kind.SHRUNK)]
                outdated = self._known.ran.get(name, lot.ran) != lot.ran
                yield from (replace(c, kind=Kind.OUTDATED) if outdated else c for c in found)
        for name, mark in self._known.ran.items():
            ran = self._known.unsupported.get(name) != "all"
            if ran and operator_of(name) in self._target.lacking:
                yield Change(kind=Kind.DROPPED, before=int(mark.split()[0]), cells=[name])


def _joined(changes: Iterator[Change]) -> list[Change]:
    groups = defaultdict(list)
    for change in changes:
        groups[change.kind, change.finding, change.entry].append(change)
    joined = [
        replace(
            max(group, key=lambda change: max(change.factor, 1 / change.factor)),
            before=sum(change.before for change in group),
            now=sum(change.now for change in group),
            cells=[name for change in group for name in change.cells],
        )
        for group in groups.values()
    ]
    return sorted(joined, key=lambda change: (list(Kind).index(change.kind), -change.now))


def check_whole(target: TargetRun) -> None:
    if any(cell.partial for cell in target.cells):
        raise UsageError(
            f"this run has only a part of some cells of {target.name}, and a baseline pins whole "
            "ones: give --baseline to opconform check, which then runs them whole"
        )


def _accept(target: TargetRun, chosen: Chosen, baseline: str) -> str:
    options = {
        "--tier": chosen.tier != "quick" and chosen.tier,
        "--seed": chosen.seed,
        "--convention": chosen.convention,
        "-k": chosen.keywords,
        "--sample": chosen.sample,
    }
    words = [str(word) for option in options.items() if option[1] for word in option]
    words += [word for id in chosen.cases for word in ("--case", id)]
    return shlex.join([*target.command, *words, "--baseline", baseline, "--update-baseline"])


def compare(target: TargetRun, known: Known, baseline: str = "", accept: str = "") -> Gate:
    # A failure that is in no pin would pass the gate.
    if any(cell.pinned != cell.failing for cell in target.cells):
        raise UsageError(f"the counts of {target.name} do not add up, so this run is damaged")
    comparison = _Comparison(target, known)
    lots = {name: lot for cell in target.cells for name, lot in cell.lots.items()}
    return Gate(
        baseline=baseline,
        accept=accept,
        known=known,
        entries=comparison.places,
        changes=_joined(comparison.changes()),
        unrecorded=len(lots.keys() - known.ran.keys()),
        outdated=sum(known.ran.get(name, lot.ran) != lot.ran for name, lot in lots.items()),
    )


def gated(target: TargetRun, chosen: Chosen, known: Known, baseline: str) -> TargetRun:
    """The target with its gate. Raises UsageError if it has a cell that was not run whole."""
    check_whole(target)
    accept = _accept(target, chosen, baseline)
    return replace(target, gate=compare(target, known, baseline, accept))
