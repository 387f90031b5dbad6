"""Recording a run in a baseline. Whatever did not run stays as it was."""

from dataclasses import replace

from opconform.conformance.baseline.editions import as_of
from opconform.conformance.baseline.entries import as_entries, pair
from opconform.conformance.baseline.gate import operator_of
from opconform.conformance.baseline.searches import without_search
from opconform.conformance.results.known import Entry, Known
from opconform.conformance.results.record import Environment, TargetRun
from opconform.conformance.selection.samples import sample_of
from opconform.errors import UsageError


def versions(target: TargetRun, environment: Environment) -> str:
    """Without the build and the device, which would make the file differ between machines."""
    ours = f"opconform {environment.opconform}, PyTorch {environment.torch.partition('+')[0]}"
    return f"{ours}, target {target.version}" if target.version else ours


def updated(
    known: Known, target: TargetRun, environment: Environment
) -> tuple[Known, list[int | None]]:
    """What is known now, and for each of its entries the place of the one that it continues."""
    target = without_search(target)
    lots = {name: lot for cell in target.cells for name, lot in cell.lots.items()}

    # A sample that was drawn again takes the place of the old one.
    redrawn = set(map(sample_of, target.sampled))
    sampled = {name: ids for name, ids in known.sampled.items() if sample_of(name) not in redrawn}
    gone = known.sampled.keys() - sampled.keys() - target.sampled.keys()

    def stays(name: str) -> bool:
        return name not in lots and name not in gone and operator_of(name) not in target.lacking

    if known.strict != target.strict and any(map(stays, known.ran)):
        raise UsageError(
            f"the baseline has {target.name} as judged {'with' if known.strict else 'without'} "
            "--strict, in cells that this run lacks: run them all, or record in another file"
        )

    def continued(entry: Entry, found: Entry | None) -> Entry:
        # That a fault which varies did not show in a cell this time says nothing.
        cells = {
            n: pin for n, pin in entry.cells.items() if stays(n) or (entry.varies and n in lots)
        }
        if found is None:
            return replace(entry, cells=cells)
        # A run of some of its cells would reword the entry after those alone.
        wording = entry if any(map(stays, entry.cells)) else found
        for name, pin in found.cells.items():
            old = entry.cells.get(name)
            # Keeping a pin that still holds keeps another machine's last bits out of the diff.
            holds = old and old.digest == pin.digest and lots[name].alike(old, pin)
            cells[name] = old if old and holds else pin
        return replace(wording, reason=entry.reason, varies=entry.varies, cells=cells)

    found = as_entries(target)
    # Entries are recognised by their pins, so by those of the edition that recorded them.
    places = pair(as_entries(as_of(target, known.edition_of)), known.entries)
    entries: list[tuple[Entry, int | None]] = [
        (continued(entry, found[places.index(place)] if place in places else None), place)
        for place, entry in enumerate(known.entries)
    ]
    for number, (each, place) in enumerate(zip(found, places, strict=True)):
        if place is None:
            entries.append((each, None))
        elif places.index(place) != number:
            entries.append((replace(each, reason=known.entries[place].reason), None))
    entries = [(entry, place) for entry, place in entries if entry.cells]
    editions = {name: known.edition_of(name) for name in known.ran if stays(name)}
    editions |= dict.fromkeys(lots, target.edition)
    newest = max(editions.values(), default=target.edition)
    now = Known(
        edition=newest,
        strict=target.strict,
        sampled=sampled | target.sampled,
        earlier={name: edition for name, edition in editions.items() if edition < newest},
        versions=versions(target, environment),
        entries=[entry for entry, _ in entries],
        unsupported={name: mark for name, mark in known.unsupported.items() if stays(name)}
        | {name: lot.unsupported for name, lot in lots.items() if lot.unsupported},
        ran={name: mark for name, mark in known.ran.items() if stays(name)}
        | {name: lot.ran for name, lot in lots.items()},
    )
    return now, [place for _, place in entries]
