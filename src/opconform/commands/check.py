import sys
from pathlib import Path
from typing import Any

import click

from opconform import loading, options


@click.command("check")
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@options.selecting
@options.convention
@options.allowing
@loading.options
@options.running
@options.saving
@options.reproducing
def command(
    targets: tuple[str, ...],
    tier: str,
    keywords: str | None,
    ids: tuple[str, ...],
    sample: int | None,
    seed: int,
    convention: str | None,
    allow: tuple[str, ...],
    jobs: int,
    timeout: float,
    saved: Path | None,
    repro: Path | None,
    **how: Any,
) -> None:
    """Run targets through the matrix, judged against PyTorch.

    A TARGET is a built-in name, a Python file or module, or module:function. With none, the
    reference, JAX and CuPy kernels run.
    """
    from opconform import files, reproducers
    from opconform.conformance import runner
    from opconform.conformance.selection import Selection
    from opconform.implementations.builtin import default_targets
    from opconform.reports import terminal

    selection = Selection.parse(tier, seed, keywords, ids, sample, convention)
    if saved:
        files.check_writable(saved)
    names, notes = (targets, []) if targets else default_targets()
    sources = [
        loading.source(name, by_convention=selection.by_convention, **how)
        for name in dict.fromkeys(names)
    ]
    settings = runner.Settings(jobs=jobs, timeout=timeout, allow=allow, progress=options.progress)
    run = runner.check(sources, selection, settings, notes)
    try:
        click.echo(terminal.render(run))
    finally:
        if saved:
            files.write_json(saved, run)
        if repro:
            reproducers.write(repro, sources, run)
    sys.exit(0 if run.conforms else 1)
