"""The options that say how a target is loaded."""

from typing import TYPE_CHECKING

import click

from opconform.options import together

if TYPE_CHECKING:
    from opconform.implementations.loading.source import Source

ggml_lib = click.option(
    "--ggml-lib",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False),
    help="For ggml: the folder of your own build's shared libraries.",
)
options = together(
    click.option(
        "--array", metavar="LIB", help="Hand over torch, torch:DEVICE, jax or cupy arrays."
    ),
    ggml_lib,
)


def source(
    text: str, *, by_convention: bool = False, array: str | None = None, ggml_lib: str | None = None
) -> "Source":
    """A target, given the values of `options` by name."""
    from opconform.implementations.loading.source import Source

    return Source(text, array and array.lower(), by_convention, ggml_lib)
