"""The one fitter, of `identify` and of `preprocess`.

It measures where the result lies in the image, searches for the steps on a sample of outputs, and
believes them only once they have given every value of the result.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from opconform.conformance.identify.pipeline import filters, layouts
from opconform.conformance.identify.pipeline.alignment import (
    CERTAIN,
    PLAUSIBLE,
    Aligner,
    Grey,
    Lines,
)
from opconform.conformance.identify.pipeline.confirmation import (
    Fit,
    confirm,
    resolution,
)
from opconform.conformance.identify.pipeline.layouts import Layout
from opconform.conformance.identify.pipeline.measuring import measure
from opconform.conformance.identify.pipeline.search import Search, Trial
from opconform.conformance.identify.pipeline.spans import Family, family_of
from opconform.conformance.identify.pipeline.steps import (
    CLAMPED,
    FLOAT,
    ONCE,
    Pipeline,
    Rounds,
    Span,
    grey,
)
from opconform.spec.dtypes import Array

# The shortest side, of an image or a result, in which steps are looked for.
SHORTEST = 8
_MOST_CONFIRMED = 6
# Steps that leave this share of the image's own spread are no nearer than any others.
_UNRELATED = 0.7


class Image:
    """Planes in levels, with what every fit to them needs."""

    def __init__(self, planes: Array) -> None:
        self.planes = planes

    @cached_property
    def summed(self) -> Grey:
        return Grey(self.planes.sum(axis=0, dtype=np.float32))

    @cached_property
    def is_plain(self) -> bool:
        """Whether some axis has no detail. Every filter leaves a flat or a slope as it is."""
        for planes in (self.planes, self.planes.swapaxes(1, 2)):
            lines = planes[:, :: planes.shape[1] // 64 + 1].astype(np.float32)
            if np.count_nonzero(np.abs(np.diff(lines, 2)) > 2) < 8:
                return True
        return False


def _summed(result: Array) -> Grey:
    total = np.zeros(result.shape[1:], np.float32)
    for plane in result:
        some = plane[::4, ::4].astype(float)
        total += (plane - some.mean()) / (some.std() or 1)
    return Grey(total)


def _looks_grey(planes: Array) -> bool:
    some = planes[:, ::3, ::3].reshape(len(planes), -1).astype(float)
    with np.errstate(all="ignore"):
        return bool((np.abs(np.corrcoef(some)) > 0.99999).all())


def _error(trial: Trial) -> float:
    return trial.error


def _sizings(pipeline: Pipeline) -> Iterator[Pipeline]:
    """With each size that a scale factor may give. They all weigh the same pixels."""

    def rounded(span: Span) -> list[Span]:
        exact = span.length * span.scale if span.scale else span.resized
        return [replace(span, resized=each) for each in {math.floor(exact), math.ceil(exact)}]

    for rows, columns in itertools.product(*map(rounded, pipeline.spans)):
        yield replace(pipeline, rows=rows, columns=columns)


def _unhinted(search: Search) -> Iterator[list[Trial]]:
    """Trials of every convention, the best of each list first."""
    yield (plain := search.ranked(filters.known(), Family.PLAIN))
    leaders = [
        each.pipeline.convention for each in plain if filters.is_centred(each.pipeline.convention)
    ]
    errors = {
        family: min(search.placed(each, family).error for each in leaders[:2])
        for family in list(Family)[1:]
    }
    for family in sorted(errors, key=lambda each: round(errors[each], 2))[:2]:
        if errors[family] < 0.9 * plain[0].error:
            yield search.ranked(filters.known(), family)


class Fitter:
    """`hints` are pipelines that are likely to be near, the likeliest first."""

    def __init__(self, image: Image, values: Array, hints: Sequence[Pipeline] = ()) -> None:
        self._image, self._values, self._hints = image, values, hints
        self._lost = resolution(values)
        # The steps that came nearest, where none explains the result.
        self.nearest: Fit | None = None
        self._found: list[Trial] | None = None

    def confirm(self, pipeline: Pipeline) -> Fit:
        result = pipeline.layout.planes(self._values)
        return confirm(pipeline, self._image.planes, result, self._lost)

    def _as_sized(self, pipeline: Pipeline) -> Pipeline:
        """A crop hides how a scale factor's size was rounded, so a hint's is believed."""
        sizes = [hint.resized for hint in filter(self._has_sizes_of, self._hints)]
        return next((each for each in _sizings(pipeline) if each.resized in sizes), pipeline)

    def _confirmed(self, search: Search, trials: Sequence[Trial]) -> Fit | None:
        """The best, over the whole result, of the trials that explain the sample."""
        hinted = self._hints[0].arithmetic if self._hints else None
        near = [
            each for each in trials[:_MOST_CONFIRMED] if each.error < 1.3 * trials[0].error + 0.05
        ]
        # Trials with the same error have the same tables.
        near = list({round(e.error, 4): e for e in near[::-1]}.values())[::-1]
        passed = [each for trial in near for each in search.rounded(trial, hinted)]
        passed.sort(key=lambda each: round(each[0].differing * 50))
        best: Fit | None = None
        for expected, pipeline in passed[:_MOST_CONFIRMED]:
            if best and best.miss.differing <= expected.differing + 0.02:
                break
            found = self.confirm(self._as_sized(pipeline))
            if not found.miss.explained and family_of(pipeline) is Family.SCALED:
                found = min(map(self.confirm, _sizings(pipeline)), key=lambda fit: fit.miss.rank)
            if found.miss.explained and not (best and best.miss.rank <= found.miss.rank):
                best = found
        return best

    def _hinted(self, search: Search) -> Iterator[list[Trial]]:
        hints = [each for each in self._hints if not each.measured]
        families = list(dict.fromkeys([*map(family_of, hints), *Family]))
        if self._hints and self._hints[0].measured:
            del families[1:]
        for convention in dict.fromkeys(each.convention for each in hints):
            yield from ([search.placed(convention, family)] for family in families)

    def _as_hinted(self, search: Search, chosen: Trial) -> Trial:
        """With a hint's spans, if a filter that is only near cannot tell them from its own."""
        for hint in filter(self._has_sizes_of, self._hints):
            same = search.trial(*hint.spans, chosen.pipeline.convention)
            chosen = same if same.error < 1.1 * chosen.error else chosen
        return chosen

    def _measured(self, search: Search, trials: Sequence[Trial]) -> Fit | None:
        """An unknown filter is most likely centred, and placed as plainly as will do."""
        plain = [each for each in trials if family_of(each.pipeline) is Family.PLAIN]
        centred = [each for each in plain if filters.is_centred(each.pipeline.convention)]
        chosen = min(centred or trials, key=_error)
        if (other := min(trials, key=_error)).error < chosen.error / 2:
            chosen = other
        return self._measuring(self._as_hinted(search, chosen))

    def _measuring(self, trial: Trial) -> Fit | None:
        if trial.error > _UNRELATED * self._image.planes[:, ::5, ::5].std():
            return None
        near = self.confirm(trial.pipeline)
        if self.nearest is None or near.miss.rank < self.nearest.miss.rank:
            self.nearest = near
        result = near.pipeline.layout.planes(self._values)
        if measured := measure(near.pipeline, self._image.planes, result):
            for arithmetic in (ONCE, CLAMPED, FLOAT):
                if (found := self.confirm(replace(measured, arithmetic=arithmetic))).miss.explained:
                    return found
        return None

    def _has_sizes_of(self, hint: Pipeline) -> bool:
        plain = layouts.upright(self._values.shape)
        if plain is None or plain.order != hint.layout.order:
            return False
        count, *sizes = hint.layout.planes(self._values).shape
        if count != len(hint.channels):
            return False
        sources = self._image.planes.shape[1:]
        return [(s.source, s.size) for s in hint.spans] == list(zip(sources, sizes, strict=True))

    def _along(self, layout: Layout, lines: Lines) -> Fit | None:
        planes, result = self._image.planes, layout.planes(self._values)
        is_grey = len(planes) == 3 and _looks_grey(result) and not _looks_grey(planes)
        searches = [Search(planes, result, lines, layout, False, self._lost)]
        if is_grey:
            searches.insert(0, Search(grey(planes), result, lines, layout, True, self._lost))
        for search in searches:
            best, _ = self._best(search, self._hinted(search))
            if not best and self._hints and (hint := self._hints[0]).measured:
                placed = search.placed(hint.convention, family_of(hint))
                if measured := self._measuring(self._as_hinted(search, placed)):
                    return measured
            if not (best and best.is_tight):
                best, tried = self._best(search, _unhinted(search), best)
                best = best or self._measured(search, tried)
            if best:
                return best
        return None

    def _best(
        self, search: Search, rankings: Iterable[list[Trial]], best: Fit | None = None
    ) -> tuple[Fit | None, list[Trial]]:
        """The first fit that is tight, or else the nearest; and all the trials."""
        tried: list[Trial] = []
        for trials in rankings:
            is_new = trials[0] not in tried or len(trials) > 1
            found = self._confirmed(search, trials) if is_new else None
            tried += trials
            if found and not (best and best.miss.differing <= found.miss.differing + 0.02):
                best, self._found = found, trials
            if best and best.is_tight:
                break
        return best, tried

    def _guessed(self, guess: Pipeline) -> Fit | None:
        if not self._has_sizes_of(guess):
            return None
        found, arithmetic = self.confirm(guess), guess.arithmetic
        is_near = found.miss.largest < 3 and not found.miss.is_exact
        if is_near and arithmetic.rounds is Rounds.EACH_AXIS:
            other = replace(arithmetic, height_first=not arithmetic.height_first)
            found = self.confirm(replace(guess, arithmetic=other))
        return found if found.is_tight else None

    def fit(self, guesses: Iterable[Pipeline] = ()) -> Fit | None:
        """None if no steps explain the result. A guess saves the search, if it is confirmed."""
        values, plain = self._values, layouts.upright(self._values.shape)
        if plain is None or min(plain.planes(values).shape[1:]) < SHORTEST:
            return None
        if not values.size or not np.isfinite(values).all() or values.min() == values.max():
            return None
        if found := next(filter(None, map(self._guessed, guesses)), None):
            return found
        turned = [hint.layout for hint in self._hints if hint.layout.order == plain.order]
        for number, layout in enumerate(dict.fromkeys([*turned[:1], *layouts.layouts(plain)])):
            aligner = Aligner(self._image.summed, _summed(layout.planes(values)))
            correlation, lines = aligner.best(thorough=number == 0)
            if correlation > PLAUSIBLE and (found := self._along(layout, lines)):
                return found
            if correlation > CERTAIN:
                break
        return None

    def rivals_of(self, best: Fit, most: int) -> list[Fit]:
        """Fits with other conventions that are as good, up to `most` with tables of their own."""
        if self._found is None:
            return []
        trials = self._found
        confirmed = [best]
        found = []
        for trial in trials:
            own = trial.pipeline
            pipeline = replace(
                best.pipeline, rows=own.rows, columns=own.columns, convention=own.convention
            )
            if trial.error > 1.5 * trials[0].error + 0.05 or len(confirmed) > most:
                break
            twin = next((e for e in confirmed if same_tables(e.pipeline, pipeline)), None)
            if twin is None:
                confirmed.append(twin := self.confirm(pipeline))
            if twin.miss.explained and twin.miss.differing <= 1.1 * best.miss.differing + 0.002:
                found.append(Fit(pipeline, twin.miss))
        return found


def same_tables(one: Pipeline, other: Pipeline, within: float = 1e-4) -> bool:
    """Whether both resizes weigh the same pixels alike."""
    if [span.content for span in one.spans] != [span.content for span in other.spans]:
        return False
    for a, b in zip(one.tables(), other.tables(), strict=True):
        low, high = min(a.index.min(), b.index.min()), max(a.index.max(), b.index.max())
        noise = np.random.default_rng(0).uniform(-1, 1, high - low + 1)
        left, right = ((noise[each.index - low] * each.weight).sum(axis=1) for each in (a, b))
        if np.abs(left - right).max() > within:
            return False
    return True
