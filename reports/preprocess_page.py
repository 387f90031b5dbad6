"""The comparison of a port with its original, as one HTML file with pictures of the difference."""

import base64
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from opconform.conformance.identify.pipeline import layouts, words
from opconform.conformance.identify.pipeline.steps import Pipeline
from opconform.conformance.preprocess.comparison import Comparison, Example
from opconform.conformance.preprocess.trials import errors
from opconform.conformance.results.record import today
from opconform.reports import frame, preprocess_text
from opconform.spec.dtypes import Array

_LONGEST = 448


@dataclass(frozen=True)
class Panel:
    caption: str
    source: str


def _png(planes: Array) -> str:
    """As a data address. Pillow is an extra, which a port in OpenCV does not need."""
    pixels = np.moveaxis(planes[np.arange(3) % len(planes)], 0, -1)
    pixels = np.nan_to_num(pixels).clip(0, 255).round().astype(np.uint8)
    height, width, _ = pixels.shape
    rows = np.pad(pixels.reshape(height, -1), [(0, 0), (1, 0)])
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows.tobytes()),
        b"IEND",
    )
    parts = [(len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks]
    return (
        "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(parts)).decode()
    )


def _planes(values: Array) -> Array | None:
    """As a reader of the shape would take them. Tiles are laid side by side."""
    if values.ndim == 4 and values.size:
        tiles = [each for each in map(_planes, values[:16]) if each is not None]
        return np.concatenate(tiles, axis=2) if tiles else None
    layout = layouts.upright(values.shape)
    return layout.planes(values) if layout and values.size else None


def _reduced(planes: Array, how: np.ufunc | None = None) -> Array:
    """With `how`, each block is reduced, so that a thin line of errors is not skipped."""
    every = (max(planes.shape[1:]) - 1) // _LONGEST + 1
    for axis in (1, 2):
        starts = np.arange(0, planes.shape[axis], every)
        planes = how.reduceat(planes, starts, axis) if how else planes.take(starts, axis)
    return planes


@np.errstate(all="ignore")
def _levels(planes: Array, original: Pipeline | None) -> Array:
    planes = _reduced(planes).astype(float)
    if original is None:
        finite = np.nan_to_num(planes, posinf=0, neginf=0)
        return np.asarray((planes - finite.min()) * 255 / np.ptp(finite))
    scale, offset = (np.resize(e, (len(planes), 1, 1)) for e in (original.scale, original.offset))
    return np.asarray((planes - offset) / scale)


def panels(example: Example) -> Iterator[Panel]:
    sketch, original = example.trial.sketch, example.trial.original
    yield Panel(f"the image, {words.size(sketch.size)}", _png(_reduced(sketch.planes())))
    for name, values in (("the original", example.original), ("the port", example.port)):
        if (planes := _planes(values)) is not None:
            yield Panel(f"{name}, {values.shape}", _png(_levels(planes, original)))
    if example.port.shape != example.original.shape:
        return
    found: Array | None = errors(example.port, example.original, original)
    if found is not None and (found := found if original else _planes(found)) is not None:
        worst = _reduced(np.nan_to_num(found, nan=255, posinf=255), np.maximum).max(axis=0)
        largest = max(float(worst.max()), 1.0)
        # From white to the page's red.
        shaded = 255 - np.sqrt(worst / largest) * (255 - np.array([179, 32, 28])[:, None, None])
        yield Panel(f"the difference: white is 0, red is {largest:.3g}", _png(shaded))


def render(found: Comparison, examples: Sequence[Example]) -> str:
    return frame.render(
        "preprocess.html",
        title=f"{found.port.name} {preprocess_text.verdict(found)}",
        date=today(),
        found=found,
        panels={each.step: list(panels(each)) for each in examples},
        text=preprocess_text,
    )
