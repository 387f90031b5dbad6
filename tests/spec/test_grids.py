import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.conformance.judging.comparison import admits
from opconform.spec.grid import GridSample
from opconform.spec.grid.answers import expect
from opconform.spec.grid.call import MODES, PADDING_MODES
from opconform.spec.grid.gradients import expect_backward


def row(*values):
    """One image of one row and one channel."""
    return np.array([[[values]]], np.float32)


def points(*along_x):
    return np.array([[[(g, 0) for g in along_x]]], np.float32)


def forward(x, grid, mode, padding="zeros"):
    return expect(GridSample.of(grid, mode, padding, False), x, grid).answer


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(MODES),
    st.sampled_from(PADDING_MODES),
    st.booleans(),
    st.tuples(st.integers(1, 9), st.integers(1, 9)),
    st.lists(st.floats(-5, 5, width=32) | st.integers(-24, 24).map(lambda k: k / 8), min_size=2),
)
def test_pytorch_keeps_to_the_spec_both_ways(witness, mode, padding, corners, lengths, values):
    grid = np.array(values[: len(values) // 2 * 2], np.float32).reshape(1, 1, -1, 2)
    x = np.random.default_rng(0).normal(size=(1, 2, *lengths)).astype(np.float32)
    call = GridSample.of(grid, mode, padding, corners)
    options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    y = witness.kernels.grid_sample(x, grid, **options)
    assert admits(expect(call, x, grid).answer, y)
    theirs = witness.kernels.grid_sample_backward(y, x, grid, **options)
    assert all(map(admits, (each.answer for each in expect_backward(call, y, x, grid)), theirs))


def test_an_exact_tie_must_round_to_even():
    answer = forward(row(1, 2), points(0), "nearest")
    assert admits(answer, row(1))
    assert not admits(answer, row(2))


def test_a_near_tie_may_round_either_way_but_alike_in_all_channels():
    x = np.concatenate([row(1, 2, 3), row(4, 5, 6)], axis=1)
    answer = forward(x, points(-1 / 3), "nearest")

    def allows(first, second):
        return admits(answer, np.concatenate([row(first), row(second)], axis=1))

    assert allows(1, 4)
    assert allows(2, 5)
    assert not allows(1, 5)
    assert not allows(3, 6)


@pytest.mark.parametrize("mode", MODES)
def test_a_nan_point_is_free_and_its_neighbours_are_not(mode):
    answer = forward(row(1, 2, 3), points(np.nan, 0), mode)
    assert admits(answer, row(np.nan, 2))
    assert admits(answer, row(77, 2))
    assert not admits(answer, row(77, 2.001))


def test_a_huge_value_with_border_is_the_near_edge():
    answer = forward(row(1, 2, 3), points(1e10, -1e21), "bilinear", "border")
    assert admits(answer, row(3, 1))
    assert not admits(answer, row(1, 1))


@pytest.mark.parametrize(
    ("x", "g", "allowed", "wrong"),
    [
        ((1, 2, 4), 0, [2], [1, 1.5]),  # exact, so the cell to the right
        ((1, 2, 4, 8), -1 / 3, [1.5, 3], [0, 6]),  # within rounding of pixel 1, times 1.5
    ],
)
def test_the_slope_at_a_kink_is_free_only_where_rounding_could_move_it(x, g, allowed, wrong):
    grid = points(g)
    call = GridSample.of(grid, "bilinear", "border", True)
    answer = expect_backward(call, row(1), row(*x), grid)[1].answer
    assert [slope for slope in allowed + wrong if admits(answer, points(slope))] == allowed


def test_pytorch_is_not_given_the_backward_that_crashes_it(witness):
    with pytest.raises(NotImplementedError, match=r"grid\.finite\.2"):
        witness.kernels.grid_sample_backward(
            row(1), np.ones((1, 1, 2, 2), np.float32), points(np.nan), padding_mode="border"
        )


def test_half_precision_excuses_no_slip_at_an_exact_point():
    def excused(g):
        x, grid = row(-1, 1).astype(np.float16), points(g).astype(np.float16)
        expectation = expect(GridSample.of(grid, "bilinear", "border", True), x, grid)
        off = (expectation.answer.values + 0.006).astype(np.float16)
        return any(admits(each.answer, off) for each in expectation.others())

    assert excused(0.3)
    assert not excused(0.25)
