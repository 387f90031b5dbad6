"""The command line. Each command imports what it needs, so that `--help` waits for nothing."""

import os
import signal
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from opconform import __version__
from opconform.implementations.errors import UsageError

_MOST_DEFAULT_JOBS = 8


class _Commands(click.Group):
    """Exit status 1 means that a target diverges, so nothing else may end with it."""

    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except (UsageError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(128 + signal.SIGINT)
        except Exception:
            click.echo(f"{traceback.format_exc()}This is a bug in opconform.", err=True)
            ctx.exit(2)


def _progress(steps: Iterable[Any], name: str, count: int) -> Iterable[Any]:
    from tqdm import tqdm

    from opconform.reports.terminal import plain

    shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    return tqdm(steps, plain(name), count, leave=False, disable=None, bar_format=shape)


def _default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_JOBS)


def _seconds(ctx: click.Context, parameter: click.Parameter, value: float) -> float:
    if not value > 0:
        raise click.BadParameter(f"{value} is not a positive number of seconds")
    return value


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="opconform")
def main() -> None:
    """Does a resize, pad or fill kernel do what PyTorch does, and if not, why?

    Exit status 0: it conforms. 1: it diverges. 2: the command could not run.
    """


@main.command()
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@click.option(
    "--tier",
    type=click.Choice(["quick", "full"], case_sensitive=False),
    default="quick",
    help="quick (the default) is for every commit, full for a nightly run.",
)
@click.option("-k", "keywords", metavar="EXPR", help='Select, as in "bilinear and not float16".')
@click.option("--case", "ids", metavar="ID", multiple=True, help="Run this case. May be repeated.")
@click.option("--sample", type=click.IntRange(1), metavar="N", help="Run N cases of all kinds.")
@click.option("--array", metavar="LIB", help="Hand over torch, torch:DEVICE, jax or cupy arrays.")
@click.option(
    "--json",
    "saved",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Save the run.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    default=_default_jobs,
    metavar="N",
    help=f"Worker processes. The default is one per core, up to {_MOST_DEFAULT_JOBS}.",
)
@click.option(
    "--timeout",
    default=20.0,
    callback=_seconds,
    metavar="SECONDS",
    show_default=True,
    help="The longest that a target may take over one case.",
)
@click.option("--seed", default=0, metavar="N", help="Draw other shapes and data.")
def check(
    targets: tuple[str, ...],
    tier: str,
    keywords: str | None,
    ids: tuple[str, ...],
    sample: int | None,
    array: str | None,
    saved: Path | None,
    jobs: int,
    timeout: float,
    seed: int,
) -> None:
    """Run targets through the matrix, judged against PyTorch.

    A TARGET is a built-in name, a Python file or module, or module:function. With none, the
    reference, JAX and CuPy kernels run.
    """
    from opconform import files
    from opconform.conformance import runner
    from opconform.conformance.selection import Selection
    from opconform.implementations.builtin import default_targets
    from opconform.implementations.targets import Source
    from opconform.reports import terminal

    selection = Selection.parse(tier, seed, keywords, ids, sample)
    if saved:
        files.check_writable(saved)
    names, notes = (targets, []) if targets else default_targets()
    sources = [Source(name, array and array.lower()) for name in dict.fromkeys(names)]
    settings = runner.Settings(jobs=jobs, timeout=timeout, progress=_progress)
    run = runner.check(sources, selection, settings, notes)
    try:
        click.echo(terminal.render(run))
    finally:
        if saved:
            files.write_json(saved, run)
    sys.exit(0 if run.conforms else 1)


@main.command()
def targets() -> None:
    """List the built-in targets, and what is missing for each."""
    from tabulate import tabulate

    from opconform.implementations.builtin import BUILTINS

    rows = [
        (name, builtin.about, f"needs {need}" if (need := builtin.missing()) else "ready")
        for name, builtin in BUILTINS.items()
    ]
    click.echo(tabulate(rows, ["target", "what runs", "here"], maxcolwidths=[None, 40, 44]))


@main.command()
@click.argument("rule", required=False)
@click.option("--markdown", is_flag=True, help="Print the spec page of the docs.")
def spec(rule: str | None, markdown: bool) -> None:
    """Print the rules: all, one, or those under a prefix such as resize.nearest."""
    from opconform.conformance.ids import choice
    from opconform.reports import rulebook
    from opconform.spec.rules import rules

    chosen = list(rules().values())
    if rule is not None:
        prefixes = {id.rsplit(".", cut)[0]: None for id in rules() for cut in (2, 1, 0)}
        prefix = choice(rule.strip().lower().rstrip("."), prefixes, "rule")
        chosen = [each for each in chosen if f"{each.id}.".startswith(f"{prefix}.")]
    click.echo(rulebook.markdown(chosen) if markdown else rulebook.text(chosen))
