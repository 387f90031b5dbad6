"""The formats of a report, and the options that write them to files."""

import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from opconform.options import OUTPUT_FILE, together

if TYPE_CHECKING:
    from opconform.conformance.audit.record import Audit
    from opconform.conformance.results.record import Run
    from opconform.conformance.sweep.run import Sweep

_MODULES = {"markdown": "markdown", "junit": "junit", "html": "page"}
NAMES = ("terminal", *_MODULES)

options = together(
    click.option("--markdown", type=OUTPUT_FILE, help="Write a report for a pull request."),
    click.option("--junit", type=OUTPUT_FILE, help="Write JUnit XML."),
    click.option("--html", type=OUTPUT_FILE, help="Write a page with filters and pictures."),
)


def render(name: str, run: "Run | Audit | None", sweeps: Sequence["Sweep"] = ()) -> str:
    from opconform.conformance.audit.record import Audit
    from opconform.reports import sweep_text, terminal

    if isinstance(run, Audit):
        from opconform.reports.audit_files import FORMATS

        return FORMATS[name](run)
    if name == "terminal":
        return "\n\n".join(
            [*map(terminal.render, filter(None, [run])), *map(sweep_text.render, sweeps)]
        )
    if name == "support" and run:
        from opconform.reports import markdown

        return markdown.supports(run)
    text: str = importlib.import_module(f"opconform.reports.{_MODULES[name]}").render(run, sweeps)
    return text


def write(
    outputs: Mapping[str, Path | None], run: "Run | Audit | None", sweeps: Sequence["Sweep"] = ()
) -> None:
    """`outputs` has a path, or None, for "json" and each format."""
    from opconform import files

    for name, path in outputs.items():
        if path and name == "json":
            files.write_json(path, run)
        elif path:
            files.write(path, f"{render(name, run, sweeps)}\n".encode(errors="backslashreplace"))
