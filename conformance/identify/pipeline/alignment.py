"""Where a result lies in its image, to a fraction of a pixel, whatever the filter and the colours.

Both are made grey, and compared by the means of boxes. Several guesses are tried, and each is
improved by least squares, from large boxes to small.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from opconform.spec.dtypes import Array

# The correlation of a guess that needs no rival, and of one that is better than chance.
CERTAIN, PLAUSIBLE = 0.97, 0.5
_POINTS = 24
# A result shows at least this share of each axis of its image.
_LEAST_SHOWN = 1 / 8


@dataclass(frozen=True)
class Line:
    """Output i is centred `first + step * (i + 0.5)` pixels from the image's edge."""

    step: float
    first: float

    def at(self, position: Array) -> Array:
        return self.first + self.step * position

    def inside(self, source: int, size: int) -> tuple[float, float]:
        """The part of the result that shows the image."""
        return max(-self.first / self.step, 0), min((source - self.first) / self.step, size)


Lines = tuple[Line, Line]


class Grey:
    """One plane, with the sums that give the mean of any box in it."""

    def __init__(self, plane: Array) -> None:
        self.plane = plane
        self.shape: tuple[int, int] = plane.shape

    @cached_property
    def sums(self) -> Array:
        sums = np.zeros((self.shape[0] + 1, self.shape[1] + 1))
        np.cumsum(self.plane, axis=1, dtype=float, out=sums[1:, 1:])
        for row in range(1, len(sums)):  # several times as fast as a cumsum down the columns
            sums[row] += sums[row - 1]
        return sums

    def boxes(self, rows: Array, columns: Array, height: float, width: float) -> Array:
        """The means of boxes about these centres, which may lie between pixels."""
        (top, down, heights), (left, across, widths) = (
            self._edges(centres, max(extent, 1.0), length)
            for centres, extent, length in zip(
                (rows, columns), (height, width), self.shape, strict=True
            )
        )
        starts = np.concatenate([top, top + 1]) * self.sums.shape[1]
        near = self.sums.take(starts[:, None] + np.concatenate([left, left + 1]))
        near = near[: len(top)] * (1 - down[:, None]) + near[len(top) :] * down[:, None]
        near = near[:, : len(left)] * (1 - across) + near[:, len(left) :] * across
        near = near[len(rows) :] - near[: len(rows)]
        total = near[:, len(columns) :] - near[:, : len(columns)]
        return np.asarray(total / np.outer(heights, widths))

    @staticmethod
    def _edges(centres: Array, extent: float, length: int) -> tuple[Array, Array, Array]:
        centres = centres.clip(0.5, length - 0.5)
        edges = np.concatenate([centres - extent / 2, centres + extent / 2]).clip(0, length)
        whole = np.minimum(edges.astype(int), length - 1)
        return whole, edges - whole, edges[len(centres) :] - edges[: len(centres)]


def _unit(values: Array) -> Array:
    """Along the last axis, with a mean of 0 and a length of 1."""
    centred = values - values.mean(axis=-1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-12))


def _unpadded(plane: Array) -> list[tuple[int, int]]:
    """The rows, and the columns, that are left when margins of one value are taken off."""
    found = []
    for lines in (plane, plane.T):
        varies = np.flatnonzero(lines.max(axis=1) > lines.min(axis=1))
        found.append((int(varies[0]), int(varies[-1]) + 1) if len(varies) > 1 else (0, len(lines)))
    return found


def _by_profile(source: Array, result: Array, bins: int, count: int) -> list[Line]:
    """The lines along which the means of the image's rows best match those of the result's."""
    bins = min(bins, len(result))
    width = len(result) / bins

    def slopes(profile: Array, edges: Array) -> Array:
        sums = np.interp(edges, np.arange(len(profile) + 1), np.r_[0, np.cumsum(profile)])
        return np.asarray(sums[..., 4:] - 2 * sums[..., 2:-2] + sums[..., :-4])

    # In halves of a bin. The image may also lie inside the result, with its mirror image about it.
    wanted = slopes(result - result.mean(), np.arange(2 * bins + 1) * width / 2)
    lengths = 2 * bins * np.exp(np.arange(np.log(0.25), -np.log(_LEAST_SHOWN), 0.7 / bins))
    found = []
    for some in np.array_split(lengths, 5):
        places = np.arange(int(some[-1]) + 1)
        offered = slopes(source - source.mean(), places / some[:, None] * len(source))
        valid = places[4:] <= some[:, None]
        size = 1 << (offered.shape[1] + len(wanted)).bit_length()
        ours = np.fft.rfft([offered * valid, (offered * valid) ** 2, valid], size)
        theirs = np.fft.rfft([wanted, np.ones(len(wanted)), wanted**2], size).conj()
        product, own, other = np.fft.irfft(ours * theirs[:, None], size)
        shifts = np.arange(size)
        shifts[offered.shape[1] :] -= size
        held = valid.sum(axis=1)[:, None]
        shared = np.minimum(held - shifts, len(wanted)) - np.maximum(-shifts, 0)
        enough = shared >= 0.85 * np.minimum(held, len(wanted))
        match = np.abs(product) / np.sqrt(np.maximum(own * other, 1e-12))
        score = np.arctanh((match * enough).clip(0, 0.99)) * np.sqrt(shared.clip(0))
        for row, at in enumerate(score.argmax(axis=1)):
            half_bin = len(source) / some[row]
            found.append((score[row, at], Line(2 * half_bin / width, shifts[at] * half_bin)))
    best: list[Line] = []
    for _, line in sorted(found, key=lambda each: -each[0]):
        if all(abs(np.log(line.step / other.step)) > 3 / bins for other in best):
            best.append(line)
        if len(best) == count:
            break
    return best


class Aligner:
    def __init__(self, image: Grey, result: Grey) -> None:
        self._image, self._result = image, result
        self._box = _unpadded(result.plane)

    def _centres(self, lines: Lines, cell: float) -> list[Array] | None:
        found = []
        for line, source, (low, high) in zip(lines, self._image.shape, self._box, strict=True):
            first, last = line.inside(source, high)
            first, last = max(first, low) + cell / 2, last - cell / 2
            if not (0 < line.step < source and last - first > 2):
                return None
            found.append(np.unique(np.linspace(first, last, _POINTS).astype(int)) + 0.5)
        return found

    def _seen(self, lines: Lines, centres: list[Array], cell: float, *moved: float) -> Array:
        rows, columns = (
            line.at(each) + by for line, each, by in zip(lines, centres, moved, strict=True)
        )
        return self._image.boxes(rows, columns, cell * lines[0].step, cell * lines[1].step)

    def correlation(self, lines: Lines) -> float:
        """Boxes suit a filter that antialiases, and single pixels one that does not."""
        if (centres := self._centres(lines, 1)) is None:
            return 0.0
        wanted = _unit(self._result.boxes(centres[0], centres[1], 1, 1).ravel())
        seen = (_unit(self._seen(lines, centres, cell, 0, 0).ravel()) for cell in (1, 0))
        return max(abs(float(each @ wanted)) for each in seen)

    def _improved(self, lines: Lines, cell: float) -> Lines:
        if (centres := self._centres(lines, cell)) is None:
            return lines
        down, across = (max(cell * line.step, 1) / 4 for line in lines)
        here, above, below, left, right = (
            self._seen(lines, centres, cell, *moved)
            for moved in ((0, 0), (-down, 0), (down, 0), (0, -across), (0, across))
        )
        by_row, by_column = (below - above) / (2 * down), (right - left) / (2 * across)
        terms = [here, by_row, by_row * centres[0][:, None], by_column, by_column * centres[1]]
        matrix = np.reshape([*terms, np.ones_like(here)], (6, -1)).T
        wanted = self._result.boxes(centres[0], centres[1], cell, cell).ravel()
        gain, *moves, _ = np.linalg.lstsq(matrix, wanted)[0]
        if abs(gain) < 1e-12:
            return lines
        rows, columns = (
            Line(float(line.step + stretch / gain), float(line.first + shift / gain))
            for line, shift, stretch in zip(lines, moves[::2], moves[1::2], strict=True)
        )
        return rows, columns

    def _refined(self, lines: Lines, roughness: float) -> Iterator[Lines]:
        """`roughness` is how many outputs the guess may be off by."""
        yield lines
        cell = 2 * roughness
        while cell > 1:
            lines, cell = self._improved(lines, cell), cell / 2
        for _ in range(3):
            lines = self._improved(lines, 1)
        yield lines

    def _whole(self) -> Lines:
        """All of the image, between the margins."""
        rows, columns = (
            Line(source / (high - low), -low * source / (high - low))
            for source, (low, high) in zip(self._image.shape, self._box, strict=True)
        )
        return rows, columns

    def _centred(self, boxes: bool) -> Lines:
        """The best of the usual resizes with a centre crop. Noise has too little for profiles."""
        shape, size = np.array(self._image.shape), np.array(self._result.shape)
        short = np.arange(size.min(), 2 * size.min() + 1)[:, None]
        exact = short * shape / shape.min()
        resized = np.concatenate([np.floor(exact), np.ceil(exact), short + size - size.min()])
        step = np.tile(shape / resized, (2, 1))
        slack = (resized - size) / 2
        first = np.concatenate([np.floor(slack), np.ceil(slack)]) * step
        whole = np.ones((1, 2)) * shape / size
        step, first = np.r_[step, whole], np.r_[first, 0 * whole]
        if not boxes:  # without the half-pixel offset
            first = np.concatenate([first, first - step / 2, first - step / 2 + 0.5])
            step = np.tile(step, (3, 1))
        outputs = [np.linspace(0, each - 1, 9 if boxes else 14).astype(int) for each in size]

        def pixels(by: float) -> tuple[Array, Array]:
            rows, columns = (
                (first[:, [at]] + step[:, [at]] * (outputs[at] + 0.5) + by * reach[:, [at]])
                .astype(int)
                .clip(0, shape[at] - (not boxes))
                for at in (0, 1)
            )
            return rows[:, :, None], columns[:, None, :]

        reach = np.maximum(np.rint(step), 1)
        if boxes:
            (top, left), (bottom, right), sums = pixels(-0.5), pixels(0.5), self._image.sums
            total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
            seen = total / np.maximum((bottom - top) * (right - left), 1)
        else:
            seen = self._image.plane[pixels(0)]
        wanted = _unit(self._result.plane[np.ix_(*outputs)].ravel())
        best = np.abs(_unit(seen.reshape(len(seen), -1)) @ wanted).argmax()
        return Line(step[best, 0], first[best, 0]), Line(step[best, 1], first[best, 1])

    def _profiles(self, bins: int) -> Iterator[Lines]:
        shown = self._result.plane[tuple(slice(*ends) for ends in self._box)]
        if min(shown.shape) < 4:
            return
        each_axis = [
            [
                Line(line.step, line.first - line.step * self._box[at][0])
                for line in _by_profile(self._image.plane.mean(1 - at), shown.mean(1 - at), bins, 2)
            ]
            for at in (0, 1)
        ]
        for rows, columns in itertools.product(*each_axis):
            yield from self._refined((rows, columns), max(max(shown.shape) / bins, 1))

    def _guesses(self, thorough: bool) -> Iterator[Lines]:
        for guess in (self._whole, partial(self._centred, boxes=True)):
            if self.correlation(lines := guess()) > PLAUSIBLE / 2:
                yield from self._refined(lines, 1)
        yield from self._profiles(40)
        if thorough:
            yield self._centred(boxes=False)
            yield from self._profiles(112)

    def best(self, *, thorough: bool) -> tuple[float, Lines]:
        """With its correlation. A guess that is good enough is still refined."""
        best, lines = 0.0, self._whole()
        guesses = self._guesses(thorough)
        for guess in guesses:
            if (found := self.correlation(guess)) > best:
                best, lines = found, guess
            if best > CERTAIN:
                *_, refined = self._refined(lines, 0.5)
                return max((best, lines), (self.correlation(refined), refined), key=lambda p: p[0])
        return best, lines
