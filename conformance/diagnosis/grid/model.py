"""grid_sample in small steps. With none replaced, it gives the spec's results."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.fitting.model import Prediction, unchanged
from opconform.conformance.diagnosis.fitting.sums import add_up
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array
from opconform.spec.grid.call import GridSample

Pair: TypeAlias = tuple[Array, Array]
# How many a point has on each axis.
TAPS = {"nearest": 1, "bilinear": 2, "bicubic": 4}
_FURTHEST = 2.0**52


@dataclass(frozen=True)
class Axis:
    """`place` counts from -1 for the last axis. `g` has the grid's values, a row for each batch.

    `n` is the length that `g` is scaled to, and `size` the one that the input has.
    """

    place: int
    n: int
    size: int
    g: Array
    mode: str
    padding: str
    aligned: bool


Axes: TypeAlias = Sequence[Axis]


def call_of(case: Case) -> GridSample:
    assert isinstance(case.call, GridSample)
    return case.call


def axes_of(case: Case, grid: Array) -> list[Axis]:
    call, rank = call_of(case), len(case.shape) - 2
    points = widen(grid).reshape(len(grid), -1, rank)
    options = call.mode, call.padding_mode, bool(call.align_corners)
    lengths = enumerate(case.shape[2:], -rank)
    return [Axis(place, n, n, points[..., -1 - place], *options) for place, n in lengths]


def scale(a: Axis) -> float:
    return (a.n - a.aligned) / 2


def coordinate(a: Axis) -> Array:
    return a.g * scale(a) + (a.n - 1) / 2


def mirror(a: Axis, at: Array) -> Pair:
    """The reflected coordinate, and its slope."""
    low, span = (0, a.size - 1) if a.aligned else (-0.5, a.size)
    if not span:
        return np.zeros_like(at), np.zeros_like(at)
    turn = np.abs(at - low) % (2 * span)
    slope = np.where((at < low) == (turn < span), -1.0, 1.0)
    return np.minimum(turn, 2 * span - turn) + low, slope


def clip(a: Axis, at: Array) -> Pair:
    return at.clip(0, a.size - 1), (at > 0) & (at < a.size - 1)


def weights(a: Axis, t: Array, cubic: float = -0.75) -> Pair:
    """Those of a point's taps, along a new last axis, and their derivatives."""
    if a.mode == "bilinear":
        return np.stack([1 - t, t], -1), np.broadcast_to([-1.0, 1.0], (*t.shape, 2))
    u = 1 - t
    inner = [((cubic + 2) * d - cubic - 3) * d * d + 1 for d in (t, u)]
    steep = [(3 * (cubic + 2) * d - 2 * cubic - 6) * d for d in (t, u)]
    slopes = [cubic * u * (u - 2 * t), steep[0], -steep[1], cubic * t * (2 * u - t)]
    return np.stack([cubic * t * u * u, *inner, cubic * u * t * t], -1), np.stack(slopes, -1)


def inside(a: Axis, taps: Array) -> Array:
    return np.asarray((taps >= 0) & (taps < a.size))


@dataclass(frozen=True)
class Steps:
    given: Callable[[Axes], Axes] = unchanged
    options: Callable[[Axis], Axis] = lambda a: a
    coordinate: Callable[[Axis], Array] = coordinate
    # Whether the padding acts on the coordinate, and whether on each tap.
    folds: Callable[[Axis], bool] = lambda a: a.mode != "bicubic"
    pads_taps: Callable[[Axis], bool] = lambda a: a.mode == "bicubic"
    mirror: Callable[[Axis, Array], Pair] = mirror
    clip: Callable[[Axis, Array], Pair] = clip
    # From the coordinate to a whole number: for nearest, and for the cell of the other modes.
    nearest: Callable[[Axis, Array], Array] = lambda a, at: np.rint(at)
    floor: Callable[[Axis, Array], Array] = lambda a, at: np.floor(at)
    fraction: Callable[[Axis, Array], Array] = lambda a, t: t
    weights: Callable[[Axis, Array], Pair] = weights
    inside: Callable[[Axis, Array], Array] = inside
    # From the coordinate and the weights of the taps inside the input, to the weights used.
    kept: Callable[[Axis, Array, Array], Array] = lambda a, at, weight: weight
    loaded: Callable[[Array], Array] = unchanged
    stored: Callable[[Array], Array] = unchanged
    # Gradients. `over_channels` takes those of each channel, on axis 1.
    scale: Callable[[Axis], float] = scale
    over_channels: Callable[[Array], Array] = lambda each: each.sum(axis=1)
    stacked: Callable[[list[Array]], Array] = lambda along: np.stack(along[::-1], -1)
    add_up: Callable[[Array, Array, int], Array] = add_up


class Taps(NamedTuple):
    """Each of shape (batch, points, taps). `slope` is how the weight changes with the grid."""

    source: Array
    weight: Array
    slope: Array
    inside: Array


def _padded(a: Axis, at: Array, steps: Steps) -> Pair:
    if a.padding == "zeros":
        return at, np.ones_like(at)
    at, sign = steps.mirror(a, at) if a.padding == "reflection" else (at, np.ones_like(at))
    at, moves = steps.clip(a, at)
    return at, sign * moves


def taps_of(a: Axis, steps: Steps) -> Taps:
    raw = np.nan_to_num(steps.coordinate(a)).clip(-_FURTHEST, _FURTHEST)
    at, slope = _padded(a, raw, steps) if steps.folds(a) else (raw, np.ones_like(raw))
    if a.mode == "nearest":
        taps = steps.nearest(a, at)[..., None]
        weight, change = np.ones_like(taps), np.zeros_like(taps)
    else:
        floor = steps.floor(a, at)
        weight, change = steps.weights(
            a, steps.fraction(a, at - np.floor(at)) + np.floor(at) - floor
        )
        taps = floor[..., None] + np.arange(weight.shape[-1]) - (a.mode == "bicubic")
    if steps.pads_taps(a):
        taps = _padded(a, taps, steps)[0]
    exists = steps.inside(a, taps)
    change = change * exists * (slope * steps.scale(a))[..., None]
    source = np.nan_to_num(taps).clip(0, a.size - 1).astype(np.int64)
    return Taps(source, steps.kept(a, raw, weight * exists), change, exists)


def _outer(join: Any, tables: Sequence[Array]) -> Array:
    def joined(a: Array, b: Array) -> Array:
        return np.asarray(join(a[..., None], b[..., None, :]).reshape(*a.shape[:2], -1))

    return reduce(joined, tables)


def predict(case: Case, operands: Mapping[str, Array], steps: Steps) -> Prediction:
    axes = [steps.options(a) for a in steps.given(axes_of(case, operands["grid"]))]
    tables, lengths = [taps_of(a, steps) for a in axes], case.shape[2:]
    pitches = [math.prod(lengths[at + 1 :]) for at in range(len(lengths))]
    index = _outer(np.add, [t.source * pitch for t, pitch in zip(tables, pitches, strict=True)])
    exists = _outer(np.logical_and, [t.inside for t in tables])[:, None]
    factors = [t.weight for t in tables]
    weight = _outer(np.multiply, factors)[:, None]
    x = steps.loaded(widen(operands["x"])).reshape(*case.shape[:2], -1)
    read = np.take_along_axis(x, index.reshape(len(x), 1, -1), axis=-1)
    read = np.where(exists, read.reshape(*x.shape[:2], *index.shape[1:]), 0)
    if not case.operator.backward:
        y = (read * weight).sum(axis=-1) if read.shape[-1] > 1 else (read * weight)[..., 0]
        return Prediction((steps.stored(y).reshape(case.forward_shape),))
    grad = widen(operands["grad_output"]).reshape(*x.shape[:2], -1, 1)
    places = np.broadcast_to(np.where(exists, index[:, None], -1), read.shape)
    rows = (each.reshape(math.prod(x.shape[:2]), -1) for each in (places, grad * weight))
    grad_x = steps.add_up(next(rows), next(rows), x.shape[-1])
    along = []
    for at, table in enumerate(tables):
        change = _outer(np.multiply, [*factors[:at], table.slope, *factors[at + 1 :]])[:, None]
        along.append(steps.over_channels((read * change * grad).sum(axis=-1)))
    grad_grid = steps.stacked(along).reshape(operands["grid"].shape)
    return Prediction((steps.stored(grad_x).reshape(case.shape), steps.stored(grad_grid)))
