import json
import shlex
from pathlib import Path

import click

from opconform import __version__, console, options

# The whole quick tier would take several gigabytes.
_DEFAULT_SAMPLE = 500


@click.command("vectors")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@options.selecting
@options.convention
def command(
    folder: Path,
    tier: str,
    keywords: str | None,
    ids: tuple[str, ...],
    sample: int | None,
    seed: int,
    convention: str | None,
) -> None:
    """Export cases as .npy files with a manifest, for a device that has no Python.

    Unless --sample or --case says otherwise, it takes a sample of 500 of the selected cases.
    Pools and grid_sample are exported where -k or --case names them, as in -k "pool or grid".
    """
    from opconform import files
    from opconform.conformance.selection.selection import Selection
    from opconform.conformance.vectors import choosing, export, manifest
    from opconform.reports.wording import counted

    sample = sample or (None if ids else _DEFAULT_SAMPLE)
    chosen = choosing.choose(Selection.parse(tier, seed, keywords, ids, sample, convention))
    version, entries = export.export(folder, chosen.cases, typical=not ids)
    seal = manifest.seal([entry["digest"] for entry in entries])
    content = {"format": version, "opconform": __version__, "seal": seal, "cases": entries}
    files.write(folder / manifest.NAME, json.dumps(content, indent=1, allow_nan=False).encode())
    megabytes = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
    if chosen.sampled_from:
        console.echo(
            f"A sample of {sample:,} of the {chosen.sampled_from:,} selected cases, "
            "with the cases that help to name a cause."
        )
    if chosen.left_out:
        families = " or ".join(chosen.left_out)
        console.echo(f'Newer operators are left out unless -k names them, as in -k "{families}".')
    if version > 1:
        console.echo(f"A program needs version {version} of the protocol for these.")
    console.echo(
        f"Wrote {counted(len(entries))} to {folder} ({megabytes:.1f} MB).\n"
        f"Save each result where {manifest.NAME} says, then run: "
        f"opconform grade {shlex.quote(str(folder))}"
    )
