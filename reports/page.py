"""The page of runs and sweeps."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from opconform.conformance.cases.layouts import LAYOUTS
from opconform.conformance.diagnosis.finding import Finding, Part, Picture
from opconform.conformance.diagnosis.merge import error_of
from opconform.conformance.results.record import FAILING, VERDICTS, CellCounts, Run, TargetRun
from opconform.conformance.sweep.run import Sweep
from opconform.reports import frame, maps, reach, support, sweep_text, terminal, wording
from opconform.spec.dtypes import DTYPES
from opconform.spec.rules import rules

_MOST_IN_TITLE = 4
# A finding can have hundreds of further examples, so only small ones keep their pictures.
_MOST_SQUARES = 64


@dataclass(frozen=True)
class Shown:
    """A finding on the page. `examples` has it as each cell shows it, for the filters."""

    id: str
    number: int
    target: TargetRun
    listed: wording.Listed
    examples: list[tuple[reach.Place, Finding]]


def _small(picture: Picture | None) -> Picture | None:
    return picture if picture and sum(map(len, picture.got)) <= _MOST_SQUARES else None


def _as_in(part: Part, finding: Finding, target: TargetRun) -> Finding:
    example = part.example
    return replace(
        finding,
        smallest=example.id,
        example=replace(example, outputs=_small(example.outputs), taps=_small(example.taps)),
        replay=shlex.join([*target.command, "--case", example.id]),
        error=error_of([part]),
        worst=part.worst if part.worst and part.worst.id != example.id else None,
    )


def _examples(target: TargetRun, each: wording.Listed) -> list[tuple[reach.Place, Finding]]:
    """The finding's own comes first."""
    finding = each.finding
    own = [(p, finding) for p in each.places if p.share.part.example.id == finding.smallest]
    others = (p for p in each.places if p.share.part.example.id != finding.smallest)
    return own[:1] + [(p, _as_in(p.share.part, finding, target)) for p in others]


def _findings(run: Run) -> Iterator[Shown]:
    """An id is made of names, so that a link still leads there in the page of a later run."""
    taken = Counter[str]()
    for target, each in wording.ranked(run):
        words = f"{target.name} {each.finding.op} {each.finding.cause}"
        id = "-".join(re.findall("[a-z0-9_]+", words.lower()))
        taken[id] += 1
        id += f"--{taken[id]}" if taken[id] > 1 else ""
        number = next(number for number, other in enumerate(run.targets) if other is target)
        yield Shown(id, number, target, each, _examples(target, each))


def _counts(cell: CellCounts) -> Iterator[tuple[str, str, int, int]]:
    """What the filters add up: layout, verdict, finding and count."""
    for layout, verdicts in cell.layouts.items():
        yield from ((layout, v, -1, count) for v, count in verdicts.items() if v not in FAILING)
    for share in cell.shares:
        for layout, count in share.layouts.items():
            yield layout, share.part.verdict, share.finding, count


def _data(run: Run) -> dict[str, object]:
    cells = [
        (str(number), cell.op, cell.mode, cell.dtype, list(_counts(cell)))
        for number, target in enumerate(run.targets)
        for cell in target.cells
    ]
    return {"verdicts": VERDICTS, "failing": FAILING, "cells": cells}


def _filters(run: Run) -> dict[str, dict[str, str]]:
    """The options of each, as their values and their texts."""
    cells = [cell for target in run.targets for cell in target.cells]
    dtypes, layouts = {c.dtype for c in cells}, {each for c in cells for each in c.layouts}
    words = {
        "operator": wording.operators(run),
        "mode": sorted({cell.mode for cell in cells} - {""}),
        "dtype": [dtype for dtype in DTYPES if dtype in dtypes],
        "layout": [layout for layout in LAYOUTS if layout in layouts],
        "cause": sorted({each.cause for target in run.targets for each in target.findings}),
    }
    targets = {str(number): target.name for number, target in enumerate(run.targets)}
    return {"target": targets} | {name: {w: w for w in its} for name, its in words.items()}


def _title(run: Run | None, sweeps: Sequence[Sweep]) -> str:
    parts = [f"{t.name}: {wording.result(t)}" for t in run.targets] if run else []
    parts += [f"sweep of {each.target}: {sweep_text.result(each)}" for each in sweeps]
    return wording.some_of(parts, _MOST_IN_TITLE)


def render(run: Run | None, sweeps: Sequence[Sweep] = ()) -> str:
    dates = (each.environment.date for each in (run, *sweeps) if each)
    return frame.render(
        "page.html",
        title=_title(run, sweeps),
        date=", ".join(dict.fromkeys(filter(None, dates))),
        run=run,
        sweeps=sweeps,
        findings=run and list(_findings(run)),
        filters=run and _filters(run),
        data=run and _data(run),
        rules=rules(),
        maps=maps,
        reach=reach,
        support=support,
        sweep_text=sweep_text,
        terminal=terminal,
    )
