"""One HTML file that needs nothing else."""

from collections import Counter
from collections.abc import Iterator, Sequence

from opconform.conformance.cases.layouts import LAYOUTS
from opconform.conformance.results.record import FAILING, VERDICTS, Run
from opconform.conformance.sweep.run import Sweep
from opconform.reports import frame, pictures, sweep_text, terminal, wording
from opconform.spec.dtypes import DTYPES

_MOST_IN_TITLE = 4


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


def _title(run: Run | None, sweeps: Sequence[Sweep]) -> str:
    parts = [f"{t.name}: {wording.result(t)}" for t in run.targets] if run else []
    parts += [f"sweep of {each.target}: {sweep_text.result(each)}" for each in sweeps]
    more = len(parts) - _MOST_IN_TITLE
    return ", ".join(parts[:_MOST_IN_TITLE]) + (f" and {more} more" if more > 0 else "")


def render(run: Run | None, sweeps: Sequence[Sweep] = ()) -> str:
    dates = (each.environment.date for each in (run, *sweeps) if each)
    return frame.render(
        "page.html",
        title=_title(run, sweeps),
        date=", ".join(dict.fromkeys(filter(None, dates))),
        run=run,
        sweeps=sweeps,
        filters=run and _filters(run),
        data=run and {"verdicts": VERDICTS, "failing": FAILING, "rows": list(_rows(run))},
        terminal=terminal,
        sweep_text=sweep_text,
        pictures=pictures,
    )
