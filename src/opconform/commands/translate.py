import sys
from pathlib import Path

import click

from opconform import console, loading, options

_LIBRARIES = ("onnxruntime", "opencv", "pillow", "ggml", "acl", "jax.image")
_DTYPES = ("float32", "float64", "float16", "uint8")
_ONE_OF = f"[{'|'.join(_LIBRARIES)}]"


def _library(text: str) -> str:
    from opconform.conformance.typed import ALIASES, choice

    word = text.strip().lower()
    return choice(ALIASES.get(word, word), _LIBRARIES, "library")


@click.command("translate")
@click.argument("words", metavar="CALL", nargs=-1, required=True)
@click.option("--to", "target", metavar=_ONE_OF, help="CALL is PyTorch's. Give this library's.")
@click.option("--from", "origin", metavar=_ONE_OF, help="CALL is this library's. Give PyTorch's.")
@click.option("--shape", "typed_shape", metavar="NxCxHxW", help="With --to: run this input too.")
@click.option(
    "--dtype",
    metavar=f"[{'|'.join(_DTYPES)}]",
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
    typed_shape: str | None,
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
    from opconform import files, outputs
    from opconform.conformance.cases.ids import MAX_RANK
    from opconform.conformance.runner import RunOptions
    from opconform.conformance.translate import call_text, translation
    from opconform.conformance.typed import parse_dtype, parse_shape
    from opconform.errors import UsageError
    from opconform.implementations.libraries.equivalents import LIBRARIES
    from opconform.reports.translation import render

    outputs.check({"json": saved})
    target, origin = target and _library(target), origin and _library(origin)
    dtype = parse_dtype(dtype, _DTYPES)
    shape = None if typed_shape is None else parse_shape(typed_shape)
    if shape and (0 in shape or len(shape) > MAX_RANK):
        raise UsageError(f"--shape needs up to {MAX_RANK} positive lengths")
    text, running = " ".join(words), RunOptions(jobs=jobs, timeout=timeout)
    if target and not origin:
        call = call_text.pytorch_call(text)
        found = translation.to_library(target, call, shape, dtype, limit, running, ggml_lib)
    elif origin and not (target or shape):
        fixed = call_text.library_settings(text, LIBRARIES[origin].preset)
        found = translation.from_library(origin, fixed, dtype, limit, running, ggml_lib)
    else:
        raise click.UsageError("give either --to, perhaps with --shape, or --from")
    console.echo(render(found))
    if saved:
        files.write_json(saved, found)
    sys.exit(0 if found.is_identical else 1)
