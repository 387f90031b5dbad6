"""grid_sample for NumPy arrays. One program makes a tap table of the grid, whatever the options.

The table's sources are the pixels of a channel over the whole batch, and its outputs are the
points. So the sums are those of resize, along one axis, and nothing else has to compile.
"""

import math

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

# The taps in a block, which is a multiple of those of a point.
_BLOCK = 512
# Input of two axes gains a third, whose one tap reads place 0 with weight 1.
_LACKING = Options("nearest", "border", False)


@jax.jit
def _block(points: jax.Array, turns: jax.Array, axes: jax.Array) -> jax.Array:
    """Rows of sources within a plane, of weights, and of their slopes by x, by y and by z.

    Each argument has a row for x, y and z, and the first two have a column for each tap.
    """
    axis = GridAxis(*axes.T[:, :, None])
    (a, b, c), (da, db, dc), (x, y, z) = jax.jvp(
        lambda g: tap(g, turns, axis), (points,), (jnp.ones_like(points),), has_aux=True
    )
    source = x + axes[0, 0] * (y + axes[1, 0] * z)
    rows = jnp.stack([source, a * b * c, da * b * c, a * db * c, a * b * dc])
    return jnp.where((x < 0) | (y < 0) | (z < 0), 0, rows)


def _taps(shape: Shape, grid: Array, options: Options) -> tuple[Array, Array, Array]:
    """The sources and weights of each point, and the weights' slopes by each of its parts."""
    lengths, width, parts = shape[:1:-1], WIDTHS[options.mode], grid.shape[-1]
    axes = np.array([*map(options.axis, lengths), _LACKING.axis(1)][:3], np.float64)
    count, taps = grid.size // parts, width**parts
    turns = np.arange(_BLOCK) % taps // width ** np.arange(3)[:, None] % width
    points = np.zeros((3, -(-count * taps // _BLOCK) * _BLOCK))
    points[:parts, : count * taps] = widen(grid).reshape(count, parts).T.repeat(taps, axis=1)
    with now():
        blocks = [
            np.asarray(_block(points[:, start : start + _BLOCK], turns, axes))
            for start in range(0, count * taps, _BLOCK)
        ]
    rows = np.concatenate(blocks, axis=1)[:, : count * taps].reshape(5, count, taps)
    planes = np.arange(shape[0]).repeat(count // shape[0]) * math.prod(lengths)
    return rows[0].astype(np.int64) + planes[:, None], rows[1], rows[2 : 2 + parts]


def _by_channel(x: Array) -> Array:
    return x.swapaxes(0, 1).reshape(x.shape[1], -1)


@np.errstate(over="ignore", invalid="ignore")
def _by_batch(rows: Array, shape: Shape, dtype: DType) -> Array:
    return rows.reshape(shape[1], shape[0], *shape[2:]).swapaxes(0, 1).astype(dtype, order="C")


def sample(x: Array, grid: Array, options: Options) -> Array:
    index, weight, _ = _taps(x.shape, grid, options)
    rows, passes = _by_channel(x), [(1, Table(x.size // x.shape[1], index, weight))]
    if options.mode == "nearest":
        y = flat.gather(rows, passes, np.zeros((), x.dtype))
    else:
        y = flat.weigh(rows, passes, Integer.LOOSE)
    return _by_batch(y, (*x.shape[:2], *grid.shape[1:-1]), x.dtype)


@np.errstate(over="ignore", invalid="ignore")
def sample_backward(grad: Array, x: Array, grid: Array, options: Options) -> tuple[Array, Array]:
    index, weight, slopes = _taps(x.shape, grid, options)
    pixels, grads = x.size // x.shape[1], _by_channel(widen(grad))
    by_x = _by_batch(flat.scatter(grads, [(1, Table(pixels, index, weight))]), x.shape, x.dtype)
    if options.mode == "nearest":
        return by_x, np.zeros(grid.shape, grid.dtype)
    # The slope of each channel at each part of each point; then their sum, weighted by `grad`.
    parts = grid.shape[-1]
    table = Table(pixels, index.repeat(parts, axis=0), slopes.swapaxes(0, 1).reshape(grid.size, -1))
    rises = flat.weigh(_by_channel(widen(x)), [(1, table)], Integer.LOOSE).reshape(-1, parts)
    table = Table(grads.size, np.arange(grads.size).reshape(grads.shape).T, grads.T)
    by_grid = flat.weigh(rises, [(0, table)], Integer.LOOSE)
    return by_x, by_grid.reshape(grid.shape).astype(grid.dtype)
