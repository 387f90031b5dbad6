"""From a measured line to the convention and the spans that best give a sample of outputs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from opconform.conformance.identify import excerpts
from opconform.conformance.identify.pipeline import confirmation
from opconform.conformance.identify.pipeline.alignment import Lines
from opconform.conformance.identify.pipeline.confirmation import Miss
from opconform.conformance.identify.pipeline.layouts import Layout
from opconform.conformance.identify.pipeline.spans import Family, line_of, placers
from opconform.conformance.identify.pipeline.steps import (
    ARITHMETICS,
    CLAMPED,
    Arithmetic,
    Pipeline,
    Span,
)
from opconform.spec.dtypes import Array
from opconform.spec.resize.convention import Convention
from opconform.spec.taps import Table

_RUNS, _RUN = 5, 8
_NEIGHBOURS = 6
_IMPROVED = 3
# In levels, as a root mean square: rounding alone leaves less than this.
_ROUNDING = 0.7


@dataclass(frozen=True)
class Trial:
    """`error` is the root mean square, in levels, that the best scale and offset leave."""

    error: float
    pipeline: Pipeline


def _rank(trial: Trial) -> tuple[float, bool]:
    """Of two that are as near, one with no crop or padding is the likelier."""
    spans = trial.pipeline.spans
    return round(trial.error, 4), any((s.offset, s.resized) != (0, s.size) for s in spans)


def _sample(result: Array, lines: Lines, image: tuple[int, ...]) -> list[Array]:
    """Runs of outputs along each axis: at both ends of the image, and where it has most detail."""
    ends = []
    for line, source, size in zip(lines, image, result.shape[1:], strict=True):
        first, last = line.inside(source, size)
        # Padding that came before the resize is blended into the outputs beside it.
        margin = min(3 * max(1, 1 / line.step) + 1, (last - first) / 4)
        low = 0 if first < 0.6 else int(first + margin)
        ends.append((low, size if last > size - 0.6 else max(int(last - margin), low + 1)))
    plane = result[0, slice(*ends[0]), slice(*ends[1])].astype(float)
    found = []
    for (low, high), lines_of in zip(ends, (plane, plane.T), strict=True):
        if high - low <= _RUNS * _RUN:
            found.append(np.arange(low, high))
            continue
        few = lines_of[:, :: lines_of.shape[1] // 64 + 1]
        detail = np.convolve(np.abs(np.diff(few, axis=0)).mean(axis=1), np.ones(_RUN), "valid")
        parts = np.array_split(np.arange(len(detail)), _RUNS - 2)
        starts = [0, *(part[detail[part].argmax()] for part in parts), high - low - _RUN]
        found.append(low + np.unique(np.array(starts)[:, None] + np.arange(_RUN)))
    return found


class Search:
    """`planes` are already grey where `is_grey`. `lost` is the resolution of the result."""

    def __init__(
        self, planes: Array, result: Array, lines: Lines, layout: Layout, is_grey: bool, lost: float
    ) -> None:
        self._planes, self._result, self._lines, self._lost = planes, result, lines, lost
        self._layout, self._is_grey = layout, is_grey
        self._placers = placers(lines, planes.shape[1:], result.shape[1:])
        self._outputs = _sample(result, lines, planes.shape[1:])
        taken = result[:, self._outputs[0][:, None], self._outputs[1]]
        self._values = taken.reshape(len(result), -1).astype(float)
        self._tables: dict[tuple[int, Span, Convention], tuple[Table, Array]] = {}
        self._trials: dict[tuple[Span, Span, Convention], Trial] = {}

    def _table(self, at: int, span: Span, convention: Convention) -> tuple[Table, Array]:
        if (key := (at, span, convention)) not in self._tables:
            table = span.table(convention, self._outputs[at])
            inside = replace(table, index=table.index.clip(0, span.source - 1))
            self._tables[key] = excerpts.compact(inside)
        return self._tables[key]

    def _levels(self, pipeline: Pipeline) -> Array:
        (rows, down), (columns, across) = (
            self._table(at, span, pipeline.convention) for at, span in enumerate(pipeline.spans)
        )
        planes = self._planes.take(down, axis=1).take(across, axis=2)
        return pipeline.arithmetic.resize(planes, rows, columns).reshape(len(planes), -1)

    @np.errstate(all="ignore")
    def trial(self, rows: Span, columns: Span, convention: Convention) -> Trial:
        if (key := (rows, columns, convention)) in self._trials:
            return self._trials[key]
        pipeline = Pipeline(
            rows=rows,
            columns=columns,
            convention=convention,
            arithmetic=CLAMPED,
            layout=self._layout,
            is_grey=self._is_grey,
        )
        x, y = (e - e.mean(axis=1, keepdims=True) for e in (self._levels(pipeline), self._values))
        spread = (x * x).mean(axis=1)
        shared = (y @ x.T / x.shape[1]) ** 2 / np.outer((y * y).mean(axis=1), spread)
        shared = np.nan_to_num(shared)
        # The channels of a grey image are alike, and are then taken to keep their order.
        channels = (shared + 1e-9 * np.eye(*shared.shape)).argmax(axis=1)
        best = shared[np.arange(len(y)), channels]
        error = np.sqrt(np.mean(spread[channels] * (1 / best - 1).clip(0)))
        found = replace(pipeline, channels=tuple(channels.tolist()))
        self._trials[key] = Trial(float(np.nan_to_num(error, nan=np.inf, posinf=np.inf)), found)
        return self._trials[key]

    def nearest(self, convention: Convention, family: Family, lines: Lines | None = None) -> Trial:
        rows, columns = (
            placer.near(line, convention, 1, family)[0]
            for placer, line in zip(self._placers, lines or self._lines, strict=True)
        )
        return self.trial(rows, columns, convention)

    def improved(self, best: Trial, family: Family) -> Trial:
        """Tries the neighbours along each axis in turn, until none is better."""
        convention = best.pipeline.convention
        for _ in range(4):
            before = best
            for at, placer in enumerate(self._placers):
                spans = list(best.pipeline.spans)
                line = line_of(spans[at], convention)
                for span in placer.near(line, convention, _NEIGHBOURS, family):
                    spans[at] = span
                    found = self.trial(spans[0], spans[1], convention)
                    best = found if found.error < 0.98 * best.error - 0.002 else best
            if best is before:
                break
        return best

    def placed(self, convention: Convention, family: Family) -> Trial:
        return self.improved(self.nearest(convention, family), family)

    def ranked(self, conventions: Iterable[Convention], family: Family) -> list[Trial]:
        """The best trial of each convention, the best first."""
        best = {each: self.nearest(each, family) for each in conventions}

        def leaders() -> list[Trial]:
            return sorted(best.values(), key=_rank)

        for trial in leaders()[:_IMPROVED]:
            best[trial.pipeline.convention] = self.improved(trial, family)
        # The line of the best so far is more exact than the one that was measured.
        leader = leaders()[0].pipeline
        rows, columns = (line_of(span, leader.convention) for span in leader.spans)
        for convention, trial in best.items():
            again = self.nearest(convention, family, (rows, columns))
            best[convention] = again if again.error < trial.error else trial
        first = leaders()[0]
        best[first.pipeline.convention] = self.improved(first, family)
        return leaders()

    def _misses(
        self, pipeline: Pipeline, arithmetics: Iterable[Arithmetic]
    ) -> Iterator[tuple[Miss, Pipeline]]:
        for arithmetic in arithmetics:
            tried = replace(pipeline, arithmetic=arithmetic)
            levels = self._levels(tried)[list(pipeline.channels)]
            scale, offset = confirmation.normalization(levels, self._values, arithmetic)
            slack = confirmation.slack_of(self._result, self._lost, scale)
            with np.errstate(all="ignore"):
                found = confirmation.miss(levels, (self._values - offset) / scale, tried, slack)
            yield found, tried

    def rounded(self, trial: Trial, first: Arithmetic | None) -> list[tuple[Miss, Pipeline]]:
        """With each arithmetic that explains the sample, the best first."""
        pipeline, levels = trial.pipeline, self._levels(trial.pipeline)
        overflows = levels.min() < 1 or levels.max() > 254
        if trial.error > _ROUNDING and not overflows:
            return []
        explained = []
        for each in self._misses(pipeline, [*filter(None, [first]), *ARITHMETICS]):
            if each[0].explained:
                explained.append(each)
            # Others may give the same sample, and differ only where a value overflows.
            if each[0].is_exact and not overflows:
                break
        return sorted(explained, key=lambda each: round(each[0].differing * 50))
