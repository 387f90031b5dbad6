import sys
from pathlib import Path
from typing import Any

import click

from opconform import console, formats, loading, options
from opconform.conformance.workers import starting


@click.command("audit")
@click.argument("model")
@click.option(
    "--on",
    metavar="TARGET",
    multiple=True,
    required=True,
    help="A converter, such as onnx/onnxruntime, or any other target. May be repeated.",
)
@click.option(
    "--shape",
    "shapes",
    metavar="SHAPE",
    multiple=True,
    help="Another input shape, as in 1x3x256x256, for one dynamic export. May be repeated.",
)
@click.option(
    "--tolerance",
    default=options.DEFAULT_TOLERANCE,
    metavar="SHARE",
    show_default=True,
    help="The largest error of the whole model, as a share of its largest output.",
)
@click.option(
    "--fix", type=options.OUTPUT_FILE, help="Write a Python file that mends the wrong calls."
)
@options.gating
@loading.options
@options.running
@options.diagnosing
@options.saving
@formats.options
def command(model: str, saved: Path | None, **given: Any) -> None:
    """Find the calls of a model that its export gets wrong.

    MODEL is file.py:function or module:function, which returns a torch.nn.Module and its example
    inputs, as a tuple or a dict. Each resize, pad, fill, pool and grid_sample that it calls is
    replayed through each TARGET, and so is the whole model.

    Exit status 0: all agree with PyTorch. 1: some differ, or do not convert.
    """
    starting.context()  # PyTorch loads on another core, while this process imports the rest

    from opconform import auditing
    from opconform.reports import audit_text

    paths = {"json": saved} | {name: given.pop(name) for name in formats.NAMES[1:]}
    with console.stoppable("Stopped: the audit is unfinished, and nothing was written.") as stop:
        found, said = auditing.run(
            model, written=paths, progress=options.progress, stop=stop, **given
        )
        try:
            console.echo("\n".join([audit_text.render(found), *said]))
        finally:
            formats.write(paths, found)
    sys.exit(found.status)
