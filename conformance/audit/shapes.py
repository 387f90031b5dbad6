"""What --shape says, and the shapes that it gives to all the inputs of a model."""

import math
import re
from collections.abc import Sequence

from opconform.conformance.cases.ids import shape_text
from opconform.errors import UsageError
from opconform.spec.dtypes import Shape

MAX_ELEMENTS = 2**28


def parse_shapes(text: str) -> tuple[Shape, ...]:
    """`1x3x64x64` or `1,3,64,64` is one shape, and `1x3x64x64,1x64x64` one for each input."""
    cleaned = re.sub(r"[\s()\[\]]", "", text.lower()).replace("\u00d7", "x").strip(",")
    parts = cleaned.split(",") if "x" in cleaned else [cleaned.replace(",", "x")]
    if not all(re.fullmatch(r"[1-9]\d{0,8}(x[1-9]\d{0,8}){0,7}", part) for part in parts):
        raise UsageError(f"--shape {text[:80]!r} is not positive lengths, such as 1x3x256x256")
    return tuple(tuple(map(int, part.split("x"))) for part in parts)


def shapes_text(shapes: Sequence[Shape]) -> str:
    return ",".join(map(shape_text, shapes))


def _following(old: Shape, first: Shape, new_first: Shape) -> Shape:
    """An input changes where it has the first one's length: in its batch, and in its last axes."""
    new = list(old)
    for back in range(1, min(len(old), len(first))):
        if old[-back] == first[-back]:
            new[-back] = new_first[-back]
    if old and first and old[0] == first[0]:
        new[0] = new_first[0]
    return tuple(new)


def other_shapes(example: Sequence[Shape], given: Sequence[Shape]) -> list[Shape]:
    """A short shape sets the last axes, and inputs that are given none follow the first."""
    named = f"--shape {shapes_text(given)}"
    pairs = list(zip(example, given, strict=False))
    if len(given) > len(example) or any(len(new) > len(old) or 0 in old for old, new in pairs):
        raise UsageError(f"{named} does not fit the example inputs, {shapes_text(example)}")
    shapes = [(*old[: len(old) - len(new)], *new) for old, new in pairs] or [example[0]]
    shapes += [_following(old, example[0], shapes[0]) for old in example[len(shapes) :]]
    if given and max(map(math.prod, shapes)) > MAX_ELEMENTS:
        raise UsageError(f"{named} is past the limit of {MAX_ELEMENTS:,} elements in an input")
    return shapes
