import sys
from pathlib import Path

import click

from opconform import console, formats, options


@click.command("report")
@click.argument("paths", metavar="RUN.json...", nargs=-1, required=True, type=Path)
@click.option(
    "--format",
    "name",
    type=click.Choice([*formats.NAMES, "support"], case_sensitive=False),
    default="terminal",
    help="What to print. The default is terminal. support is a table for a README.",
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
    **reports: Path | None,
) -> None:
    """Render saved runs and sweeps, or an audit.

    Shards are merged into the run that they split, and other runs are shown side by side. The
    exit status is that of the runs.
    """
    from opconform import baselines, outputs
    from opconform.conformance.audit.record import Audit
    from opconform.conformance.results import merging
    from opconform.conformance.results.record import Run
    from opconform.conformance.sweep.run import Sweep
    from opconform.errors import UsageError
    from opconform.saved import load

    written = {"json": saved, **reports}
    outputs.check(written, [*paths, baseline])
    loaded = [(str(path), load(path)) for path in paths]
    audit = next((each for _, each in loaded if isinstance(each, Audit)), None)
    if audit and (len(loaded) > 1 or name == "support"):
        raise UsageError("an audit is reported alone, and has no table of support")
    sweeps = [each for _, each in loaded if isinstance(each, Sweep)]
    runs = merging.join_shards((file, each) for file, each in loaded if isinstance(each, Run))
    if audit:
        runs = [("", audit.run)]
    if (baseline or saved) and sweeps:
        raise UsageError("--baseline and --json are for runs of check, not for sweeps")
    if name == "support" and not runs:
        raise UsageError("--format support is for runs of check, not for sweeps")
    names = [target.name for _, run in runs for target in run.targets]
    known, held = baselines.prepare(baseline, names, update), []
    for file, each in runs:
        gated, said = baselines.apply(baselines.hold_anew(each), baseline, known)
        held.append((Path(file).stem, gated))
        for line in said:
            click.echo(line, err=True)
    run: Run | Audit | None = merging.side_by_side(held) if held else None
    if audit:
        run = audit.with_gates(held[0][1])
    try:
        text = formats.render(name, run, sweeps)
        console.echo(text if name == "terminal" else text.encode(errors="backslashreplace"))
    finally:
        formats.write(written, run, sweeps)
    statuses = {each.status for each in (run, *sweeps) if each}
    sys.exit(min(statuses - {0}, default=0))
