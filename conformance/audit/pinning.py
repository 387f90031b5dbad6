"""A route of an audit as a target's run, so that the gate of `check` can hold it to a baseline."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from opconform.conformance.audit.record import DIFFERS, MODEL, SAME, Output
from opconform.conformance.audit.replay import Replayed, by_cell
from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.finding import Example, Explanation, Finding, Part
from opconform.conformance.judging import verdict
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.results import tally
from opconform.conformance.results.record import CellCounts, Subject, TargetRun
from opconform.conformance.selection.plan import Batch
from opconform.spec.fill.call import Fill

# A tally counts cases, so this one stands for the whole model.
_STAND_IN = Case("full", "float32", (), Fill(0))


def recorded_name(target: str) -> str:
    """A baseline keeps a target's audits apart from its checks."""
    return f"{target} (audit)"


def lot_of(each: Replayed) -> str:
    """A call keeps its pin when its line moves, and whichever data shows its fault."""
    first = each.cases[0]
    return f"{case_id(first)}:dynamic" if first.example else case_id(first)


def _cell(cell: Cell, replayed: Sequence[Replayed]) -> CellCounts:
    lots = {lot_of(each): each for each in sorted(replayed, key=lambda e: e.judgement.fails)}
    places = defaultdict(list)
    for place, each in enumerate(lots.values()):
        if each.part:
            places[id(each.part)].append((each.part, place))
    parts = [(replace(its[0][0], cases=len(its)), [at for _, at in its]) for its in places.values()]
    batch = Batch(cell, {name: [each.cases[0]] for name, each in lots.items()})
    return tally.cell_run(batch, [each.judgement for each in lots.values()], parts)


def _judgement(output: Output) -> Judgement:
    if output.outcome == SAME:
        return verdict.plain_pass()
    return verdict.of_wrong_model(output.error, ran=output.outcome == DIFFERS)


def with_lots(model: str, outputs: Sequence[Output]) -> list[Output]:
    named = re.sub(r"\s", "_", f"{MODEL}:{model}")
    return [replace(each, lot=f"{named}:{each.inputs}") for each in outputs]


def _with_model(target: TargetRun, outputs: Sequence[Output]) -> TargetRun:
    """The whole model is one more cell, with a lot for each shape, and at most one finding."""
    cell, named = Cell(MODEL, "", ""), outputs[0].lot
    lots = {each.lot: _judgement(each) for each in outputs}
    failing = [place for place, each in enumerate(lots.values()) if each.fails]
    why = Explanation("output", "the whole model differs, or does not run")
    example = Example(id=named, elements=0, detail="")
    parts = [(Part.bare(cell, "fail", why, len(failing), example), failing)] if failing else []
    batch = Batch(cell, {lot: [_STAND_IN] for lot in lots})
    counts = tally.cell_run(batch, list(lots.values()), parts)
    finding = Finding(
        op=MODEL,
        ops=[MODEL],
        verdict="fail",
        cause=why.cause,
        cases=len(failing),
        summary=why.summary,
        rule="",
        error="",
        fix="",
        allow="",
        replay="",
        conditions=[],
        hidden_by=[],
        smallest=named,
        example=example,
    )
    shares = [replace(share, finding=len(target.findings)) for share in counts.shares]
    total = Counter(target.counts) + Counter(counts.counts)
    return replace(
        target,
        counts={each: total[each] for each in target.counts},
        findings=[*target.findings, finding] if failing else target.findings,
        cells=[*target.cells, replace(counts, shares=shares)],
    )


def held(subject: Subject, replayed: Sequence[Replayed], outputs: Sequence[Output]) -> TargetRun:
    cells = [_cell(cell, its) for cell, its in by_cell(replayed).items()]
    return _with_model(tally.target_run(subject, cells), outputs)


def finding_of(target: TargetRun, each: Replayed) -> int | None:
    shares = (share for cell in target.cells for share in cell.shares)
    return next((share.finding for share in shares if lot_of(each) in share.pins), None)
