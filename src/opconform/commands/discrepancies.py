import re
import sys
from dataclasses import replace
from pathlib import Path

import click

from opconform import console, options


@click.command("discrepancies")
@click.argument("names", metavar="[SYSTEM]...", nargs=-1)
@click.option("--output", type=options.OUTPUT_FILE, required=True, help="The page to write.")
@click.option("--update", is_flag=True, help="Keep what the page has of the other systems.")
@click.option(
    "--scripts",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the script that confirms each finding.",
)
@click.option("-k", "keywords", metavar="EXPR", help="Check only these cases.")
@click.option("--max", "limit", type=click.IntRange(1, 64), metavar="N", help="A shorter sweep.")
@options.running
@options.diagnosing
def command(
    names: tuple[str, ...],
    output: Path,
    update: bool,
    scripts: Path | None,
    keywords: str | None,
    limit: int | None,
    jobs: int,
    timeout: float,
    diagnosis_time: float | None,
) -> None:
    """Write a page on how each installed library differs from PyTorch.

    It prints the page's headline table. Exit status 1: a finding was left out of the page,
    because a script that calls the library directly did not confirm it.
    """
    from opconform import files, outputs
    from opconform.conformance.discrepancies.survey import SYSTEMS, survey
    from opconform.conformance.runner import RunOptions, environment
    from opconform.conformance.selection.selection import Selection
    from opconform.conformance.typed import choice
    from opconform.errors import UsageError
    from opconform.implementations.loading.builtin import BUILTINS
    from opconform.implementations.loading.source import Source
    from opconform.reports import discrepancies

    outputs.check({"output": output})
    selection = Selection.parse("quick", 0, keywords, (), None)
    absent = [] if names else [name for name in SYSTEMS if BUILTINS[name].missing()]
    chosen = [choice(name, SYSTEMS, "system") for name in names or SYSTEMS if name not in absent]
    for name in chosen:
        Source(name).check()
    if scripts:
        scripts.mkdir(parents=True, exist_ok=True)
    running = RunOptions(jobs=jobs, timeout=timeout, progress=options.progress)
    if diagnosis_time is not None:
        running = replace(running, diagnosis_time=diagnosis_time)
    before = ""
    if update:
        if not output.is_file():
            raise UsageError(f"--update needs the page {output}, which does not exist")
        before = output.read_text("utf-8-sig", errors="replace")
        with running.pool(Source("torch"), 1) as pool:
            if not discrepancies.is_from(before, environment(pool.installed)):
                raise UsageError(
                    f"{output} is not a page of these versions on this kind of machine, so its "
                    "other systems cannot be kept: write it anew, without --update"
                )
    surveys = {name: survey(name, selection, limit, running) for name in dict.fromkeys(chosen)}
    entries = {name: discrepancies.entry(name, found) for name, found in surveys.items()}
    if update:
        every = discrepancies.entries_of(before) | entries
        entries = {name: every[name] for name in SYSTEMS if name in every}
        absent = [name for name in discrepancies.absent_in(before) if name not in entries]
    page = discrepancies.page(entries, surveys[chosen[0]].run.environment, absent)
    files.write(output, page.encode())
    console.echo(discrepancies.headline(entries))
    for name, found in surveys.items():
        for number, each in enumerate(found.discrepancies, 1):
            if scripts:
                stem = f"{re.sub('[:/]', '-', name)}-{number}-{each.finding.cause}"
                outputs.check_replaceable("scripts", scripts / f"{stem}.py", "script")
                files.write(scripts / f"{stem}.py", each.script.encode())
            if not each.confirmed:
                click.echo(f"Not confirmed: {each.finding.replay}", err=True)
    confirmed = (each.confirmed for found in surveys.values() for each in found.discrepancies)
    sys.exit(0 if all(confirmed) else 1)
