"""The spec's answer to grid_sample, and the others that quirks and allowances admit."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from opconform.spec import bound
from opconform.spec.answers import Allowed, Answer, Bits, Choice, Expectation, Near
from opconform.spec.dtypes import HALVES, Array, DType, name_of
from opconform.spec.grid.call import GridSample
from opconform.spec.grid.points import Points, crossed
from opconform.spec.grid.sampling import Sampling


class Steepness(NamedTuple):
    """The most by which a slip of 1 moves a result, a weight and a slope, in steps of the data."""

    value: float
    weight: float
    slope: float


STEEPNESS = {"bilinear": Steepness(1, 1, 2), "bicubic": Steepness(3, 1.5, 9)}


def sampling_of(call: GridSample) -> Sampling:
    return Sampling(call.mode, call.padding_mode, bool(call.align_corners))


def operations(points: Points) -> int:
    """The roundings that go into one result."""
    return 64 if points.sampling.mode == "bicubic" else 4 * points.rank


def over_taps(taken: Array, reduce: np.ufunc = np.add) -> Array:
    """From the shape (channel, tap, tap, ..., point) to values."""
    return np.asarray(reduce.reduce(taken.reshape(len(taken), -1, taken.shape[-1]), axis=1))


def sizes(points: Points, extended: Array) -> tuple[Array, Array]:
    """In each window, the largest value; and the sum over axes of slip times the largest step."""
    taken = extended.take(points.window, axis=1)
    moved = np.zeros((len(taken), taken.shape[-1]))
    for axis, slip in enumerate(points.drift, 1):
        before = (slice(None),) * axis
        steps = taken[(*before, slice(1, None))] - taken[(*before, slice(-1))]
        moved += over_taps(np.abs(steps), np.maximum) * slip
    return over_taps(np.abs(taken), np.maximum), moved


def certain(points: Points) -> Array:
    """Which taps have a weight that no rounding takes to zero."""
    margin = 2 * points.slip[:, None] + operations(points) * points.unit.sum
    return crossed(np.abs(points.reads.weight) > margin)


def nearest_choices(points: Points) -> list[Array]:
    """For each way in which the points may round, their places. The exact one comes first."""
    # Folding keeps a coordinate's distance from the nearest half.
    if not (np.abs(points.c - np.floor(points.c) - 0.5) < points.doubt).any():
        return [points.taps.ravel()]
    exact, slips = points.reads.source, (-points.doubt, points.doubt)
    sources = [exact, *(points.sampling.reads(points.c + slip, points.n).source for slip in slips)]
    by_axis = [
        [row, *(other[axis] for other in sources[1:] if (other[axis] != row).any())]
        for axis, row in enumerate(exact)
    ]
    return [points.places(np.array(rows)).ravel() for rows in itertools.product(*by_axis)]


def _copied(points: Points, x: Array) -> Bits:
    extended = points.extended(x)
    own, *others = (points.as_output(extended.take(at, axis=1)) for at in nearest_choices(points))
    if not others and not points.lost.any():
        return Bits(own)
    return Choice(own, tuple(others), points.as_output(points.lost[None]), together=1)


@np.errstate(over="ignore", invalid="ignore")
def sample(sampling: Sampling, x: Array, grid: Array, unit: bound.Roundoff | None = None) -> Answer:
    """The result of a valid call, which must not be empty."""
    unit = unit or bound.roundoff(x.dtype)
    points = Points(sampling, x.shape, grid, unit)
    if sampling.mode == "nearest":
        return _copied(points, x)
    values, lost = bound.finite_part(x)
    extended, count, stores = points.extended(values), operations(points), points.rank + 1
    terms = extended.take(points.taps, axis=1) * crossed(points.reads.weight)
    largest, moved = sizes(points, extended)
    error = count * unit.sum * largest + STEEPNESS[sampling.mode].value * moved
    error += count * unit.flushed + stores * unit.underflow
    if unit.store:
        error += stores * unit.store * over_taps(np.abs(terms))
    error[:, points.lost] = np.inf
    may, must = bound.may_overflow(largest, x.dtype, unit) | points.lost, None
    if lost is not None:
        marks = points.extended(lost)
        may |= over_taps(marks.take(points.window, axis=1)) > 0
        must = (over_taps(marks.take(points.taps, axis=1) * certain(points)) > 0) & ~points.lost
        must = points.as_output(must)
    exact, error, may = map(points.as_output, (over_taps(terms), error, may))
    return Near(x.dtype, exact, error, may if may.any() else None, must)


@cache
def other_roundoffs(dtype: DType) -> tuple[bound.Roundoff | None, bound.Roundoff]:
    """That of rule quirk.half-grid.1, if the dtype is half; and that of allow.accumulate.1."""
    if name_of(dtype) not in HALVES:
        return None, bound.half(dtype)
    summing = bound.summing_in(dtype, dtype)
    return replace(summing, coordinate=summing.sum), bound.half(dtype)


def as_tricubic(expected: Expectation) -> Expectation:
    """The spec refuses, and rule quirk.tricubic.1 allows what it would otherwise expect."""

    def others() -> Iterator[Allowed]:
        for answer in (expected.answer, *(each.answer for each in expected.others())):
            yield Allowed("quirk.tricubic.1", answer)

    return Expectation(None, others)


def expect(call: GridSample, x: Array, grid: Array) -> Expectation:
    expected = _expect(call, x, grid)
    return as_tricubic(expected) if call.is_tricubic(x.shape) else expected


def _expect(call: GridSample, x: Array, grid: Array) -> Expectation:
    out_shape = call.out_shape(x.shape, x.dtype, tricubic=True)
    if 0 in out_shape:
        return Expectation(Bits(np.zeros(out_shape, x.dtype)))
    sampling = sampling_of(call)

    def within(rule: str, which: int) -> Iterator[Allowed]:
        if unit := other_roundoffs(x.dtype)[which]:
            yield Allowed(rule, sample(sampling, x, grid, unit))

    return Expectation(
        sample(sampling, x, grid),
        lambda: within("quirk.half-grid.1", 0),
        lambda: within("allow.accumulate.1", 1),
    )
