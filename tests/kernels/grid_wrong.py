"""A wrong grid_sample for each kind of fault that real kernels have shipped."""

import os
from functools import partial

import numpy as np

from kernels import catalogue
from kernels.catalogue import as_if_dense, but
from kernels.grid_plain import PlainGrid

WRONG = {}
wrong = partial(catalogue.wrong, base=PlainGrid, into=WRONG)

BILINEAR, NEAREST, BICUBIC = (
    f"grid_sample and float32 and {mode}" for mode in ("bilinear", "nearest", "bicubic")
)


@wrong("strides", BILINEAR, "points")
def grid_strides_are_ignored(right, c, grid):
    return right(c, as_if_dense(grid) if min(grid.strides) >= 0 else grid)


@wrong("axes-mixed", NEAREST, "points")
def x_and_y_are_exchanged(right, c, grid):
    *depth, y, x = right(c, grid)
    return [*depth, x, y]


@wrong("index-rounding", NEAREST, "nearest")
def ties_round_up(right, c, at):
    return np.floor(at + 0.5)


@wrong("index-rounding", NEAREST, "nearest")
def ties_round_away_in_volumes(right, c, at):
    return np.copysign(np.floor(np.abs(at) + 0.5), at) if c.rank == 3 else right(c, at)


@wrong("border", BICUBIC, "fold")
def bicubic_clamps_the_coordinate(right, c, at, n):
    return right(but(c, mode="bilinear"), at, n)


@wrong("filter", BICUBIC, "cubic_a")
def cubic_is_catmull_rom(right, c):
    return -0.5


@wrong("coordinate", BILINEAR, "taps")
def align_corners_is_ignored(right, c, g, n):
    return right(but(c, align_corners=False), g, n)


@wrong("precision", BILINEAR, "coordinate")
def coordinates_are_halves(right, c, g, n):
    at = right(c, g, n)
    return np.where(np.abs(at) < 6e4, at.astype(np.float16), at)


@wrong("border", BILINEAR, "mirror")
def reflects_about_the_outer_centres(right, c, at, n):
    return right(but(c, align_corners=True), at, n)


@wrong("gradient", BILINEAR, "clip")
def grid_gradient_is_kept_on_the_edge(right, c, at, n):
    return right(c, at, n)[0], (at >= 0) & (at <= n - 1)


@wrong("gradient", BICUBIC, "scale")
def grid_gradient_is_scaled_by_the_length(right, c, n):
    return n / 2


@wrong("overflow", BILINEAR, "fold")
def huge_coordinate_wraps(right, c, at, n):
    return right(c, np.where(np.abs(at) < 2.0**31, at, -(2.0**31)), n)


@wrong("crash", f"{NEAREST} and forward and border", "whole")
def nan_in_the_grid_crashes(right, c, at):
    if np.isnan(at).any():
        os.abort()
    return right(c, at)
