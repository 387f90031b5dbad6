import sys
from pathlib import Path

import click

from opconform import console


@click.command("diff")
@click.argument("old", metavar="OLD.json", type=Path)
@click.argument("new", metavar="NEW.json", type=Path)
def command(old: Path, new: Path) -> None:
    """Show what changed between two saved runs or audits: findings, quirks and versions.

    Exit status 0: the same findings in the same cells. 1: the runs differ.
    """
    from opconform.conformance.audit.record import Audit
    from opconform.conformance.results.record import Run
    from opconform.errors import UsageError
    from opconform.reports import comparison
    from opconform.saved import load

    before, now = load(old), load(new)
    if isinstance(before, Audit) and isinstance(now, Audit):
        before, now = before.run, now.run
    if not (isinstance(before, Run) and isinstance(now, Run)):
        raise UsageError("diff compares two runs of check or two audits, not sweeps")
    text, differ = comparison.render(before, now)
    console.echo(text)
    sys.exit(int(differ))
