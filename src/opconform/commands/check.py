import re
import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from opconform import console, formats, loading, options
from opconform.conformance.workers import starting

_MOST_SHARDS = 1000


def _shard(
    ctx: click.Context, parameter: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not (found and 1 <= int(found[1]) <= int(found[2]) <= _MOST_SHARDS):
        raise click.BadParameter(f"expected I/N with 1 <= I <= N <= {_MOST_SHARDS}, as in 1/4")
    return int(found[1]), int(found[2])


@click.command("check")
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@options.selecting_among("quick", "full", "limits", "none")
@click.option("--shard", metavar="I/N", callback=_shard, help="Run part I of N, counted from 1.")
@options.searching
@options.convention
@options.allowing
@options.strictness
@options.gating
@loading.options
@options.running
@options.diagnosing
@options.saving
@formats.options
@options.reproducing
@click.option("--no-settings", is_flag=True, help="Ignore [tool.opconform] in pyproject.toml.")
@click.pass_context
def command(
    ctx: click.Context,
    /,
    update: bool,
    saved: Path | None,
    repro: Path | None,
    no_settings: bool,
    **given: Any,
) -> None:
    """Run targets through the matrix, judged against PyTorch.

    A TARGET is a built-in name, a Python file or module, module:function, or exec:COMMAND. With
    none here or in pyproject.toml, the reference, JAX and CuPy kernels run.
    """
    starting.context()  # PyTorch loads on another core, while this process imports the rest

    from opconform import baselines, outputs, reproducers
    from opconform.reports import terminal
    from opconform.request import resolve

    paths = {"json": saved} | {name: given.pop(name) for name in formats.NAMES[1:]}
    typed = {
        k: v for k, v in given.items() if ctx.get_parameter_source(k) != ParameterSource.DEFAULT
    }
    request = resolve(typed, None if no_settings else Path.cwd())
    outputs.check(paths, [request.baseline])
    known = baselines.prepare(request.baseline, request.names, update)
    with console.stoppable() as stop:
        run = request.run(known, progress=options.progress, stop=stop)
        try:
            run, said = baselines.apply(run, request.baseline, known)
            console.echo("\n".join([terminal.render(run), *said]))
        finally:
            formats.write(paths, run)
    if repro:
        reproducers.write(repro, request.sources, run)
    sys.exit(run.status)
