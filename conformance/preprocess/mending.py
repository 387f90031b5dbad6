"""Putting fixes into the port's fitted pipeline, to see whether it then gives the original's."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from opconform.conformance.identify.pipeline import confirmation, words
from opconform.conformance.identify.pipeline.steps import Padding, Pipeline, Span
from opconform.conformance.preprocess.contrast import same_start
from opconform.conformance.preprocess.frames import anchored
from opconform.conformance.preprocess.side import Side, with_filter
from opconform.spec.dtypes import Array


class Mender:
    """`differing` has all the steps that were found to differ."""

    def __init__(self, sides: tuple[Side, Side], differing: Collection[str]) -> None:
        self._port, self._original = sides
        self._differing = differing

    def _offset(self, own: Span, its: Span, axis: int, fixed: Collection[str]) -> int:
        """For `own`, whose resized length or size may have been changed."""
        step = "crop" if own.resized > own.size else "pad"
        ours, theirs = (side.late.anchors(step, axis) for side in (self._port, self._original))
        rules = theirs if step in fixed else [each for each in ours if each in theirs] or ours
        if own.resized == own.size or not rules:
            return its.offset if (own.resized, own.size) == (its.resized, its.size) else 0
        before = anchored(rules[0], abs(own.resized - own.size))
        return before if step == "crop" else -before

    def _spans(self, port: Pipeline, original: Pipeline, fixed: Collection[str]) -> list[Span]:
        reframes = "crop" in fixed or "pad" in fixed
        if not same_start(port, original):
            return list(original.spans if reframes else port.spans)
        resized = original.resized if "size" in fixed else port.resized
        if resized == port.resized and not reframes:
            return list(port.spans)
        ours, theirs = self._port.late.extents, self._original.late.extents
        extents = theirs if reframes else [each for each in ours if each in theirs] or ours
        sizes = extents[0].of(*resized) if extents else [span.size for span in original.spans]
        spans = []
        for axis, (own, its) in enumerate(zip(port.spans, original.spans, strict=True)):
            span = replace(own, resized=resized[axis], size=sizes[axis])
            spans.append(replace(span, offset=self._offset(span, its, axis, fixed)))
        return spans

    def _padding(
        self, port: Pipeline, original: Pipeline, fixed: Collection[str]
    ) -> Padding | None:
        if "pad" in self._differing and "pad" not in fixed:
            return port.padding
        if original.padding is None or original.padding.mode != "constant":
            return original.padding
        values, are_levels = words.pad_value(original)
        levels = values if are_levels else np.subtract(values, original.offset) / original.scale
        return Padding(levels=tuple(levels))

    def mended(self, port: Pipeline, original: Pipeline, fixed: Collection[str]) -> Pipeline:
        """With the `fixed` steps as they are printed: by their rules, and in as many digits."""
        rows, columns = self._spans(port, original, fixed)
        found = replace(port, rows=rows, columns=columns)
        if "filter" in fixed or (found.spans != port.spans and port.measured):
            found = with_filter(found, original)
            if original.measured and found.spans == original.spans:
                found = replace(found, measured=original.measured)
            elif usual := self._original.filter:
                found = replace(found, convention=usual.convention, arithmetic=usual.arithmetic)
        elif not words.resizes(port):  # this image did not show the port's filter
            found = with_filter(found, self._port.filter or original)
        elif found.spans != port.spans and (usual := self._port.filter):
            found = replace(found, convention=usual.convention, arithmetic=usual.arithmetic)
        if found.arithmetic == original.arithmetic:  # either axis may come first
            found = replace(found, arithmetic=original.arithmetic)
        if "channels" in fixed:
            found = replace(
                found, layout=original.layout, is_grey=original.is_grey, channels=original.channels
            )
        normalization = words.normalization(original) if "normalize" in fixed else port
        padding, count = self._padding(port, original, fixed), len(found.channels)
        if padding and padding.levels:
            padding = replace(padding, levels=tuple(np.resize(padding.levels, count)))
        return replace(
            found,
            padding=padding,
            scale=tuple(np.resize(normalization.scale, count)),
            offset=tuple(np.resize(normalization.offset, count)),
        )


def gives(values: Array, result: Array, original: Pipeline) -> bool:
    """Whether they are the original's real result, as nearly as its own fitted pipeline must be."""
    if values.shape != result.shape:
        return False
    scale, offset = (np.reshape(each, (-1, 1, 1)) for each in (original.scale, original.offset))
    ours, theirs = ((original.layout.planes(each) - offset) / scale for each in (values, result))
    slack = confirmation.slack_of(result, confirmation.resolution(result), scale)
    return confirmation.miss(ours, theirs, original, slack + 2 * confirmation.SLIGHT).explained
