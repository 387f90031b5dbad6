import sys
from pathlib import Path

import click

from opconform import formats, options


@click.command("report")
@click.argument("paths", metavar="RUN.json...", nargs=-1, required=True, type=Path)
@click.option(
    "--format",
    "name",
    type=click.Choice(formats.NAMES, case_sensitive=False),
    default="terminal",
    help="What to print. The default is terminal.",
)
@options.gating
@options.saving
@formats.options
def command(
    paths: tuple[Path, ...],
    name: str,
    baseline: Path | None,
    update: bool,
    saved: Path | None,
    **outputs: Path | None,
) -> None:
    """Render saved runs and sweeps.

    Shards are merged into the run that they split, and other runs are shown side by side. The
    exit status is that of the runs.
    """
    from opconform import baselines
    from opconform.conformance import merging
    from opconform.conformance.record import Run
    from opconform.implementations.errors import UsageError
    from opconform.saved import load

    outputs = {"json": saved, **outputs}
    formats.check_outputs(outputs, [*paths, baseline])
    loaded = [(str(path), load(path)) for path in paths]
    sweeps = [each for _, each in loaded if not isinstance(each, Run)]
    runs = merging.join_shards((file, each) for file, each in loaded if isinstance(each, Run))
    if (baseline or saved) and sweeps:
        raise UsageError("--baseline and --json are for runs of check, not for sweeps")
    names = [target.name for _, run in runs for target in run.targets]
    known, held = baselines.prepare(baseline, names, update), []
    for file, each in runs:
        gated, said = baselines.apply(each, baseline, known)
        held.append((Path(file).stem, gated))
        for line in said:
            click.echo(line, err=True)
    run = merging.side_by_side(held) if held else None
    try:
        text = formats.render(name, run, sweeps)
        click.echo(text if name == "terminal" else text.encode(errors="backslashreplace"))
    finally:
        formats.write(outputs, run, sweeps)
    sys.exit(1 if not all(sweep.conforms for sweep in sweeps) else run.status if run else 0)
