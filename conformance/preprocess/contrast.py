"""The steps in which the port's pipeline differs from the original's, on one image.

A step is not blamed for what follows from another. A size that is one off moves a centre crop,
so crops are then compared by their rules.
"""

from dataclasses import replace

import numpy as np

from opconform.conformance.identify.pipeline import words
from opconform.conformance.identify.pipeline.confirmation import SLIGHT
from opconform.conformance.identify.pipeline.fitter import same_tables
from opconform.conformance.identify.pipeline.steps import Pipeline
from opconform.conformance.preprocess.frames import Window, anchored
from opconform.conformance.preprocess.side import Side, late, with_filter
from opconform.conformance.preprocess.trials import FEW
from opconform.spec.dtypes import Array

# In levels: no two correct uint8 resizes differ by more, whichever axis each takes first.
MOST_BY_ROUNDING = 2.5


def same_start(port: Pipeline, original: Pipeline) -> bool:
    """Whether both resizes are given the same part of the image."""
    pairs = zip(port.spans, original.spans, strict=True)
    return all((a.start, a.length) == (b.start, b.length) for a, b in pairs)


def _size(port: Pipeline, original: Pipeline) -> bool:
    if port.resized == original.resized or same_start(port, original):
        return port.resized != original.resized
    # What the whole image would come to, with a pixel to spare on either side of each resize.
    for a, b in zip(port.spans, original.spans, strict=True):
        ours, theirs = (each.source * each.resized / each.length for each in (a, b))
        if abs(ours - theirs) > 1 + ours / a.length + theirs / b.length:
            return True
    return False


def _breaks(window: Window, rules: Side, step: str, axis: int) -> bool:
    """Whether no rule of the other side would have placed it there."""
    amounts = window.amounts(step)
    anchors = rules.late.anchors(step, axis)
    return (
        any(amounts)
        and bool(anchors)
        and all(anchored(anchor, window.slack) != amounts[0] for anchor in anchors)
    )


def _framing(step: str, port: Pipeline, original: Pipeline, sides: tuple[Side, Side]) -> bool:
    """Whether the crops differ, or the amounts of padding."""
    for a, b in zip(port.spans, original.spans, strict=True):
        if step == "pad" and a.early_margins != b.early_margins:
            return True
        cuts = [(max(s.start, 0), min(s.start + s.length, s.source)) for s in (a, b)]
        if step == "crop" and cuts[0] != cuts[1]:
            return True
    other = "pad" if step == "crop" else "crop"
    for axis, (ours, theirs) in enumerate(zip(late(port), late(original), strict=True)):
        if not any(ours.amounts(step) + theirs.amounts(step)):
            continue
        if ours.given == theirs.given and same_start(port, original):
            differs = ours.amounts(step) != theirs.amounts(step)
        elif sides[0].does(step) != sides[1].does(step):
            # A crop to a size that the resize has just missed pads, and the other way round.
            differs = not all(side.does(other) for side in sides)
        else:
            shared = set(sides[0].late.extents) & set(sides[1].late.extents)
            differs = (ours.size != theirs.size and not shared) or (
                _breaks(ours, sides[1], step, axis) or _breaks(theirs, sides[0], step, axis)
            )
        if differs:
            return True
    return False


def _pad_value(port: Pipeline, original: Pipeline) -> bool:
    """It is the same if it is so as a level, as a colour of the image, or in the result."""
    if port.padding is None or original.padding is None:
        return False
    if "constant" not in (port.padding.mode, original.padding.mode):
        return port.padding.mode != original.padding.mode
    if port.padding.mode != original.padding.mode:
        return True
    count = len(original.channels)
    ours, theirs = np.resize(port.padding.levels, count), np.array(original.padding.levels)
    stored = ours * np.resize(port.scale, count) + np.resize(port.offset, count)
    readings = [ours, (stored - original.offset) / original.scale]
    if sorted(port.channels) == sorted(original.channels):
        readings.append(ours[[port.channels.index(each) for each in original.channels]])
    return all(np.abs(each - theirs).max() > 3 * SLIGHT for each in readings)


def _swapping(pipeline: Pipeline, other: Pipeline, planes: Array) -> float:
    """The most levels by which the other's filter changes a result; 0 if it does so hardly."""
    swapped = with_filter(pipeline, other)
    if not same_tables(pipeline, swapped, 0.1):
        return np.inf
    is_alike = pipeline.arithmetic == other.arithmetic and same_tables(pipeline, swapped)
    if is_alike and pipeline.arithmetic.height_first == other.arithmetic.height_first:
        return 0.0
    errors = np.abs(pipeline.levels(planes) - swapped.levels(planes))
    largest = float(errors.max())
    if is_alike:
        return largest if largest > MOST_BY_ROUNDING else 0.0
    return largest if largest > 1.5 or np.mean(errors > SLIGHT) > FEW else 0.0


def filter_error(port: Pipeline, original: Pipeline, planes: Array) -> float:
    """In levels; 0 where the filters are the same, or where either would serve for both sides."""
    if port.measured and original.measured:
        is_same = port.spans != original.spans or same_tables(port, original, 0.05)
        return 0.0 if is_same else np.inf
    if port.measured or original.measured:
        return np.inf if words.resizes(port) and words.resizes(original) else 0.0
    if not (error := _swapping(port, original, planes)) or port.spans == original.spans:
        return error
    # Only one side's resize can show a scale factor.
    plain = [replace(span, scale=None) for each in (port, original) for span in each.spans]
    if plain != [*port.spans, *original.spans] and port.convention == original.convention:
        return error
    return min(error, _swapping(original, port, planes))


def steps(port: Pipeline, original: Pipeline, sides: tuple[Side, Side]) -> set[str]:
    """All but the filter."""
    # Measured taps take up some of a scale, so that is known less well.
    near = 3 * SLIGHT if port.measured or original.measured else 0.9 * SLIGHT
    differs = {
        "size": _size(port, original),
        "crop": _framing("crop", port, original, sides),
        "pad": _framing("pad", port, original, sides) or _pad_value(port, original),
        "channels": any(
            getattr(port, name) != getattr(original, name)
            for name in ("layout", "is_grey", "channels")
        ),
        "normalize": words.apart(port, original) > near,
    }
    return {step for step, is_so in differs.items() if is_so}
