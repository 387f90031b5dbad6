import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from opconform import console, loading, options

if TYPE_CHECKING:
    from opconform.conformance.baseline.file import Baseline
    from opconform.conformance.sweep.run import Sweep

_LONGEST = 4096


def _apply(swept: "Sweep", path: Path, known: "Baseline | None") -> tuple["Sweep", list[str]]:
    """Holds the sweep to its baseline, or else records it, by the gate of `check`."""
    from opconform import baselines
    from opconform.conformance.results.record import Chosen, Run
    from opconform.reports.wording import plain

    assert swept.held is not None
    if swept.computed_nothing and not swept.unfinished:
        return swept, [plain(f"{path} was neither used nor changed.")]
    chosen = Chosen(
        tier="quick",
        seed=0,
        keywords=None,
        cases=[],
        sample=None,
        convention=swept.convention,
        allow=[],
        own=[],
    )
    run = Run(
        environment=swept.environment, selection=chosen, notes=[], witness=[], targets=[swept.held]
    )
    run, said = baselines.apply(run, path, known)
    return replace(swept, held=run.targets[0]), said


@click.command("sweep")
@click.argument("target")
@click.option(
    "--max",
    "limit",
    type=click.IntRange(1, _LONGEST),
    default=64,
    show_default=True,
    metavar="N",
    help="The longest input and output.",
)
@click.option(
    "--mode",
    "names",
    metavar="MODE",
    multiple=True,
    help="Only this mode, such as nearest, bilinear+corners, reflect or max_pool. May be repeated.",
)
@click.option(
    "--dtype", default="float32", show_default=True, metavar="DTYPE", help="The type of the arrays."
)
@click.option("--scales", is_flag=True, help="Give interpolate a scale_factor, and no size.")
@click.option(
    "--axis",
    type=click.Choice(["width", "height", "depth"], case_sensitive=False),
    default="width",
    help="The axis whose length varies. The default is width.",
)
@click.option(
    "--dims",
    type=click.IntRange(1, 3),
    metavar="N",
    help="Only calls with this many spatial axes, from 1 to 3.",
)
@options.convention
@options.allowing
@options.strictness
@options.gating
@loading.options
@options.running
@options.saving
def command(
    target: str,
    limit: int,
    names: tuple[str, ...],
    dtype: str,
    scales: bool,
    axis: str,
    dims: int | None,
    convention: str | None,
    allow: tuple[str, ...],
    strict: bool,
    baseline: Path | None,
    update: bool,
    jobs: int,
    timeout: float,
    saved: Path | None,
    **how: Any,
) -> None:
    """Check every pair of input and output length, every pad amount and every small window."""
    from opconform import baselines, files, outputs
    from opconform.conformance.runner import RunOptions
    from opconform.conformance.sweep.mode import Variant
    from opconform.conformance.sweep.pinning import recorded_name
    from opconform.conformance.sweep.run import sweep
    from opconform.conformance.typed import parse_dtype
    from opconform.reports import sweep_text

    has_limit = (
        click.get_current_context().get_parameter_source("limit") is not ParameterSource.DEFAULT
    )
    variant = Variant(dtype=parse_dtype(dtype), scales=scales, axis=axis, dims=dims)
    outputs.check({"json": saved}, [baseline])
    source = loading.source(target, by_convention=bool(convention), **how)
    known = baselines.prepare(baseline, [recorded_name(source.name, strict=strict)], update)
    with console.stoppable() as stop:
        running = RunOptions(
            jobs=jobs,
            timeout=timeout,
            allow=allow,
            strict=strict,
            progress=options.progress,
            stop=stop,
        )
        swept = sweep(
            source,
            limit,
            running,
            names,
            convention,
            each_offered=bool(names),
            variant=variant,
            is_pinned=bool(baseline),
            whole=bool(names) and has_limit,
        )
        try:
            swept, said = _apply(swept, baseline, known) if baseline else (swept, [])
            console.echo("\n".join([sweep_text.render(swept), *said]))
        finally:
            if saved:
                files.write_json(saved, swept)
    sys.exit(swept.status)
