"""grid_sample: each point of the grid interpolates the endlessly extended image."""

import math
from typing import NamedTuple

import numpy as np

from opconform.reference.arithmetic import store
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, Shape
from opconform.spec.grid import GridSample
from opconform.spec.operator import check_gradient


class Taps(NamedTuple):
    """A row for each point. `slopes` are the weights' derivatives by each part of the point."""

    source: Array
    inside: Array
    weight: Array
    slopes: list[Array]


def _fold(c: Array, n: int, call: GridSample) -> tuple[Array, Array]:
    """Rule grid.padding.2: the coordinate that is read, and its derivative by `c`."""
    sign = np.ones(c.shape)
    if call.padding_mode == "zeros":
        return c, sign
    if call.padding_mode == "reflection" and n > 1:
        low, span = (0.0, n - 1) if call.align_corners else (-0.5, n)
        turn = (c - low) % (2 * span)
        c, sign = low + np.minimum(turn, 2 * span - turn), np.sign(span - turn)
    return c.clip(0, n - 1), sign * ((c > 0) & (c < n - 1))


def _cubic(offset: Array) -> tuple[Array, Array]:
    """Rule grid.bicubic.1: the weight of a tap this far before the point, and its derivative."""
    a, d = -0.75, np.abs(offset)
    inner, inner_slope = ((a + 2) * d - (a + 3)) * d * d + 1, (3 * (a + 2) * d - 2 * (a + 3)) * d
    outer, outer_slope = a * (d - 1) * (d - 2) * (d - 2), a * (d - 2) * (3 * d - 4)
    slope = np.where(d < 1, inner_slope, outer_slope) * np.sign(offset)
    return np.where(d < 1, inner, outer), slope


def _along_axis(g: Array, n: int, call: GridSample) -> tuple[Array, Array, Array]:
    """The sources, weights and slopes for a column of grid values (rule grid.coordinate.1)."""
    scale = (n - 1) / 2 if call.align_corners else n / 2
    c = g * scale + (n - 1) / 2
    if call.mode == "bicubic":
        steps = np.arange(-1, 3)
        weight, slope = _cubic(c - np.floor(c) - steps)
        return _fold(np.floor(c) + steps, n, call)[0], weight, slope * scale
    c, sign = _fold(c, n, call)
    if call.mode == "nearest":
        return np.rint(c), np.ones(c.shape), np.zeros(c.shape)
    left = np.floor(c)
    weight = np.concatenate([1 - (c - left), c - left], axis=1)
    return left + np.arange(2), weight, np.array([-1, 1]) * sign * scale


def _crossed(join: np.ufunc, outer: Array, inner: Array) -> Array:
    return np.asarray(join(outer[:, :, None], inner[:, None])).reshape(len(outer), -1)


def _taps(shape: Shape, grid: Array, call: GridSample) -> Taps:
    """Sources count the pixels of one channel over all the images."""
    points = widen(grid).reshape(-1, grid.shape[-1])
    source = np.arange(shape[0]).repeat(len(points) // shape[0])[:, None]
    inside, weight = np.ones(source.shape, bool), np.ones(source.shape)
    slopes: list[Array] = []
    for n, g in zip(shape[2:], points.T[::-1], strict=True):  # a point holds x first
        place, factor, slope = _along_axis(g[:, None], n, call)
        is_inside = (place >= 0) & (place < n)
        source = _crossed(np.add, source * n, np.where(is_inside, place, 0).astype(np.int64))
        inside = _crossed(np.logical_and, inside, is_inside)
        slopes = [_crossed(np.multiply, each, factor) for each in slopes]
        slopes.insert(0, _crossed(np.multiply, weight, slope))
        weight = _crossed(np.multiply, weight, factor)
    return Taps(source, inside, weight, slopes)


def _by_channel(x: Array) -> Array:
    return x.swapaxes(0, 1).reshape(x.shape[1], -1)


def _by_image(rows: Array, shape: Shape) -> Array:
    return rows.reshape(shape[1], shape[0], *shape[2:]).swapaxes(0, 1)


def _read(x: Array, taps: Taps) -> Array:
    """The value of each channel at each tap of each point. It is 0 outside the input."""
    values = _by_channel(x)[:, taps.source]
    values[:, ~taps.inside] = 0
    return values


@np.errstate(all="ignore")
def grid_sample(
    x: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Array:
    """`torch.nn.functional.grid_sample`. Raises ValueError for a call that has no meaning."""
    call = GridSample.of(grid, mode, padding_mode, align_corners)
    shape = call.out_shape(x.shape, x.dtype)
    if 0 in shape:
        return np.empty(shape, x.dtype)
    taps = _taps(x.shape, grid, call)
    if mode == "nearest":
        return _by_image(_read(x, taps), shape).copy()
    y = (_read(widen(x), taps) * taps.weight).sum(axis=-1)
    return store(_by_image(y, shape), x.dtype)


@np.errstate(all="ignore")
def grid_sample_backward(
    grad_output: Array,
    x: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> tuple[Array, Array]:
    """The gradients of `grid_sample` with respect to its input and to its grid."""
    call = GridSample.of(grid, mode, padding_mode, align_corners)
    check_gradient(grad_output.shape, call.out_shape(x.shape, x.dtype))
    if not grad_output.size:
        return np.zeros(x.shape, x.dtype), np.zeros(grid.shape, x.dtype)
    taps, grad = _taps(x.shape, grid, call), _by_channel(widen(grad_output))[..., None]
    pixels = x.shape[0] * math.prod(x.shape[2:])
    places = taps.source[taps.inside] + pixels * np.arange(len(grad))[:, None]
    by_x = np.bincount(places.ravel(), (grad * taps.weight)[:, taps.inside].ravel(), x.size)
    by_grid = np.zeros(grid.shape)
    if mode != "nearest":
        products = (_read(widen(x), taps) * grad).sum(axis=0)
        by_grid = np.stack([(products * slope).sum(axis=-1) for slope in taps.slopes], axis=-1)
    return store(_by_image(by_x, x.shape), x.dtype), store(by_grid.reshape(grid.shape), x.dtype)
