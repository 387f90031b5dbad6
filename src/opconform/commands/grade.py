import sys
from pathlib import Path

import click

from opconform import console, formats, options


@click.command("grade")
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--case", "ids", metavar="ID", multiple=True, help="This case. May be repeated.")
@options.allowing
@options.running
@options.saving
@formats.options
def command(
    folder: Path,
    ids: tuple[str, ...],
    allow: tuple[str, ...],
    jobs: int,
    timeout: float,
    saved: Path | None,
    **reports: Path | None,
) -> None:
    """Judge the outputs that came back for a folder of vectors, as check would.

    A missing output fails the run.
    """
    from opconform import outputs
    from opconform.conformance.runner import RunOptions
    from opconform.conformance.vectors import grading

    paths = {"json": saved, **reports}
    outputs.check(paths)
    with console.stoppable() as stop:
        how = RunOptions(
            jobs=jobs, timeout=timeout, allow=allow, progress=options.progress, stop=stop
        )
        run = grading.grade(folder, ids, how)
        try:
            console.echo(formats.render("terminal", run))
        finally:
            formats.write(paths, run)
    sys.exit(run.status)
