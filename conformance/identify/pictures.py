"""Reading a PNG or a JPEG, through Pillow. What cannot be read rightly is refused by name."""

import warnings
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from opconform.conformance.cases.ids import MAX_ELEMENTS
from opconform.errors import UsageError, describe
from opconform.spec.dtypes import Array

SUFFIXES = (".png", ".jpg", ".jpeg")
_ORIENTATION = 0x0112
_GREY = ("1", "L", "LA")


@dataclass(frozen=True)
class Picture:
    """`values` are (height, width, 3), or (height, width) if grey, and as they are stored.

    `upright` has them as a viewer shows them, where EXIF says to turn them.
    """

    values: Array
    upright: Array | None = None
    is_translucent: bool = False
    notes: list[str] = field(default_factory=list)


def _check(path: Path, image: Any, role: str) -> None:
    if image.format not in ("PNG", "JPEG", "MPO"):
        raise UsageError(f"{path} is {image.format}, which is not read: save it as PNG")
    if image.format != "PNG" and role == "output":
        raise UsageError(f"{path} is a JPEG, which has lost the exact values: save a PNG or .npy")
    # Pillow would quietly keep only the high byte of 16-bit colour.
    if image.mode.startswith("I") or any(";16" in str(tile[3]) for tile in image.tile):
        raise UsageError(f"{path} is a 16-bit PNG, which is not read: save 8 bits, or .npy")
    if image.mode not in (*_GREY, "P", "PA", "RGB", "RGBA"):
        raise UsageError(f"{path} is {image.mode}, which is not read: save it as RGB")
    if image.format == "PNG" and getattr(image, "n_frames", 1) > 1:
        raise UsageError(f"{path} is an animated PNG, which is not read: save one frame")
    if 3 * image.width * image.height > MAX_ELEMENTS:
        raise UsageError(f"{path} has more than the limit of {MAX_ELEMENTS // 3:,} pixels")


def _picture(path: Path, image: Any) -> Picture:
    from PIL import ImageOps

    notes, is_translucent = [], False
    if image.mode in ("P", "PA"):
        notes.append(f"{path} has a palette, and was read as RGB.")
    mode = "L" if image.mode in _GREY else "RGB"
    opaque = image
    if image.has_transparency_data:
        opaque = image.convert(f"{mode}A")
        is_translucent = opaque.getextrema()[-1][0] < 255
        notes.append(f"The alpha channel of {path} was dropped.")
    opaque = opaque.convert(mode)
    upright = None
    if image.getexif().get(_ORIENTATION, 1) in range(2, 9):
        upright = np.asarray(ImageOps.exif_transpose(opaque))
    return Picture(np.asarray(opaque), upright, is_translucent, notes)


def read(path: Path, role: str) -> Picture:
    """Raises UsageError, with the cause."""
    if not path.is_file():
        raise UsageError(f"{path}: no such file")
    if not find_spec("PIL"):
        raise UsageError(f'reading {path} needs Pillow: pip install ".[pillow]"')
    from PIL import Image

    try:
        # Our own limit is checked, and damaged EXIF data is no orientation.
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            _check(path, image, role)
            return _picture(path, image)
    except (UsageError, PermissionError):
        raise
    except Exception as error:  # a damaged file fails in many ways
        cause = f"it is truncated, or is no PNG or JPEG ({describe(error)})"
        raise UsageError(f"cannot read {path}: {cause}") from None
