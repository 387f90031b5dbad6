"""A run as the edition that recorded a baseline would have seen it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from opconform.conformance.results.record import CellCounts, Earlier, TargetRun


def _cell(cell: CellCounts, edition_of: Callable[[str], int]) -> CellCounts:
    newest = Earlier(edition=0, lots=cell.lots, pins=[share.pins for share in cell.shares])
    views = {
        name: next((each for each in cell.earlier if each.edition >= edition_of(name)), newest)
        for name in cell.lots
    }
    shares = [
        replace(share, pins={n: v.pins[place][n] for n, v in views.items() if n in v.pins[place]})
        for place, share in enumerate(cell.shares)
    ]
    lots = {name: view.lots[name] for name, view in views.items() if name in view.lots}
    return replace(cell, lots=lots, shares=shares, earlier=[])


def as_of(target: TargetRun, edition_of: Callable[[str], int]) -> TargetRun:
    """Each lot and its pins as its edition has them. The counts and findings stay the newest's."""
    cells = [_cell(cell, edition_of) if cell.earlier else cell for cell in target.cells]
    return replace(target, cells=cells)


def _pinned(target: TargetRun) -> Counter[int]:
    counts = Counter[int]()
    for share in (share for cell in target.cells for share in cell.shares):
        counts[share.finding] += sum(pin.cases for pin in share.pins.values())
    return counts


def advice(target: TargetRun, held: TargetRun) -> list[int]:
    """For each finding, the number of its cases that `as_of` left out."""
    left_out = _pinned(target) - _pinned(held)
    return [left_out[place] for place in range(len(target.findings))]
