"""The verdict on a folder of vectors whose outputs have come back."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from opconform.conformance import runner
from opconform.conformance.cases.case import Cell
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.diagnosis import example
from opconform.conformance.diagnosis.finding import Explanation, Part
from opconform.conformance.judging import verdict
from opconform.conformance.results import tally
from opconform.conformance.results.record import CellCounts, Run
from opconform.conformance.selection.plan import Batch
from opconform.conformance.selection.selection import Selection
from opconform.conformance.vectors import manifest, outputs
from opconform.conformance.vectors.experiments import typical_cases
from opconform.conformance.vectors.manifest import Entry
from opconform.errors import UsageError

_UNSEALED = "The manifest has no seal, so it cannot show that it still lists every exported case."
_MISSING = Explanation(
    "unexplained",
    "no output came back",
    "save an output for each case of the manifest, or mark the case .unsupported",
    mechanism="missing",
)


def _missing(cell: Cell, entries: Sequence[Entry]) -> CellCounts:
    first = min(entries, key=lambda entry: tally.size(entry.case))
    judgement = verdict.not_run(f"there is no {first.output}")
    made = example.brief(first.case, judgement)
    part = Part.bare(cell, judgement.verdict.value, _MISSING, len(entries), made)
    batch = Batch(cell, {case_id(entry.case): [entry.case] for entry in entries}, partial=True)
    return tally.cell_run(batch, [judgement] * len(entries), [(part, list(range(len(entries))))])


def _chosen(folder: Path, entries: Sequence[Entry], ids: Sequence[str]) -> Sequence[Entry]:
    known = {case_id(entry.case): entry for entry in entries}
    wanted = dict.fromkeys(case_id(parse_case(id)) for id in ids)
    if unknown := [id for id in wanted if id not in known]:
        raise UsageError(f"{folder / manifest.NAME} has no case {unknown[0]}")
    return [known[id] for id in wanted] or entries


def grade(folder: Path, ids: Sequence[str], options: runner.RunOptions) -> Run:
    """Judges the cases with these ids, or all. One that has no output is `not_run`."""
    entries, is_sealed = manifest.read(folder)
    chosen = _chosen(folder, entries, ids)
    found, lacking = outputs.collect(folder, entries)
    missing = defaultdict(list)
    for entry in chosen:
        if entry.digest not in found:
            missing[entry.case.cell].append(replace(entry, output=lacking[entry.digest]))
    present = [case_id(entry.case) for entry in chosen if entry.digest in found]
    if not present:
        expected = f"{lacking[chosen[0].digest]} or {folder / outputs.REPLIES}"
        raise UsageError(f"no output came back, so there is nothing to grade: expected {expected}")
    selection = Selection.parse("quick", 0, None, present, None)
    typical = {case_id(case): case for each in chosen for case in typical_cases(each.case)}
    source = outputs.Returned(
        f"vectors:{folder}",
        by_convention=selection.by_convention,
        outputs=found,
        typical=tuple(typical.values()),
    )
    run = runner.check([source], selection, options, [] if is_sealed else [_UNSEALED])
    command = ["opconform", "grade", str(folder), *options.arguments]
    subject = replace(run.targets[0], command=command)
    target = tally.target_run(subject, [*subject.cells, *starmap(_missing, missing.items())])
    ids = [case_id(entry.case) for entry in chosen]
    # An example that was shrunk on recorded planes is not in the manifest.
    whole = shlex.join(subject.command)
    findings = [f if f.smallest in ids else replace(f, replay=whole) for f in target.findings]
    target = replace(target, findings=findings)
    return replace(run, selection=replace(run.selection, cases=ids), targets=[target])
