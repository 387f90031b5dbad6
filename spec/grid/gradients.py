"""The spec's two gradients of grid_sample, with their bounds (rule grid.bound.2)."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from opconform.spec import bound
from opconform.spec.answers import Allowed, Bits, Expectation, Near
from opconform.spec.dtypes import Array, DType
from opconform.spec.grid import answers
from opconform.spec.grid.answers import STEEPNESS, over_taps
from opconform.spec.grid.call import GridSample
from opconform.spec.grid.points import Points, crossed
from opconform.spec.grid.sampling import Reads, Sampling
from opconform.spec.operator import check_gradient


def _over_window(points: Points, values: Array) -> Array:
    return values.reshape(len(values), *[1] * points.rank, -1)


def _doubted(points: Points, size: Array) -> tuple[Array, Array]:
    """The places that each point may add to, and the most by which each of its terms is off."""
    if points.sampling.mode == "nearest":
        places = np.array(answers.nearest_choices(points))
        return places, (size * (places != places[0]).any(axis=0))[:, None]
    slip = STEEPNESS[points.sampling.mode].weight * points.drift.sum(axis=0)
    off = size * (answers.operations(points) * points.unit.sum + slip)
    return points.window, _over_window(points, off)


def _of_input(points: Points, dtype: DType, grad: Array, lost: Array | None) -> Near:
    """Rule grid.backward.1."""
    unit, count, stores = points.unit, answers.operations(points), points.rank + 1
    terms = _over_window(points, grad) * crossed(points.reads.weight)
    magnitude = points.added(points.taps, np.abs(terms))
    places, off = _doubted(points, np.abs(grad))
    readers = points.added(places, np.ones(1))
    error = magnitude * (readers * unit.sum + stores * unit.store) + points.added(places, off)
    error += (readers + 1) * count * unit.flushed + stores * unit.underflow
    may, must = bound.may_overflow(magnitude, dtype, unit), None
    if lost is not None:
        may |= points.added(places, lost.reshape(off.shape)) > 0
        sure = answers.certain(points)
        if points.sampling.mode == "nearest":
            sure = (places == places[0]).all(axis=0)
        must = points.added(points.taps, _over_window(points, lost) * sure) > 0
    # A point that is not judged may have added to any source of its image.
    images = points.lost.reshape(len(error), -1).any(axis=1)
    error[images], may[images] = np.inf, True
    if must is not None:
        must[images] = False
    return Near(dtype, points.added(points.taps, terms), error, may, must)


def _slopes(points: Points, reads: Reads, extended: Array, grad: Array) -> Array:
    """Rule grid.backward.2: the derivative by each coordinate, summed over the channels."""
    places = points.taps if reads is points.reads else points.places(reads.source)
    taken = (extended.take(places, axis=1) * _over_window(points, grad)).sum(axis=0)
    factors = (
        [*reads.weight[:axis], reads.slope[axis], *reads.weight[axis + 1 :]]
        for axis in range(points.rank)
    )
    return over_taps(np.array([taken * crossed(each) for each in factors]))


def _near_kinks(points: Points) -> Array:
    """Where bilinear may take the slope of the cell on either side (rule grid.backward.3)."""
    near = np.abs(points.c - np.rint(points.c)) < points.doubt
    return np.asarray(near & (points.sampling.mode == "bilinear"))


def _of_grid(points: Points, x: Array, grad: Array, lost: Array | None) -> Near:
    unit, sampling, count = points.unit, points.sampling, answers.operations(points)
    if sampling.mode == "nearest":
        zeros = points.as_grid(np.zeros(points.c.shape))
        return Near(x.dtype, zeros, zeros + unit.flushed)
    values, lost_values = bound.finite_part(x)
    extended, scale = points.extended(values), sampling.scale(points.n)
    low = high = exact = _slopes(points, points.reads, extended, grad) * scale
    if (kinks := _near_kinks(points)).any():
        for slip in (-points.doubt, points.doubt):
            moved = sampling.reads(points.c + slip * kinks, points.n)
            other = np.where(kinks, _slopes(points, moved, extended, grad) * scale, exact)
            low, high = np.minimum(low, other), np.maximum(high, other)
    largest, steps = answers.sizes(points, extended)
    size, channels, reach = np.abs(grad), len(grad), np.abs(scale)
    magnitude = (size * largest).sum(axis=0)
    error = 2 * ((count + channels) * unit.sum + (points.rank + 1) * unit.store) * magnitude
    error = reach * (error + STEEPNESS[sampling.mode].slope * (size * steps).sum(axis=0))
    error += channels * count * (reach + 1) * unit.flushed + unit.underflow + (high - low) / 2
    error[:, points.lost] = np.inf
    may = bound.may_overflow(2 * (reach + 1) * magnitude, x.dtype, unit) | points.lost
    if lost is not None:
        may |= lost.any(axis=0)
    if lost_values is not None:
        may |= over_taps(points.extended(lost_values).take(points.window, axis=1)).any(axis=0)
    middle, error, may = map(points.as_grid, ((low + high) / 2, error, may))
    return Near(x.dtype, middle, error, may, nominal=points.as_grid(exact))


@np.errstate(over="ignore", invalid="ignore")
def gradients(
    sampling: Sampling, grad: Array, x: Array, grid: Array, unit: bound.Roundoff | None = None
) -> tuple[Near, Near]:
    """Those of the input and of the grid, for a valid call whose result is not empty."""
    points = Points(sampling, x.shape, grid, unit or bound.roundoff(x.dtype))
    values, lost = bound.finite_part(points.by_point(grad))
    return _of_input(points, x.dtype, values, lost), _of_grid(points, x, values, lost)


@np.errstate(all="ignore")
def _is_wild(x: Array, grid: Array) -> bool:
    return not np.isfinite((np.abs(grid) + 1) * grid.dtype.type(2 * max(x.shape[2:]))).all()


def expect_backward(
    call: GridSample, grad: Array, x: Array, grid: Array
) -> tuple[Expectation, ...]:
    expected = _expect_backward(call, grad, x, grid)
    return tuple(map(answers.as_tricubic, expected)) if call.is_tricubic(x.shape) else expected


def _expect_backward(
    call: GridSample, grad: Array, x: Array, grid: Array
) -> tuple[Expectation, ...]:
    check_gradient(grad.shape, call.out_shape(x.shape, x.dtype, tricubic=True))
    if not grad.size:
        return tuple(Expectation(Bits(np.zeros(each.shape, x.dtype))) for each in (x, grid))

    @cache
    def within(unit: bound.Roundoff | None) -> tuple[Near, Near]:
        return gradients(answers.sampling_of(call), grad, x, grid, unit)

    def expectation(result: int) -> Expectation:
        halved, relaxed = answers.other_roundoffs(x.dtype)

        def others() -> Iterator[Allowed]:
            if halved:
                yield Allowed("quirk.half-grid.1", within(halved)[result])
            if _is_wild(x, grid):
                yield Allowed("grid.finite.2", None)

        return Expectation(
            within(None)[result],
            others,
            lambda: [Allowed("allow.accumulate.1", within(relaxed)[result])],
        )

    return expectation(0), expectation(1)
