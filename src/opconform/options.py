"""The options that several commands share."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import click

from opconform import console

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

_MOST_DEFAULT_JOBS = 8
DEFAULT_TIMEOUT = 20.0
DEFAULT_TOLERANCE = 1e-3
# The limits of a search, and the most of a diagnosis. The most is a week.
LEAST_SEARCH, MOST_SECONDS = 0.001, 604_800.0
OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


def together(*options: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


def progress(steps: Iterable[Any], name: str, count: int) -> Iterable[Any]:
    """On standard error: a bar if that is a terminal, and otherwise a line now and then."""
    from opconform.reports.wording import plain

    if not (sys.stderr and sys.stderr.isatty()):
        return console.logged(steps, plain(name), count)

    from tqdm import tqdm

    shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    return tqdm(steps, plain(name), count, leave=False, bar_format=shape)


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_JOBS)


def _seconds(ctx: click.Context, parameter: click.Parameter, value: float) -> float:
    if not value > 0:
        raise click.BadParameter(f"{value} is not a positive number of seconds")
    return value


def _between(least: float, most: float) -> Callable[..., float | None]:
    """Unlike click's FloatRange, it refuses NaN."""

    def check(ctx: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
        if value is not None and not least <= value <= most:
            raise click.BadParameter(f"expected {least:g} to {most:g} seconds, not {value:g}")
        return value

    return check


def _lower(ctx: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    return value and value.strip().lower()


convention = click.option(
    "--convention",
    metavar="NAME",
    callback=_lower,
    help="Hold the target's resize to this library's convention instead of PyTorch.",
)


def selecting_among(*tiers: str) -> Decorator:
    return together(
        click.option(
            "--tier",
            type=click.Choice(tiers, case_sensitive=False),
            default="quick",
            help="quick (the default) is for every commit, full for a nightly run."
            + (" limits goes past 2^31 elements." if "limits" in tiers else "")
            + (" none leaves only your own cases, and a search." if "none" in tiers else ""),
        ),
        click.option(
            "-k", "keywords", metavar="EXPR", help='Select, as in "bilinear and not uint8".'
        ),
        click.option(
            "--case", "ids", metavar="ID", multiple=True, help="This case. May be repeated."
        ),
        click.option("--sample", type=click.IntRange(1), metavar="N", help="N cases of all kinds."),
        click.option("--seed", default=0, metavar="N", help="Draw other shapes and data."),
    )


selecting = selecting_among("quick", "full")
allowing = click.option(
    "--allow",
    type=click.Choice(["accumulate=float16", "integer=rounded"], case_sensitive=False),
    multiple=True,
    help="Excuse this less precise arithmetic, by the bound derived for it.",
)
strictness = click.option(
    "--strict/--no-strict",
    help="Excuse nothing: accept only the answer of the PyTorch that ran.",
)
searching = click.option(
    "--search",
    type=float,
    callback=_between(LEAST_SEARCH, MOST_SECONDS),
    metavar="SECONDS",
    help="After the matrix, draw fresh cases for this long.",
)
diagnosing = click.option(
    "--diagnosis-time",
    type=float,
    callback=_between(0, MOST_SECONDS),
    metavar="SECONDS",
    help="The longest that the experiments on one cell's failures may take. The default is 60.",
)
reproducing = click.option(
    "--repro",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write a script for each finding into this folder.",
)
running = together(
    click.option(
        "--jobs",
        type=click.IntRange(1, 256),
        default=default_jobs,
        metavar="N",
        help=f"Worker processes. The default is one per core, up to {_MOST_DEFAULT_JOBS}.",
    ),
    click.option(
        "--timeout",
        default=DEFAULT_TIMEOUT,
        callback=_seconds,
        metavar="SECONDS",
        show_default=True,
        help="The longest that a target may take over one case.",
    ),
)
saving = click.option("--json", "saved", type=OUTPUT_FILE, help="Save the result as JSON.")
gating = together(
    click.option(
        "--baseline",
        type=OUTPUT_FILE,
        help="Fail only where the run differs from the findings recorded here.",
    ),
    click.option("--update-baseline", "update", is_flag=True, help="Record the run's findings."),
)
