import sys
from pathlib import Path

import click

from opconform import options


@click.command("grade")
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--case", "ids", metavar="ID", multiple=True, help="This case. May be repeated.")
@options.allowing
@options.running
@options.saving
def command(
    folder: Path,
    ids: tuple[str, ...],
    allow: tuple[str, ...],
    jobs: int,
    timeout: float,
    saved: Path | None,
) -> None:
    """Judge the outputs that came back for a folder of vectors, as check would.

    A missing output fails the run.
    """
    from opconform import files
    from opconform.conformance import runner
    from opconform.conformance.vectors.grading import grade
    from opconform.reports import terminal

    if saved:
        files.check_writable(saved)
    settings = runner.Settings(jobs=jobs, timeout=timeout, allow=allow, progress=options.progress)
    run = grade(folder, ids, settings)
    try:
        click.echo(terminal.render(run))
    finally:
        if saved:
            files.write_json(saved, run)
    sys.exit(0 if run.conforms else 1)
