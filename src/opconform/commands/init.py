import os
import shlex
from pathlib import Path

import click

from opconform import console

_NEXT = {
    "python": "opconform check my_kernels.py",
    "c": "make && opconform check exec:./kernel",
    "rust": "cargo build --release && opconform check exec:target/release/kernel",
}


@click.command("init")
@click.argument("language", type=click.Choice(list(_NEXT), case_sensitive=False))
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def command(language: str, folder: Path) -> None:
    """Write a starter that passes as it is, with kernels to replace.

    It overwrites nothing.
    """
    from opconform import files
    from opconform.errors import UsageError
    from opconform.implementations import programs

    starter = Path(programs.__file__).parent / "starters" / language
    # A Python starter is stored as .py.in, or tools would take it for a module of this package.
    copies = {
        folder / str(source.relative_to(starter)).removesuffix(".in"): source
        for source in sorted(starter.rglob("*"))
        if source.is_file()
    }
    if taken := [str(path) for path in copies if os.path.lexists(path)]:
        raise UsageError(f"init overwrites nothing, and found {', '.join(taken)}")
    for path, source in copies.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write(path, source.read_bytes())
        console.echo(f"Wrote {path}")
    console.echo(f"\nNext:\n  cd {shlex.quote(str(folder))}\n  {_NEXT[language]}")
