"""The options that say how a target is loaded."""

from typing import TYPE_CHECKING

import click

from opconform.options import together

if TYPE_CHECKING:
    from opconform.implementations.targets import Source

options = together(
    click.option(
        "--array", metavar="LIB", help="Hand over torch, torch:DEVICE, jax or cupy arrays."
    ),
)


def source(text: str, *, by_convention: bool = False, array: str | None = None) -> "Source":
    """A target, given the values of `options` by name."""
    from opconform.implementations.targets import Source

    return Source(text, array and array.lower(), by_convention)
