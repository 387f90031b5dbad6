"""Holding a run to a baseline. The pins alone decide; the diagnosis only names what changed."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from opconform.conformance.baseline import editions
from opconform.conformance.baseline.entries import as_entries, pair, varying
from opconform.conformance.baseline.searches import with_search, without_search
from opconform.conformance.results.known import Change, Gate, Kind, Known
from opconform.conformance.results.pins import Lot, Pin, total
from opconform.conformance.results.record import CellCounts, Chosen, TargetRun
from opconform.errors import UsageError


def operator_of(lot: str) -> str:
    return lot.rpartition(": ")[2].replace(":", " ").partition(" ")[0]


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
        self._varying = {
            place: varying(entry, self._found, known.entries)
            for place, entry in enumerate(known.entries)
            if entry.varies
        }

    def _pins(self, name: str) -> tuple[dict[int, Pin], dict[int, Pin]]:
        """Those of one lot that are to be compared, by entry and by finding."""
        entries, found = self._known.entries, self._found
        before = {p: entry.cells[name] for p, entry in enumerate(entries) if name in entry.cells}
        now = {p: each.cells[name] for p, each in enumerate(found) if name in each.cells}
        if now and any(entries[place].verdict == "not_run" for place in before):
            # The clock decides where a cell is given up, so there only a new fault is a change.
            return {}, {p: pin for p, pin in now.items() if self.places[p] is None}
        varies = [place for place in before if entries[place].varies]
        loose = {(entries[place].verdict, entries[place].cause) for place in varies}
        accepted = set[int]().union(*(self._varying[place] for place in varies))
        return (
            {
                p: pin
                for p, pin in before.items()
                if (entries[p].verdict, entries[p].cause) not in loose
            },
            {p: pin for p, pin in now.items() if p not in accepted},
        )

    def _failures(self, name: str, lot: Lot) -> Iterator[Change]:
        before, now = self._pins(name)
        # A baseline may have the failures that a newer edition withdrew, and need not.
        accepted = [total(now.values()), total(filter(None, [*now.values(), lot.withdrawn]))]
        if any(lot.alike(total(before.values()), pin) for pin in accepted):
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


def _joined(changes: list[Change]) -> list[Change]:
    groups = defaultdict(list)
    for change in changes:
        groups[change.kind, change.finding, change.entry].append(change)
    joined = [
        replace(
            max(group, key=lambda change: max(change.factor, 1 / change.factor)),
            before=sum(change.before for change in group),
            now=sum(change.now for change in group),
            cells=list(dict.fromkeys(name for change in group for name in change.cells)),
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


def _check_sample(target: TargetRun, known: Known, baseline: str) -> None:
    if any(known.sampled.get(name) != ids for name, ids in target.sampled.items()):
        raise UsageError(
            f"this run has only a part of some cells of {target.name}, and {baseline} does not pin "
            "that sample: give --baseline to opconform check, which then runs what it pins"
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


def check_edition(target: TargetRun, known: Known, baseline: str) -> None:
    if known.edition > target.edition:
        raise UsageError(
            f"{baseline} holds {target.name} to edition {known.edition} of the suite, and this run "
            f"is of edition {target.edition}: run it again with a newer opconform"
        )


def check_strictness(name: str, strict: bool, known: Known, baseline: str) -> None:
    """Without a `baseline`, what is known comes from an earlier run."""
    if known.strict != strict:
        then, now = ("with", "without") if known.strict else ("without", "with")
        raise UsageError(
            f"{baseline or 'the old run'} has {name} as judged {then} --strict, and this run is "
            f"{now} it, so the two cannot be compared"
        )


def compare(target: TargetRun, known: Known, baseline: str = "", accept: str = "") -> Gate:
    if any(c.failing != sum(s.part.cases for s in c.shares) for c in target.cells if c.searched):
        raise UsageError(f"the counts of {target.name} do not add up, so this run is damaged")
    gate = with_search(_compare_pins(without_search(target), known, baseline, accept), target)
    return replace(gate, changes=_joined(gate.changes))


def _compare_pins(target: TargetRun, known: Known, baseline: str, accept: str) -> Gate:
    # A failure that is in no pin would pass the gate.
    if any(cell.pinned != cell.failing for cell in target.cells):
        raise UsageError(f"the counts of {target.name} do not add up, so this run is damaged")
    check_edition(target, known, baseline)
    check_strictness(target.name, target.strict, known, baseline)
    held = editions.as_of(target, known.edition_of)
    comparison = _Comparison(held, known)
    lots = {name: lot for cell in held.cells for name, lot in cell.lots.items()}
    return Gate(
        baseline=baseline,
        accept=accept,
        known=known,
        entries=comparison.places,
        changes=list(comparison.changes()),
        unrecorded=len(lots.keys() - known.ran.keys()),
        outdated=sum(known.ran.get(name, lot.ran) != lot.ran for name, lot in lots.items()),
        advice=editions.advice(target, held),
        unseen=sum(lot.unseen for lot in lots.values()),
    )


def held_anew(target: TargetRun) -> TargetRun:
    """For a target that was joined from pieces, each of which was held to the same baseline."""
    if (gate := target.gate) is None:
        return target
    return replace(target, gate=compare(target, gate.known, gate.baseline, gate.accept))


def gated(target: TargetRun, chosen: Chosen, known: Known, baseline: str) -> TargetRun:
    """The target with its gate. Raises UsageError if it has a cell that was not run whole."""
    check_whole(target)
    _check_sample(target, known, baseline)
    accept = _accept(target, chosen, baseline)
    return replace(target, gate=compare(target, known, baseline, accept))
