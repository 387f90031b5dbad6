"""Counting verdicts: cases into the record of a cell, and cells into that of a target."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import reduce
from typing import Any

from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis import merge
from opconform.conformance.diagnosis.finding import Finding, Part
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

_ByKey = dict[str, dict[str, int]]


def _elements(case: Case) -> int:
    return case.elements if all(case.shape) else 0


def size(case: Case) -> tuple[bool, int, str]:
    """The order in which cases make good examples. An empty array makes a poor one."""
    return not _elements(case), _elements(case), case_id(case)


def _group(reason: str, cases: Sequence[Case]) -> Group:
    least = min((not _elements(case), _elements(case)) for case in cases)
    id = min(case_id(case) for case in cases if _elements(case) == least[1])
    return Group(op=cases[0].op, reason=reason, cases=len(cases), smallest=id, elements=least[1])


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


def _counts(cell: Cell, judged: Sequence[tuple[Case, Judgement]], **more: Any) -> CellCounts:
    judgements = [judgement for _, judgement in judged]

    def groups(reason: Callable[[Judgement], str | None]) -> list[Group]:
        by_reason = defaultdict(list)
        for case, judgement in judged:
            if (why := reason(judgement)) is not None:
                by_reason[why].append(case)
        return [_group(why, cases) for why, cases in sorted(by_reason.items())]

    layouts, ranks = defaultdict(list), defaultdict(list)
    for case, judgement in judged:
        layouts[case.layout].append(verdict := judgement.verdict.value)
        if judgement.computed or verdict not in ("pass", "excused"):
            ranks[len(case.shape)].append(verdict)
    return CellCounts(
        op=cell.op,
        mode=cell.mode,
        dtype=cell.dtype,
        counts=_counted(each.verdict.value for each in judgements),
        excused=groups(lambda j: j.rule if j.verdict is Verdict.EXCUSED else None),
        unsupported=groups(
            lambda j: j.detail if j.verdict is Verdict.UNSUPPORTED else j.declined or None
        ),
        departures=groups(lambda j: j.departure or None),
        memory_formats=groups(lambda j: j.memory_format or None),
        computed=sum(each.computed for each in judgements),
        compared=sum(each.identical is not None for each in judgements),
        identical=sum(bool(each.identical) for each in judgements),
        nan_bits_changed=sum(each.nan_bits_changed for each in judgements),
        worst_of_bound=max(each.of_bound for each in judgements),
        layouts={layout: _counted(verdicts) for layout, verdicts in sorted(layouts.items())},
        ranks={str(rank): _counted(verdicts) for rank, verdicts in sorted(ranks.items())},
        **more,
    )


def _totals(cells: Sequence[CellCounts]) -> dict[str, Any]:
    """The fields of Totals."""
    return {
        "counts": {v: sum(cell.counts.get(v, 0) for cell in cells) for v in VERDICTS},
        **{
            name: _joined(group for cell in cells for group in getattr(cell, name))
            for name in ("excused", "unsupported", "departures", "memory_formats")
        },
        **{
            name: sum(getattr(cell, name) for cell in cells)
            for name in ("computed", "compared", "identical", "nan_bits_changed")
        },
        "worst_of_bound": max((cell.worst_of_bound for cell in cells), default=0.0),
    }


def cell_run(
    batch: Batch, judgements: Sequence[Judgement], causes: Iterable[tuple[Part, list[int]]]
) -> CellCounts:
    """`causes` has each part with the places of its cases in the batch."""
    cases, parts = batch.cases, list(causes)
    *earlier, newest = _by_edition(batch, judgements, [places for _, places in parts])
    shares = [
        Share(
            part=part,
            layouts=_counted(cases[place].layout for place in places),
            pins=its_pins,
        )
        for (part, places), its_pins in zip(parts, newest.pins, strict=True)
    ]
    return _counts(
        batch.cell,
        list(zip(cases, judgements, strict=True)),
        partial=batch.partial,
        lots=newest.lots,
        shares=shares,
        earlier=earlier,
    )


def _added(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted((Counter(first) + Counter(second)).items()))


def _added_by_key(first: _ByKey, second: _ByKey) -> _ByKey:
    return {key: _added(first.get(key, {}), second.get(key, {})) for key in sorted(first | second)}


def _origin(part: Part) -> Hashable:
    """What a part of the matrix has in common with its copies in a search."""
    return part.op, part.mode, part.dtype, part.verdict, part.explanation, part.example.id


def _with_share(shares: list[Share], new: Share) -> list[Share]:
    """Those that repeat one part are one share."""
    for place, old in enumerate(shares):
        if old.repeats and new.repeats and _origin(old.part) == _origin(new.part):
            part = replace(old.part, cases=old.part.cases + new.part.cases)
            both = replace(old, part=part, layouts=_added(old.layouts, new.layouts))
            return [*shares[:place], both, *shares[place + 1 :]]
    return [*shares, new]


def searched(
    before: CellCounts | None,
    cell: Cell,
    judged: Sequence[tuple[Case, Judgement]],
    shares: Sequence[Share],
) -> CellCounts:
    """The search of a cell, with more cases counted. `shares` are those of their failures."""
    now = _counts(cell, judged, partial=False, lots={}, shares=list(shares), searched=True)
    if before is None:
        return now
    totals = _totals([before, now])
    totals["counts"] = _added(before.counts, now.counts)
    return replace(
        now,
        **totals,
        layouts=_added_by_key(before.layouts, now.layouts),
        ranks=_added_by_key(before.ranks or {}, now.ranks or {}),
        shares=reduce(_with_share, shares, before.shares),
    )


def _findings(
    cells: Sequence[CellCounts], command: Sequence[str]
) -> tuple[list[Finding], dict[int, int]]:
    """With the place of each part's finding, by the part's `id`. A search changes no other's."""
    drawn = [cell for cell in cells if not cell.searched]
    fresh = [share for cell in cells if cell.searched for share in cell.shares]
    active = {
        Cell(c.op, c.mode, c.dtype)
        for c in drawn
        if c.computed or c.failing > c.counts.get("not_run", 0)
    }
    parts = [share.part for cell in drawn for share in cell.shares]
    merged = merge.findings(parts, active, command)
    # That a search met no failure in some cell is too little to say that the cell has none.
    merged += merge.findings([share.part for share in fresh if not share.repeats], (), command)
    places = {id(part): place for place, (_, its) in enumerate(merged) for part in its}
    origins = {_origin(part): places[id(part)] for part in parts}
    findings = [finding for finding, _ in merged]
    for part in (share.part for share in fresh if share.repeats):
        place = places[id(part)] = origins[_origin(part)]
        findings[place] = replace(findings[place], cases=findings[place].cases + part.cases)
    return findings, places


def target_run(subject: Subject, finished: Iterable[CellCounts]) -> TargetRun:
    """The same for the same cells, in whatever order and however many processes they ran."""
    cells = sorted(finished, key=lambda cell: (cell.searched, cell.op, cell.mode, cell.dtype))
    findings, places = _findings(cells, subject.command)
    return TargetRun(
        **{field.name: getattr(subject, field.name) for field in fields(Subject)},
        **_totals(cells),
        findings=findings,
        cells=[
            replace(cell, shares=[replace(s, finding=places[id(s.part)]) for s in cell.shares])
            for cell in cells
        ],
    )


def is_whole(target: TargetRun) -> bool:
    """Whether the target has each part that its search repeats."""
    shares = [(cell.searched, share) for cell in target.cells for share in cell.shares]
    origins = {_origin(share.part) for is_fresh, share in shares if not is_fresh}
    return all(_origin(share.part) in origins for _, share in shares if share.repeats)
