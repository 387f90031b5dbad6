"""The verdict on a folder of vectors whose outputs have come back."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opconform.conformance import runner
from opconform.conformance.cases import Cell
from opconform.conformance.diagnosis.finding import Example, Finding
from opconform.conformance.ids import case_id, parse_case
from opconform.conformance.judge import Verdict
from opconform.conformance.record import CellCounts, Run, TargetRun
from opconform.conformance.selection import Selection
from opconform.conformance.vectors import manifest, outputs
from opconform.conformance.vectors.manifest import Entry
from opconform.implementations.errors import UsageError


def _missing(entries: Sequence[Entry]) -> Finding:
    case, detail = entries[0].case, f"the first that is missing is {entries[0].output}"
    return Finding(
        op=case.op,
        ops=list(dict.fromkeys(entry.case.op for entry in entries)),
        verdict=Verdict.NOT_RUN.value,
        cause="unexplained",
        cases=len(entries),
        summary="no output came back",
        rule="",
        conditions=[],
        hidden_by=[],
        error="",
        fix="save an output for each case of the manifest, or mark the case .unsupported",
        allow="",
        smallest=case_id(case),
        replay="",
        example=Example(id=case_id(case), elements=case.elements, detail=detail),
    )


def _with_missing(target: TargetRun, missing: Sequence[Entry]) -> TargetRun:
    cells: defaultdict[Cell, Counter[str]] = defaultdict(Counter)
    for cell in target.cells:
        cells[Cell(cell.op, cell.mode, cell.dtype)].update(cell.counts)
    for entry in missing:
        cells[entry.case.cell][Verdict.NOT_RUN.value] += 1
    return replace(
        target,
        counts=target.counts | {"not_run": target.counts["not_run"] + len(missing)},
        findings=[*target.findings, _missing(missing)],
        cells=[
            CellCounts(op=op, mode=mode, dtype=dtype, counts=dict(counts))
            for (op, mode, dtype), counts in sorted(cells.items())
        ],
    )


def _chosen(folder: Path, entries: Sequence[Entry], ids: Sequence[str]) -> Sequence[Entry]:
    known = {case_id(entry.case): entry for entry in entries}
    wanted = dict.fromkeys(case_id(parse_case(id)) for id in ids)
    if unknown := [id for id in wanted if id not in known]:
        raise UsageError(f"{folder / manifest.NAME} has no case {unknown[0]}")
    return [known[id] for id in wanted] or entries


def grade(folder: Path, ids: Sequence[str], settings: runner.Settings) -> Run:
    """Judges the cases with these ids, or all. One that has no output is `not_run`."""
    entries = manifest.read(folder)
    chosen, found = _chosen(folder, entries, ids), outputs.collect(folder, entries)
    present = [case_id(entry.case) for entry in chosen if entry.digest in found]
    if not present:
        expected = f"{chosen[0].output} or {folder / outputs.REPLIES}"
        raise UsageError(f"no output came back, so there is nothing to grade: expected {expected}")
    selection = Selection.parse("quick", 0, None, present, None)
    source = outputs.Returned(f"vectors:{folder}", None, selection.by_convention, outputs=found)
    run = runner.check([source], selection, settings)
    allowing = [word for allowance in settings.allow for word in ("--allow", allowance)]
    replay = ["opconform", "grade", str(folder), *allowing, "--case"]
    findings = [
        replace(each, replay=shlex.join([*replay, each.smallest]))
        for each in run.targets[0].findings
    ]
    target = replace(run.targets[0], findings=findings)
    if missing := [entry for entry in chosen if entry.digest not in found]:
        target = _with_missing(target, missing)
    ids = [case_id(entry.case) for entry in chosen]
    return replace(run, selection=replace(run.selection, cases=ids), targets=[target])
