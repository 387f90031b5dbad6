"""Counting verdicts: cases into the record of a cell, and cells into that of a target."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace

from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis import merge
from opconform.conformance.diagnosis.finding import Part
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.judging.verdict import checks_of
from opconform.conformance.results import pins
from opconform.conformance.results.record import (
    VERDICTS,
    CellCounts,
    Earlier,
    Group,
    Share,
    Subject,
    TargetRun,
)
from opconform.conformance.selection.plan import Batch


def _elements(case: Case) -> int:
    return case.elements if all(case.shape) else 0


def size(case: Case) -> tuple[bool, int, str]:
    """The order in which cases make good examples. An empty array makes a poor one."""
    return not _elements(case), _elements(case), case_id(case)


def _joined(groups: Iterable[Group]) -> list[Group]:
    """Each keeps the case that is first by `size`."""
    found = defaultdict(list)
    for group in groups:
        found[group.op, group.reason].append(group)
    return [
        replace(
            min(alike, key=lambda group: (not group.elements, group.elements, group.smallest)),
            cases=sum(group.cases for group in alike),
        )
        for _, alike in sorted(found.items())
    ]


def _counted(words: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(words).items()))


def _by_edition(
    batch: Batch, judgements: Sequence[Judgement], shares: Sequence[list[int]]
) -> list[Earlier]:
    """The cell as each edition sees it that sees it otherwise than the next. The newest is last."""
    names = [name for name, lot in batch.lots.items() for _ in lot]
    checked = list(map(pins.Judged, batch.ids, map(checks_of, batch.cases, judgements)))

    def by_lot(places: Iterable[int], edition: int) -> dict[str, list[pins.Judged]]:
        lots = defaultdict(list)
        for place in places:
            if checked[place].checks[0].edition <= edition:
                lots[names[place]].append(checked[place])
        return lots

    def pinned(places: list[int], edition: int) -> dict[str, pins.Pin]:
        found = {name: pins.pin(lot, edition) for name, lot in by_lot(places, edition).items()}
        return {name: pin for name, pin in found.items() if pin.cases}

    editions = {check.edition for case in checked for check in case.checks}
    return [
        Earlier(
            edition=edition,
            lots={
                n: pins.lot(lot, edition) for n, lot in by_lot(range(len(names)), edition).items()
            },
            pins=[pinned(places, edition) for places in shares],
        )
        for edition in [*sorted(each - 1 for each in editions - {1}), max(editions)]
    ]


def cell_run(
    batch: Batch, judgements: Sequence[Judgement], causes: Iterable[tuple[Part, list[int]]]
) -> CellCounts:
    """`causes` has each part with the places of its cases in the batch."""
    cases, ids = batch.cases, batch.ids
    judged = list(zip(cases, judgements, strict=True))
    parts = list(causes)
    *earlier, newest = _by_edition(batch, judgements, [places for _, places in parts])

    def groups(reason: Callable[[Judgement], str | None]) -> list[Group]:
        return _joined(
            Group(op=case.op, reason=why, cases=1, smallest=id, elements=_elements(case))
            for id, (case, judgement) in zip(ids, judged, strict=True)
            if (why := reason(judgement)) is not None
        )

    shares = [
        Share(
            part=part,
            layouts=_counted(cases[place].layout for place in places),
            pins=its_pins,
        )
        for (part, places), its_pins in zip(parts, newest.pins, strict=True)
    ]
    layouts = defaultdict(list)
    for case, judgement in judged:
        layouts[case.layout].append(judgement.verdict.value)
    return CellCounts(
        op=batch.cell.op,
        mode=batch.cell.mode,
        dtype=batch.cell.dtype,
        counts=_counted(each.verdict.value for each in judgements),
        excused=groups(lambda j: j.rule if j.verdict is Verdict.EXCUSED else None),
        unsupported=groups(
            lambda j: j.detail if j.verdict is Verdict.UNSUPPORTED else j.declined or None
        ),
        departures=groups(lambda j: j.departure or None),
        computed=sum(each.computed for each in judgements),
        compared=sum(each.identical is not None for each in judgements),
        identical=sum(bool(each.identical) for each in judgements),
        nan_bits_changed=sum(each.nan_bits_changed for each in judgements),
        worst_of_bound=max(each.of_bound for each in judgements),
        partial=batch.partial,
        layouts={layout: _counted(verdicts) for layout, verdicts in sorted(layouts.items())},
        lots=newest.lots,
        shares=shares,
        earlier=earlier,
    )


def target_run(subject: Subject, finished: Iterable[CellCounts]) -> TargetRun:
    """The same for the same cells, in whatever order and however many processes they ran."""
    cells = sorted(finished, key=lambda cell: (cell.op, cell.mode, cell.dtype))
    parts = [share.part for cell in cells for share in cell.shares]
    active = {
        Cell(c.op, c.mode, c.dtype)
        for c in cells
        if c.computed or c.failing > c.counts.get("not_run", 0)
    }
    merged = merge.findings(parts, active, subject.command)
    places = {id(part): place for place, (_, its) in enumerate(merged) for part in its}
    return TargetRun(
        **{field.name: getattr(subject, field.name) for field in fields(Subject)},
        counts={v: sum(cell.counts.get(v, 0) for cell in cells) for v in VERDICTS},
        excused=_joined(group for cell in cells for group in cell.excused),
        unsupported=_joined(group for cell in cells for group in cell.unsupported),
        departures=_joined(group for cell in cells for group in cell.departures),
        computed=sum(cell.computed for cell in cells),
        compared=sum(cell.compared for cell in cells),
        identical=sum(cell.identical for cell in cells),
        nan_bits_changed=sum(cell.nan_bits_changed for cell in cells),
        worst_of_bound=max((cell.worst_of_bound for cell in cells), default=0.0),
        findings=[finding for finding, _ in merged],
        cells=[
            replace(cell, shares=[replace(s, finding=places[id(s.part)]) for s in cell.shares])
            for cell in cells
        ],
    )
