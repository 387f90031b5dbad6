import re
import sys
from pathlib import Path

import click

from opconform import loading, options

_LIBRARY = click.Choice(
    ["onnxruntime", "opencv", "pillow", "ggml", "acl", "jax.image"], case_sensitive=False
)


def _shape(
    ctx: click.Context, parameter: click.Parameter, text: str | None
) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"[(\[ ]*[1-9]\d{0,8}( *[x, ] *[1-9]\d{0,8}){0,7}[,)\] ]*", text):
        raise click.BadParameter("expected up to 8 positive lengths, as in 1x3x224x224")
    return tuple(map(int, re.findall(r"\d+", text)))


@click.command("translate")
@click.argument("words", metavar="CALL", nargs=-1, required=True)
@click.option("--to", "target", type=_LIBRARY, help="CALL is PyTorch's. Give this library's.")
@click.option("--from", "origin", type=_LIBRARY, help="CALL is this library's. Give PyTorch's.")
@click.option("--shape", callback=_shape, metavar="NxCxHxW", help="With --to: run this input too.")
@click.option(
    "--dtype",
    type=click.Choice(["float32", "float64", "float16", "uint8"], case_sensitive=False),
    default="float32",
    show_default=True,
)
@click.option(
    "--max",
    "limit",
    type=click.IntRange(2, 256),
    metavar="N",
    help="The longest length to run. The default is 64, and 12 for jax.image.",
)
@loading.ggml_lib
@options.running
@options.saving
def command(
    words: tuple[str, ...],
    target: str | None,
    origin: str | None,
    shape: tuple[int, ...] | None,
    dtype: str,
    limit: int | None,
    ggml_lib: str | None,
    jobs: int,
    timeout: float,
    saved: Path | None,
) -> None:
    """Give another library's settings for a PyTorch call, or the reverse, and run both.

    \b
    CALL is a line of Python, or NAME=VALUE words:
      opconform translate --to opencv "F.interpolate(x, size=(h, w), mode='bicubic')"
      opconform translate --to onnxruntime mode=bilinear align_corners=True
      opconform translate --from pillow "image.resize(size, Image.BILINEAR)"
    """
    from opconform import files
    from opconform.conformance import call_text, translation
    from opconform.conformance.runner import Settings
    from opconform.implementations.libraries.equivalents import LIBRARIES
    from opconform.reports.translation import render

    if saved:
        files.check_writable(saved)
    text, settings = " ".join(words), Settings(jobs=jobs, timeout=timeout)
    if target and not origin:
        call = call_text.pytorch_call(text)
        found = translation.to_library(target, call, shape, dtype, limit, settings, ggml_lib)
    elif origin and not (target or shape):
        fixed = call_text.library_settings(text, LIBRARIES[origin].preset)
        found = translation.from_library(origin, fixed, dtype, limit, settings, ggml_lib)
    else:
        raise click.UsageError("give either --to, perhaps with --shape, or --from")
    click.echo(render(found))
    if saved:
        files.write_json(saved, found)
    sys.exit(0 if found.is_identical else 1)
