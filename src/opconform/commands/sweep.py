import sys
from pathlib import Path
from typing import Any

import click

from opconform import console, loading, options

_LONGEST = 4096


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
    help="Only this mode, such as nearest, bilinear+corners or reflect. May be repeated.",
)
@options.convention
@options.allowing
@loading.options
@options.running
@options.saving
def command(
    target: str,
    limit: int,
    names: tuple[str, ...],
    convention: str | None,
    allow: tuple[str, ...],
    jobs: int,
    timeout: float,
    saved: Path | None,
    **how: Any,
) -> None:
    """Check every pair of input and output length, and every pad amount."""
    from opconform import files, outputs
    from opconform.conformance.runner import RunOptions
    from opconform.conformance.sweep.run import sweep
    from opconform.reports import sweep_text

    outputs.check({"json": saved})
    source = loading.source(target, by_convention=bool(convention), **how)
    with console.stoppable() as stop:
        running = RunOptions(
            jobs=jobs, timeout=timeout, allow=allow, progress=options.progress, stop=stop
        )
        swept = sweep(source, limit, running, names, convention, each_offered=bool(names))
        try:
            console.echo(sweep_text.render(swept))
        finally:
            if saved:
                files.write_json(saved, swept)
    sys.exit(0 if swept.conforms else 1)
