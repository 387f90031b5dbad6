import sys
from pathlib import Path

import click

from opconform import console, options


@click.command("preprocess")
@click.argument("port")
@click.option(
    "--like",
    "original",
    metavar="ORIGINAL",
    required=True,
    help="Another file.py:function, or the name or folder of a Hugging Face image processor.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=options.DEFAULT_TIMEOUT,
    metavar="SECONDS",
    show_default=True,
    help="The longest that either may take over one image.",
)
@options.saving
@click.option("--html", type=options.OUTPUT_FILE, help="Write a page with pictures.")
def command(
    port: str, original: str, timeout: float, saved: Path | None, html: Path | None
) -> None:
    """Say in which step a port of an image pipeline differs from the original.

    PORT is file.py:function, which takes a uint8 RGB array of shape (H, W, 3) and returns an array.
    Exit status 0: it conforms. 1: it differs.
    """
    from opconform import files, outputs
    from opconform.conformance.preprocess.comparison import compare
    from opconform.reports import preprocess_page, preprocess_text

    outputs.check({"json": saved, "html": html})
    found, examples = compare(port, original, timeout)
    try:
        console.echo(preprocess_text.render(found))
    finally:
        if saved:
            files.write_json(saved, found)
        if html:
            page = preprocess_page.render(found, examples)
            files.write(html, page.encode(errors="backslashreplace"))
    sys.exit(1 if found.differs else 0)
