"""Wrong pools and grids whose faults are not among the mistakes that the diagnosis knows.

Their causes have to be measured.
"""

from functools import partial

import numpy as np

from kernels import catalogue
from kernels.grid_plain import PlainGrid
from kernels.grid_wrong import BICUBIC, BILINEAR, NEAREST
from kernels.pool_plain import PlainPool
from kernels.pool_wrong import of

WRONG = {}
pool = partial(catalogue.wrong, base=PlainPool, into=WRONG)
grid = partial(catalogue.wrong, base=PlainGrid, into=WRONG)


@pool("window", of("avg_pool2d"), "window")
def odd_outputs_start_one_late(right, c, a):
    return right(c, a) + (np.arange(a.m) % 2)[:, None] * (not c.adaptive and a.k > 2)


@pool("divisor", of("avg_pool2d", more="forward"), "divisor")
def divisor_is_the_square_of_the_last_count(right, c, axes):
    if c.divisor_override or c.rank != 2:
        return right(c, axes)
    return np.tile(right.__self__.count(c, axes[1]) ** 2, axes[0].m)


@pool("dropped-taps", of("adaptive_avg_pool1d"), "table")
def unrolled_by_four_without_a_remainder(right, c, axes):
    flat, read = right(c, axes)
    count = read.sum(axis=1, keepdims=True)
    return flat, read & ((read.cumsum(axis=1) <= count // 4 * 4) | (count < 4))


@pool("window", of("max_pool2d", more="forward"), "table")
def rows_run_on_into_the_next(right, c, axes):
    if c.rank != 2:
        return right(c, axes)
    rows, columns = (right.__self__.window(c, a) for a in axes)
    flat = rows[:, None, :, None] * axes[1].n + columns[None, :, None, :]
    read = ((rows >= 0) & (rows < axes[0].n))[:, None, :, None] & (columns >= 0)[None, :, None, :]
    size, count = axes[0].n * axes[1].n, len(rows) * len(columns)
    return flat.clip(0, size - 1).reshape(count, -1), (read & (flat < size)).reshape(count, -1)


@pool("index", of("max_pool1d"), "winner")
def ties_are_broken_by_a_tree_of_two_lanes(right, c, values, read):
    order = np.argsort(np.arange(values.shape[-1]) % 2, kind="stable")
    return order[right(c, values[..., order], read[..., order])]


@pool("index", of("max_pool2d", more="forward"), "maximum")
def index_is_that_of_the_first_tap(right, c, axes, x):
    (values, index), (flat, read) = right(c, axes, x), right.__self__.table(c, axes)
    first = flat[np.arange(len(flat)), read.argmax(axis=1)]
    return values, index if c.backward else np.broadcast_to(first, index.shape)


@grid("coordinate", BILINEAR, "coordinate")
def a_tenth_of_a_pixel(right, c, g, n):
    return right(c, g, n) + 0.1


@grid("filter", f"{BILINEAR} and forward", "weights")
def fractions_are_eased(right, c, t):
    weights, slopes = right(c, t * t * (3 - 2 * t))
    return weights, [each * 6 * t * (1 - t) for each in slopes]


@grid("border", f"{BICUBIC} and forward", "source")
def taps_left_of_the_input_wrap(right, c, tap, n):
    return np.where(tap == -1, n - 1, right(c, tap, n)) if c.mode == "bicubic" else tap


@grid("coordinate", f"{NEAREST} and forward", "coordinate")
def grid_is_scaled_by_one_more_than_the_length(right, c, g, n):
    return right(c, g, n + 1)


@grid("border", f"{BILINEAR} and forward", "clip")
def clamps_just_short_of_the_edge(right, c, at, n):
    return at.clip(0, max(n - 1.001, 0)), right(c, at, n)[1]


@grid("dropped-taps", f"{BILINEAR} and forward", "sample")
def volumes_lack_their_last_corner(right, c, x, grid):
    plain = right.__self__
    corners = list(plain.corners(c, grid))[:7]
    return sum(
        plain.read(c, x, at)[0] * np.prod(each, axis=0)[..., None] for at, each, _ in corners
    )


@pool("non-finite", of("max_pool1d", more="forward and not indices"), "winner")
def nan_is_lost_in_odd_lanes(right, c, values, read):
    is_lost = (values != values) & (np.arange(values.shape[-1]) % 2 == 1)
    return right(c, values, read & ~is_lost)
