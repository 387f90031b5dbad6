from pathlib import Path

import click

from opconform import console


@click.command("probe")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write a few small inputs that tell all conventions apart, to run on your own device."""
    from opconform import files
    from opconform.conformance.identify import probes
    from opconform.errors import UsageError

    made = dict(probes.files())
    for name, content in made.items():
        if (folder / name).exists() and (folder / name).read_bytes() != content:
            raise UsageError(f"{folder / name} exists and would be overwritten; use a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in made.items():
        files.write(folder / name, content)
    console.echo(made["README.txt"].decode().replace("THIS_FOLDER", str(folder)), nl=False)
