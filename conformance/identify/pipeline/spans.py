"""The sizes, crops and paddings, in whole pixels, that put a result near a measured line."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum

from opconform.conformance.identify.pipeline.alignment import Line
from opconform.conformance.identify.pipeline.filters import lead
from opconform.conformance.identify.pipeline.steps import Pipeline, Span
from opconform.spec.resize.convention import Convention, Filter

_FILTERED = (Filter.LINEAR, Filter.CUBIC, Filter.LANCZOS)


class Family(Enum):
    """The kinds of span, the likelier first."""

    PLAIN = "the whole image is resized to a size"
    SCALED = "it is resized by a scale factor"
    EARLY = "it is cropped or padded first"
    BOX = "a part between pixels is resized"


def family_of(pipeline: Pipeline) -> Family:
    if any(span.is_box for span in pipeline.spans):
        return Family.BOX
    if any(span.scale for span in pipeline.spans):
        return Family.SCALED
    return Family.PLAIN if all(span.is_whole for span in pipeline.spans) else Family.EARLY


def line_of(span: Span, convention: Convention) -> Line:
    cut, (first, second) = int(convention.corners), lead(convention)
    step = 1 / span.scale if span.scale else (span.length - cut) / (span.resized - cut)
    return Line(step, span.start + (span.offset + first - 0.5) * step + second)


def _about(value: float, reach: int) -> range:
    return range(round(value) - reach, round(value) + reach + 1)


class Placer:
    """For one axis, of `source` pixels in the image and `size` in the result."""

    def __init__(self, source: int, size: int, other_source: int, steps: Sequence[float]) -> None:
        """`steps` are those that the two axes would have if each were resized whole."""
        self._source, self._size, self._other, self._steps = source, size, other_source, steps
        slack = source - other_source
        # Where a square may start that the image is cropped or padded to.
        self._squares = sorted({0, slack // 2, -(-slack // 2), slack}) if slack else []

    def _placed(
        self, line: Line, convention: Convention, start: int, length: int, step: float = 0.0
    ) -> Iterator[Span]:
        """With this range of the image. A `step` is that of a scale factor."""
        cut, middle = int(convention.corners), sum(line.inside(self._source, self._size)) / 2
        for resized in _about((length - cut) / (step or line.step) + cut, 0 if step else 2):
            if resized < 2 or (step and abs(resized * step - length) < 1e-6):
                continue
            scale = 1 / step if step else None
            own = line_of(Span(self._source, start, length, resized, 0, 0, scale), convention)
            exact = (line.first + line.step * middle - own.first) / own.step - middle
            for offset in _about(exact, 1):
                yield Span(self._source, start, length, resized, offset, self._size, scale)

    def _early(self, line: Line, convention: Convention) -> Iterator[Span]:
        source, size = self._source, self._size
        for length in _about(line.step * size, 2):
            exact = line.first - line_of(Span(source, 0, length, size, 0, size), convention).first
            for start in _about(exact, 1):
                yield Span(source, start, length, size, 0, size)
        for start in self._squares:
            yield from self._placed(line, convention, start, self._other)

    def _fractional(self, line: Line, convention: Convention, family: Family) -> Iterator[Span]:
        source, size = self._source, self._size
        for step in () if convention.corners or convention.filter is Filter.BINS else self._steps:
            if family is Family.SCALED:
                yield from self._placed(line, convention, 0, source, step)
            elif convention.filter in _FILTERED and (length := step * size) < source:
                yield Span(source, (source - length) / 2, length, size, 0, size, is_box=True)

    def near(self, line: Line, convention: Convention, count: int, family: Family) -> list[Span]:
        """About `count` of the family, the nearest first, and the likely ones.

        One axis may be plain in any family.
        """
        source, size = self._source, self._size
        ends = line.inside(source, size)

        def distance(span: Span) -> float:
            own = line_of(span, convention)
            apart = max(abs(own.first - line.first + (own.step - line.step) * end) for end in ends)
            return apart if (span.offset, span.resized) == (0, size) else apart + 0.01

        def nearest(spans: Iterable[Span], most: int) -> list[Span]:
            possible = (s for s in dict.fromkeys(spans) if s.length > 1 and len(s.content) > 1)
            return sorted(possible, key=distance)[:most]

        plain = self._placed(line, convention, 0, source)
        found = nearest(plain, count if family is Family.PLAIN else count // 2 + 1)
        likely = [Span(source, 0, source, size, 0, size)]
        if family is Family.EARLY:
            found = nearest(self._early(line, convention), count) + found
            likely += [Span(source, start, self._other, size, 0, size) for start in self._squares]
        elif family is not Family.PLAIN:
            found += nearest(self._fractional(line, convention, family), count // 2 + 1)
        found += [span for span in likely if not found or distance(span) < 3 * max(line.step, 1)]
        return sorted(dict.fromkeys(found), key=distance)


def placers(lines: Sequence[Line], image: Sequence[int], result: Sequence[int]) -> list[Placer]:
    steps = [n / max(round(n / line.step), 1) for n, line in zip(image, lines, strict=True)]
    return [Placer(image[at], result[at], image[1 - at], sorted(set(steps))) for at in (0, 1)]
