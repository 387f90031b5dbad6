"""grid_sample for NumPy arrays. One program makes a tap table of the grid, whatever the options.

The table's sources are the pixels of a channel over the whole batch, and its outputs are the
points. So the sums are those of resize, along one axis, and nothing else has to compile.
"""

import math
from collections.abc import Iterable
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np

from opconform.implementations.jax import flat
from opconform.implementations.jax.buckets import now
from opconform.implementations.jax.grid_taps import WIDTHS, GridAxis, Options, tap
from opconform.implementations.jax.tables import Table
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.resize.convention import Integer

_BLOCK = 512


@jax.jit
def _block(columns: jax.Array, options: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """A weight, its slope and its source for each column: a grid value, a turn and a length."""
    g, turn, length = columns
    its_tap = partial(tap, turn=turn, axis=GridAxis(length, *options))
    return jax.jvp(its_tap, (g,), (jnp.ones_like(g),), has_aux=True)


def _along_axes(shape: Shape, grid: Array, options: Options) -> Array:
    """The results of `_block`, with the further axes (spatial axis, point, turn)."""
    points, width = widen(grid).reshape(-1, grid.shape[-1]).T[::-1], WIDTHS[options.mode]
    count, numbers = points.size * width, np.array(options.axis(0)[1:], np.float64)
    columns = np.ones((3, -(-count // _BLOCK) * _BLOCK))
    g, turn, length = columns[:, :count].reshape(3, *points.shape, width)
    g[...], turn[...], length.T[...] = points[..., None], np.arange(width), shape[2:]
    with now():
        blocks = [_block(columns[:, at : at + _BLOCK], numbers) for at in range(0, count, _BLOCK)]
    rows = [np.concatenate([np.asarray(block[row]) for block in blocks]) for row in range(3)]
    return np.array(rows)[:, :count].reshape(3, *g.shape)


def _crossed(factors: Iterable[Array], join: np.ufunc = np.multiply) -> Array:
    """From a row of each axis's taps for each point, to a row of all their combinations."""
    return reduce(lambda a, b: join(a[:, :, None], b[:, None]).reshape(len(a), -1), factors)


def _table(shape: Shape, weights: Array, sources: Array) -> Table:
    """A tap outside the input gets the weight 0, and is not read."""
    plane, points = math.prod(shape[2:]), weights.shape[1]
    steps = np.array([math.prod(shape[at + 1 :]) for at in range(2, len(shape))])
    offsets = np.maximum(sources, 0).astype(np.int64) * steps[:, None, None]
    offsets[0] += (np.arange(points) // (points // shape[0]) * plane)[:, None]
    inside = _crossed(sources >= 0, np.logical_and)
    weight = np.where(inside, _crossed(weights), 0)
    return Table(shape[0] * plane, _crossed(offsets, np.add), weight)


def _by_channel(x: Array) -> Array:
    return x.swapaxes(0, 1).reshape(x.shape[1], -1)


def _by_batch(rows: Array, shape: Shape, dtype: DType) -> Array:
    return rows.reshape(shape[1], shape[0], *shape[2:]).swapaxes(0, 1).astype(dtype, order="C")


@np.errstate(all="ignore")
def sample(x: Array, grid: Array, options: Options) -> Array:
    weights, _, sources = _along_axes(x.shape, grid, options)
    rows, passes = _by_channel(x), [(1, _table(x.shape, weights, sources))]
    if options.mode == "nearest":
        y = flat.gather(rows, passes, np.zeros((), x.dtype))
    else:
        y = flat.weigh(rows, passes, Integer.LOOSE)
    return _by_batch(y, (*x.shape[:2], *grid.shape[1:-1]), x.dtype)


@np.errstate(all="ignore")
def sample_backward(grad: Array, x: Array, grid: Array, options: Options) -> tuple[Array, Array]:
    weights, slopes, sources = _along_axes(x.shape, grid, options)
    table, grads = _table(x.shape, weights, sources), _by_channel(widen(grad))
    by_x = _by_batch(flat.scatter(grads, [(1, table)]), x.shape, x.dtype)
    if options.mode == "nearest":
        return by_x, np.zeros(grid.shape, grid.dtype)
    # The slope of each channel by each part of each point; then their sum, weighted by `grad`.
    parts, inside = len(weights), _crossed(sources >= 0, np.logical_and)
    by_part = [_crossed([*weights[:k], slopes[k], *weights[k + 1 :]]) for k in range(parts)]
    rows = np.where(inside, by_part[::-1], 0).swapaxes(0, 1).reshape(grid.size, -1)
    table = Table(table.in_size, table.index.repeat(parts, axis=0), rows)
    rises = flat.weigh(_by_channel(widen(x)), [(1, table)], Integer.LOOSE).reshape(-1, parts)
    table = Table(grads.size, np.arange(grads.size).reshape(grads.shape).T, grads.T)
    by_grid = flat.weigh(rises, [(0, table)], Integer.LOOSE)
    return by_x, by_grid.reshape(grid.shape).astype(grid.dtype)
