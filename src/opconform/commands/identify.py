import sys
from pathlib import Path
from typing import Any

import click

from opconform import console, loading, options


@click.command("identify")
@click.argument("subject", metavar="[TARGET | PROBE_DIR]", required=False)
@click.option(
    "--input", "before", metavar="FILE", help="An image, or the dump of a resize's input."
)
@click.option("--output", "after", metavar="FILE", help="What was made of it.")
@click.option(
    "--shape",
    "shapes",
    metavar="SHAPE",
    multiple=True,
    help="Of a raw file. Give it twice, the input's first, if both are raw.",
)
@click.option("--dtype", "dtypes", metavar="DTYPE", multiple=True, help="Of raw files, as f32.")
@click.option(
    "--layout",
    type=click.Choice(["nchw", "nhwc", "ggml"], case_sensitive=False),
    help="The order of the axes. ggml lists the innermost first. By default the shapes decide.",
)
@loading.options
@options.saving
def command(
    subject: str | None,
    before: str | None,
    after: str | None,
    shapes: tuple[str, ...],
    dtypes: tuple[str, ...],
    layout: str | None,
    saved: Path | None,
    **how: Any,
) -> None:
    """Name the convention of a live target, of two dumps, or of probes that came back.

    A dump is .npy, .npz, .pt, .safetensors, .png, .jpg or raw bytes; FILE:NAME picks one of several
    arrays. From an image and its result, any crop, padding and normalization are recovered too.
    Exit status 0: some PyTorch call reproduces the resize, in every mode. 1: none does.
    """
    from opconform import files, outputs
    from opconform.conformance.identify import probes, subjects
    from opconform.reports import identification_text

    outputs.check({"json": saved})
    if subject is None and before is not None and after is not None:
        found = subjects.of_dumps((before, after), shapes, dtypes, layout)
    elif subject is None or any((before, after, shapes, dtypes, layout)):
        raise click.UsageError("Give a target, a folder of probes, or both --input and --output.")
    else:
        source, folder = loading.source(subject, **how), Path(subject)
        # A folder can also be a package, or have the name of a built-in target.
        loads = source.builtin or (folder / "__init__.py").exists() or not folder.is_dir()
        if (folder / probes.MANIFEST).exists() or not loads:
            found = subjects.of_probes(folder)
        else:
            found = subjects.of_target(source, options.DEFAULT_TIMEOUT)
    try:
        console.echo(identification_text.render(found))
    finally:
        if saved:
            files.write_json(saved, found)
    is_reproduced = all(each.torch for each in found.modes.values() or [found])
    sys.exit(0 if is_reproduced or found.steps.get("filter") == "none" else 1)
