"""The sweeps of the pools and of grid_sample."""

import itertools
import json
from fractions import Fraction
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from opconform.conformance.judging.calls import make_inputs
from opconform.conformance.sweep.choosing import asked
from opconform.conformance.sweep.mode import AXES, PLAIN, Variant


@pytest.fixture
def sweep(cli, kernel):
    def run(code, *words):
        path = kernel(f"import torch\nimport torch.nn.functional as F\n{code}")
        return cli("sweep", path, "--array", "torch", "--jobs", 1, *words, save=True)

    return run


def mode_of(key, variant=PLAIN):
    return asked([key], None, variant).modes[key]


@pytest.mark.parametrize("ceil", [False, True])
@pytest.mark.parametrize("n", [1, 4, 9])
def test_the_windows_are_all_the_small_ones_that_pytorch_takes(n, ceil):
    def is_taken(k, s, p, d):
        try:
            return F.max_pool1d(torch.ones(1, n), k, s, p, d, ceil).numel() > 0
        except RuntimeError:
            return False

    every = itertools.product(range(1, 5), range(1, 5), range(3), range(1, 4))
    wanted = [int("".join(map(str, window))) for window in every if is_taken(*window)]
    assert mode_of("max_pool1d+ceil" if ceil else "max_pool1d").seconds(n, 4) == wanted


def test_a_divisor_that_counts_the_overhang_shows_only_with_ceil_mode(sweep):
    code = """
def avg_pool1d(x, kernel_size, stride, padding=0, ceil_mode=False):
    window = (kernel_size, 1), (stride, 1), (padding, 0)
    sums = F.avg_pool2d(x[..., None], *window, ceil_mode, divisor_override=1)
    return sums[..., 0] / kernel_size
"""
    run = sweep(code, "--max", 3, "--mode", "avg_pool")
    modes = run.saved["modes"]
    assert (run.status, modes["avg_pool1d"]["diverging"]) == (1, [])
    assert [3, 2201] in modes["avg_pool1d+ceil"]["diverging"]
    assert [2, 2201] not in modes["avg_pool1d+ceil"]["diverging"]
    assert "1 by k2 s2 p0" in run.output
    assert "is length 5, with kernel_size 3" in run.output


def test_a_maximum_that_ignores_the_dilation_of_the_height(cli, sweep):
    code = """
def max_pool2d(x, kernel_size, stride, padding=0, dilation=(1, 1)):
    right = F.max_pool2d(x, kernel_size, stride, padding, dilation)
    return F.max_pool2d(x, kernel_size, stride, padding, (1, dilation[1]))[:, :, : right.shape[2]]
"""
    assert sweep(code, "--max", 3).status == 0
    run = sweep(code, "--max", 3, "--axis", "height")
    diverging = run.saved["modes"]["max_pool2d"]["diverging"]
    assert [3, 2102] in diverging
    assert all(window % 10 > 1 for _, window in diverging)
    Path("s.json").write_text(json.dumps(run.saved))
    page = cli("report", "s.json", "--format", "html")
    assert (page.status, "k2 s1 p1 d2" in page.output) == (1, True)


def test_a_fixed_window_is_no_adaptive_one(sweep):
    code = """
def adaptive_avg_pool1d(x, output_size):
    n = x.shape[-1]
    if n < output_size:
        return F.adaptive_avg_pool1d(x, output_size)
    stride = n // output_size
    return F.avg_pool1d(x, n - (output_size - 1) * stride, stride)
"""
    run = sweep(code, "--max", 5)
    assert run.saved["modes"]["adaptive_avg_pool1d"]["diverging"] == [[5, 3]]


@given(st.integers(2, 70), st.booleans())
def test_every_exact_tie_is_among_the_grid_values(n, corners):
    mode = mode_of("grid_sample/nearest+corners" if corners else "grid_sample/nearest")
    values = set(mode.seconds(n, n))
    for steps in range(-192, 193):
        g = Fraction(steps, 64)
        c = (g + 1) * (n - 1) / 2 if corners else ((g + 1) * n - 1) / 2
        assert steps in values or c.denominator > 2


@given(st.sampled_from(AXES), st.integers(-192, 192))
def test_the_grid_of_a_pair_holds_its_value_on_the_swept_axis(axis, steps):
    (case,) = mode_of("grid_sample/nearest", Variant(axis=axis)).cases(7, steps)
    grid, place = make_inputs(case)["grid"].view, AXES.index(axis)
    assert case.shape[-1 - place] == 7
    assert (grid[..., place] == steps / 64).all()
    assert abs(grid).sum() == abs(grid[..., place]).sum()


def test_a_tie_that_is_rounded_up_is_found_by_length_and_value(sweep):
    code = """
def grid_sample(x, grid, mode):
    return F.grid_sample(x, grid + 2**-12, mode, align_corners=False)
"""
    run = sweep(code, "--max", 2, "--mode", "grid_sample/nearest")
    # These are the coordinate 0.5, which goes to the even pixel 0.
    assert run.saved["modes"]["grid_sample/nearest"]["diverging"] == [[1, 64], [2, 0]]
    assert "2 at 0, 1 at 1" in run.output


@pytest.mark.parametrize(
    ("function", "mode"),
    [("def grid_sample(x, grid): pass", "grid_sample"), ("def avg_pool2d(x): pass", "avg_pool2d")],
)
def test_an_older_function_of_such_a_name_is_a_note_unless_it_is_named(sweep, function, mode):
    code = f"def pad(x, pad, mode): return F.pad(x, pad, mode)\n{function}"
    run = sweep(code, "--max", 1)
    assert (run.status, f"Not checked: {mode}" in run.output) == (0, True)
    named = sweep(code, "--max", 1, "--mode", mode)
    assert (named.status, f"cannot sweep {mode}" in named.output) == (2, True)
