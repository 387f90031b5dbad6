"""One HTML file that needs nothing else."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import jinja2

from opconform.conformance.cases.layouts import LAYOUTS
from opconform.conformance.results.record import FAILING, VERDICTS, Run
from opconform.conformance.sweep.run import Sweep
from opconform.reports import pictures, sweep_text, terminal, wording
from opconform.spec.dtypes import DTYPES


def _rows(run: Run) -> Iterator[tuple[int, str, str, str, str, int, int]]:
    """What the filters add up: target, operator, dtype, layout, verdict, finding and count."""
    for number, target in enumerate(run.targets):
        counts: Counter[tuple[str, str, str, str, int]] = Counter()
        for cell in target.cells:
            for layout, verdicts in cell.layouts.items():
                for verdict, count in verdicts.items():
                    if verdict not in FAILING:
                        counts[cell.op, cell.dtype, layout, verdict, -1] += count
            for share in cell.shares:
                for layout, count in share.layouts.items():
                    counts[cell.op, cell.dtype, layout, share.part.verdict, share.finding] += count
        yield from ((number, *key, count) for key, count in counts.items())


def _filters(run: Run) -> dict[str, list[str]]:
    cells = [cell for target in run.targets for cell in target.cells]
    dtypes, layouts = {c.dtype for c in cells}, {each for c in cells for each in c.layouts}
    return {
        "dtype": [dtype for dtype in DTYPES if dtype in dtypes],
        "layout": [layout for layout in LAYOUTS if layout in layouts],
        "cause": sorted({each.cause for target in run.targets for each in target.findings}),
    }


def _printable(value: Any) -> Any:
    return wording.plain(value) if type(value) is str and "\n" not in value else value


def environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("opconform.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(run: Run | None, sweeps: Sequence[Sweep] = ()) -> str:
    return (
        environment()
        .get_template("page.html")
        .render(
            run=run,
            sweeps=sweeps,
            filters=run and _filters(run),
            data=run and {"verdicts": VERDICTS, "failing": FAILING, "rows": list(_rows(run))},
            wording=wording,
            terminal=terminal,
            sweep_text=sweep_text,
            pictures=pictures,
        )
    )
