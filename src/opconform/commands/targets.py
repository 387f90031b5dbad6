import click


@click.command("targets")
def command() -> None:
    """List the built-in targets, and what is missing for each."""
    from tabulate import tabulate

    from opconform.implementations.builtin import BUILTINS

    rows = [
        (name, builtin.about, f"needs {need}" if (need := builtin.missing()) else "ready")
        for name, builtin in BUILTINS.items()
    ]
    click.echo(tabulate(rows, ["target", "what runs", "here"], maxcolwidths=[None, 40, 44]))
