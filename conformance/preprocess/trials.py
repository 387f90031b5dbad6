"""Running both pipelines on images, chosen as it goes, and fitting each result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from opconform.conformance.identify.pipeline import layouts, words
from opconform.conformance.identify.pipeline.confirmation import SLIGHT, resolution
from opconform.conformance.identify.pipeline.fitter import Fitter, Image, same_tables
from opconform.conformance.identify.pipeline.spans import Family, family_of
from opconform.conformance.identify.pipeline.steps import Pipeline
from opconform.conformance.preprocess import images, sizes
from opconform.conformance.preprocess.callee import Callee, Failed
from opconform.conformance.preprocess.images import Sketch
from opconform.conformance.preprocess.side import Side
from opconform.errors import UsageError
from opconform.spec.dtypes import Array, Shape

# Pillow and PyTorch, which both resize uint8 correctly, differ in up to this share of values.
FEW = 0.03
# A side that nothing has fitted on this many images is not fitted further.
_PATIENCE = 2
_ENOUGH = 8
_MOST_PARTINGS = 10
_LONGEST_SIDE = 2048


@dataclass(frozen=True)
class Gap:
    """In levels. `share` is that of the values that differ by more than a slight amount."""

    largest: float
    mean: float
    share: float
    is_finite: bool = True

    @property
    def is_few(self) -> bool:
        return self.is_finite and self.largest < 1.5 and self.share <= FEW


@np.errstate(all="ignore")
def errors(values: Array, original: Array, pipeline: Pipeline | None) -> Array:
    """In the original's levels, and in planes if it has a pipeline. The shapes are the same."""
    difference = np.abs(np.subtract(values, original, dtype=np.float32))
    if not np.isfinite(difference).all():
        difference[(values == original) | (np.isnan(values) & np.isnan(original))] = 0
    if pipeline is None:
        return np.asarray(difference / _level(original, None))
    scale = np.abs(pipeline.scale, dtype=np.float32)[:, None, None]
    return np.asarray(pipeline.layout.planes(difference) / scale)


def _level(original: Array, pipeline: Pipeline | None) -> float:
    """What one level comes to. With no pipeline to say, the values are taken to span them all."""
    if pipeline:
        return min(map(abs, pipeline.scale))
    finite = original[np.isfinite(original)].astype(float)
    return float(np.ptp(finite) if finite.size else 0) / 255 or 1e-9


def gap(values: Array, original: Array, pipeline: Pipeline | None) -> Gap | None:
    """None if the shapes differ."""
    if values.shape != original.shape:
        return None
    found = errors(values, original, pipeline)
    lost = (resolution(values) + resolution(original)) / _level(original, pipeline)
    finite = np.isfinite(found)
    share = np.count_nonzero(~(found <= SLIGHT + min(lost, 0.6))) / found.size
    found = found if finite.all() else np.where(finite, found, 0)
    return Gap(float(found.max()), float(found.mean()), share, bool(finite.all()))


@dataclass(frozen=True)
class Trial:
    """One image. `results` are the port's and the original's, and are kept only if they differ.

    `failure` says what the port did in place of giving a result.
    """

    sketch: Sketch
    port: Pipeline | None
    original: Pipeline | None
    gap: Gap | None = None
    results: tuple[Array, Array] | None = None
    failure: str = ""

    @property
    def agrees(self) -> bool:
        return self.gap is not None and self.gap.is_few


def _plain(values: Array) -> Array:
    """With no batch axis, and no axis for a single channel."""
    values = layouts.unbatched(values)
    ends = [axis for axis in (0, -1) if values.ndim == 3 and values.shape[axis] == 1]
    return values.squeeze(ends[0]) if ends else values


class _Learner:
    """Fits the results of one side. What it has learned so far makes the next fit quick."""

    def __init__(self) -> None:
        self.pipelines: dict[Sketch, Pipeline] = {}
        self._rules = Side({})
        self._failures = 0

    def side(self) -> Side:
        if self._rules.pipelines.keys() != self.pipelines.keys():
            # Rules from the first few images may lack a limit that has not shown yet.
            earlier = self._rules.size_rules if len(self._rules.pipelines) >= _ENOUGH else []
            self._rules = Side(dict(self.pipelines), earlier)
        return self._rules

    def fit(self, sketch: Sketch, image: Image, values: Array, other: Pipeline | None) -> None:
        """`other` is the other side's pipeline for this image."""
        if not self.pipelines and self._failures >= _PATIENCE:
            return
        # The latest of each convention, since a filter may depend on the size.
        latest: dict[object, Pipeline] = {}
        for each in reversed(self.pipelines.values()):
            latest.setdefault(None if each.measured else (each.convention, family_of(each)), each)
        # A square image does not show a crop to a square, so a plain fit says the least.
        own = [each for each in latest.values() if not each.measured]
        own.sort(key=lambda each: family_of(each) is Family.PLAIN)
        # Measured taps would fit a known filter too, so they lead only where they are the rule.
        if 2 * sum(bool(each.measured) for each in self.pipelines.values()) > len(self.pipelines):
            own.insert(0, latest[None])
        hints = [*own[:3], *([other] if other else [])]
        guesses = list(filter(None, [self._rules.expected(sketch)]))
        if other and not hints[0].measured:
            alike = replace(hints[0], rows=other.rows, columns=other.columns)
            guesses += [] if guesses and guesses[0].spans == alike.spans else [alike]
        if (found := Fitter(image, values, hints).fit(guesses)) is None:
            self._failures += 1
            return
        self.pipelines[sketch] = pipeline = found.pipeline
        if not (
            guesses and guesses[0].spans == pipeline.spans and same_tables(guesses[0], pipeline)
        ):
            self.side()


class Trials:
    def __init__(self, port: Callee, original: Callee) -> None:
        self._port, self._original = port, original
        self.done: list[Trial] = []
        # What the original did on the images that it refused.
        self.refused: dict[Sketch, str] = {}
        self.shapes: tuple[Shape, Shape] | None = None
        self.first: tuple[Array, Array] | None = None
        self._is_lost = False
        self._ours, self._theirs = _Learner(), _Learner()

    def sides(self) -> tuple[Side, Side]:
        return self._ours.side(), self._theirs.side()

    def _results(self, sketch: Sketch, image: Array) -> tuple[Array | Failed, Array] | None:
        where = f"on an image of {words.size(sketch.size)}"
        try:
            original = self._original(image)
            if not original.size:
                raise Failed("returned an empty array")
        except Failed as failure:
            if failure.is_lost or (not self.done and len(self.refused) >= len(images.USUAL) // 2):
                raise UsageError(f"{self._original.text} {failure}, {where}") from None
            self.refused[sketch] = str(failure)
            return None
        try:
            port = self._port(image)
        except Failed as failure:
            self._is_lost = failure.is_lost
            return failure, _plain(original)
        self.shapes = self.shapes or (port.shape, original.shape)
        if sum(length > 1 for length in port.shape) == 1 and port.size == original.size:
            port = port.reshape(original.shape)
        return _plain(port), _plain(original)

    def run(self, sketch: Sketch) -> None:
        if self._is_lost or sketch in self.refused or any(e.sketch == sketch for e in self.done):
            return
        image = Image(sketch.planes())
        if (results := self._results(sketch, np.moveaxis(image.planes, 0, -1))) is None:
            return
        port, original = results
        self._theirs.fit(sketch, image, original, None)
        trial = Trial(sketch, None, self._theirs.pipelines.get(sketch))
        if isinstance(port, Failed):
            self.done.append(replace(trial, failure=str(port)))
            return
        self.first = self.first or (port, original)
        trial = replace(trial, gap=gap(port, original, trial.original))
        # Once the port has differed, even a result that agrees is fitted, with the port's filter.
        if not (trial.agrees and all(each.agrees for each in self.done)):
            self._ours.fit(sketch, image, port, trial.original)
        elif trial.original:
            self._ours.pipelines[sketch] = trial.original
        kept = None if trial.agrees else (port, original)
        self.done.append(replace(trial, port=self._ours.pipelines.get(sketch), results=kept))

    def _exact(self) -> Iterator[Sketch]:
        """Sizes at which a pipeline may skip its resize, or take a short cut."""
        for pipeline in filter(None, [each.original for each in self.done][:1]):
            height, width = (span.size for span in pipeline.spans)
            short = min(pipeline.resized)
            for size in ((height, width), (short, short + 7), (2 * short, 2 * short)):
                if 16 <= min(size) <= max(size) <= _LONGEST_SIDE:
                    yield Sketch(*size)

    def _odd(self, grid: Array) -> Iterator[sizes.Size]:
        """The smallest images at which rules for the centre part, along each axis."""
        for side in self.sides():
            if side.size_rules and side.late.extents and not side.early.does("crop"):
                given = side.size_rules[0](grid[:, :2000])
                framed = np.array([side.late.extents[0].of(*each) for each in given.T.tolist()]).T
                for slack in np.abs(given - framed):
                    for remainder in (1, 3):
                        yield from sizes.first(grid, slack % 4 == remainder)

    def _parting(self, grid: Array, answers: dict[sizes.SizeRule, Array]) -> list[sizes.Size]:
        """The smallest image at which two rules part that fit one side; failing that, both."""
        rules = [side.size_rules for side in self.sides()]
        for rule in {rule for each in rules for rule in each} - answers.keys():
            answers[rule] = rule(grid)
        for rivals in (*rules, [each[0] for each in rules if each]):
            parts = np.zeros(grid.shape[1], bool)
            for rule in rivals[1:]:
                parts |= (answers[rule] != answers[rivals[0]]).any(axis=0)
            tried = {each.sketch.size for each in self.done} | {each.size for each in self.refused}
            if found := [size for size in sizes.first(grid, parts) if size not in tried]:
                return found
        return []

    def run_all(self) -> None:
        for sketch in images.USUAL:
            self.run(sketch)
        if all(each.failure for each in self.done):
            first = self.done[0]
            where = f"on an image of {words.size(first.sketch.size)}"
            raise UsageError(f"{self._port.text} {first.failure}, {where}")
        for sketch in self._exact():
            self.run(sketch)
        # In an image that is enlarged much further, one pixel more or less does not show.
        resized = [min(each.original.resized) for each in self.done if each.original]
        shortest = max(32, min(max(resized, default=0), _LONGEST_SIDE) // 8)
        if self.refused:
            shortest = max(shortest, min(min(each.sketch.size) for each in self.done))
        grid = sizes.grid(shortest)
        answers: dict[sizes.SizeRule, Array] = {}
        for _ in range(_MOST_PARTINGS):
            if not (found := self._parting(grid, answers)):
                break
            self.run(Sketch(*found[0]))
        for size in list(self._odd(grid)):
            self.run(Sketch(*size))
