import click

from opconform import console


@click.command("targets")
def command() -> None:
    """List the built-in targets, and what is missing for each."""
    from tabulate import tabulate

    from opconform.implementations.loading.builtin import BUILTINS

    rows = [
        (name, builtin.about, f"needs {need}" if (need := builtin.missing()) else "ready")
        for name, builtin in BUILTINS.items()
    ]
    console.echo(tabulate(rows, ["target", "what runs", "here"], maxcolwidths=[None, 40, 44]))
