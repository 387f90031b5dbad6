"""What one pipeline, the port or the original, was found to do over all the images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from opconform.conformance.identify.pipeline import words
from opconform.conformance.identify.pipeline.fitter import same_tables
from opconform.conformance.identify.pipeline.steps import Overflow, Pipeline, Span
from opconform.conformance.preprocess import sizes
from opconform.conformance.preprocess.frames import Frame, Window, Windows
from opconform.conformance.preprocess.images import Sketch

STEPS = ("size", "filter", "crop", "pad", "channels", "normalize")


def early(pipeline: Pipeline) -> Windows:
    """What is cropped or padded before the resize."""
    rows, columns = (Window(s.source, round(s.start), round(s.length)) for s in pipeline.spans)
    return rows, columns


def late(pipeline: Pipeline) -> Windows:
    rows, columns = (Window(s.resized, s.offset, s.size) for s in pipeline.spans)
    return rows, columns


def with_filter(pipeline: Pipeline, other: Pipeline) -> Pipeline:
    """A scale factor is taken over only where the sizes are the same."""
    rows, columns = (
        replace(own, scale=its.scale if replace(its, scale=own.scale) == own else None)
        for own, its in zip(pipeline.spans, other.spans, strict=True)
    )
    return replace(
        pipeline,
        rows=rows,
        columns=columns,
        convention=other.convention,
        arithmetic=other.arithmetic,
        measured=None,
    )


@dataclass(frozen=True)
class Side:
    """`pipelines` has those that explained a result, in the order in which they were fitted."""

    pipelines: dict[Sketch, Pipeline]
    earlier_rules: Sequence[sizes.SizeRule] = ()

    @cached_property
    def _telling(self) -> list[Pipeline]:
        """Where nothing is resized, before and after the resize cannot be told apart."""
        every = list(self.pipelines.values())
        if all(span.is_whole for each in every for span in each.spans):
            return every
        return [each for each in every if words.resizes(each)]

    @cached_property
    def size_rules(self) -> list[sizes.SizeRule]:
        given = ((early(each), each.resized) for each in self._telling)
        seen = [((rows.size, columns.size), new) for (rows, columns), new in given]
        return sizes.fitting(seen, self.earlier_rules)

    @cached_property
    def early(self) -> Frame:
        return Frame([early(each) for each in self._telling])

    @cached_property
    def late(self) -> Frame:
        return Frame([late(each) for each in self._telling])

    def does(self, step: str) -> bool:
        """Whether it ever crops, or ever pads."""
        return self.early.does(step) or self.late.does(step)

    @cached_property
    def filter(self) -> Pipeline | None:
        """One whose filter serves for every image. An enlargement alone shows no antialias."""
        every = [each for each in self.pipelines.values() if words.resizes(each)]
        if not every or any(each.measured for each in every):
            return None
        usual = Counter(replace(e.arithmetic, overflow=Overflow.KEPT) for e in every).most_common(1)
        harsh = [each.arithmetic for sketch, each in self.pipelines.items() if sketch.saturates]
        arithmetic = next(e.arithmetic for e in every if e.arithmetic.rounds is usual[0][0].rounds)
        if harsh and harsh[0].rounds is arithmetic.rounds:
            arithmetic = harsh[0]
        # One that was given a scale factor is the more telling.
        scaled_last = sorted(every, key=lambda each: any(span.scale for span in each.spans))
        for chosen in {each.convention: each for each in scaled_last}.values():
            if all(
                each.convention == chosen.convention
                or same_tables(each, replace(each, convention=chosen.convention))
                for each in every
            ):
                return replace(chosen, arithmetic=arithmetic)
        return None

    def expected(self, sketch: Sketch) -> Pipeline | None:
        """What its plainest rules would do to another image."""
        if not (self.size_rules and self.early.extents and self.late.extents):
            return None
        latest, given = (
            self.filter or list(self.pipelines.values())[-1],
            self.early.put(sketch.size),
        )
        height, width = (
            self.size_rules[0](np.array([[each.size] for each in given])).ravel().tolist()
        )
        rows, columns = (
            Span(before.given, before.offset, before.size, after.given, after.offset, after.size)
            for before, after in zip(given, self.late.put((height, width)), strict=True)
        )
        if latest.measured or min(len(rows.content), len(columns.content)) < 2:
            return None
        return replace(latest, rows=rows, columns=columns)

    def _framing(self, step: str, sketch: Sketch) -> str:
        parts = []
        for frame, when in ((self.early, "before the resize, "), (self.late, "")):
            if not frame.does(step):
                continue
            if (formulas := frame.formulas(step)) is None:
                return self._example(step, sketch)
            parts.append(f"{when}to {frame.extents[0].words}, {formulas}")
        if step == "pad" and parts:
            padded = [self.pipelines[sketch], *self.pipelines.values()]
            parts[-1] += f", with {words.padding(next(e for e in padded if e.padding))}"
        return "; ".join(parts) or "none"

    def _example(self, step: str, sketch: Sketch) -> str:
        """For a step that follows no one rule."""
        texts = {
            each: words.steps(self.pipelines[each])[step] for each in (sketch, *self.pipelines)
        }
        shown = next((each for each, text in texts.items() if text != "none"), sketch)
        return f"varies; for {words.size(shown.size)} it is {texts[shown]}"

    def describe(self, step: str, sketch: Sketch | None = None) -> str:
        """Where the step varies with the image, it is told for `sketch`."""
        if not self.pipelines:
            return "?"
        every = list(self.pipelines.values())
        sketch = sketch if sketch in self.pipelines else next(iter(self.pipelines))
        assert sketch is not None
        if step in ("crop", "pad"):
            return self._framing(step, sketch)
        if step == "size" and self.size_rules:
            return str(self.size_rules[0])
        if step == "filter" and self.filter:
            return words.filter(self.filter)
        if step == "filter":
            measured = next((each for each in every if each.measured), every[0])
            alike = (measured if each.measured else each for each in every if words.resizes(each))
            texts = Counter(map(words.filter, alike))
            if len(texts) > 1:
                usual, count = texts.most_common(1)[0]
                return f"varies; on {count} of {texts.total()} images it is {usual}"
            return next(iter(texts), "none")
        if step == "normalize":
            is_steady = all(words.apart(each, every[0]) < 0.3 for each in every)
        else:
            is_steady = len({(each.layout, each.is_grey, each.channels) for each in every}) == 1
            is_steady &= step == "channels"
        return words.steps(every[0])[step] if is_steady else self._example(step, sketch)
