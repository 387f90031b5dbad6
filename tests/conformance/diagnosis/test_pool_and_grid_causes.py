"""`quick` catches each wrong pool and grid_sample, and one finding says what it does."""

import random
from functools import cache
from pathlib import Path

import pytest

from kernels import grid_wrong, pool_wrong, unlisted
from opconform.conformance import matrix
from opconform.conformance.selection.keywords import Expression

WRONG = {**pool_wrong.WRONG, **grid_wrong.WRONG, **unlisted.WRONG}
# What a finding must say, in its summary or in what was measured.
WORDS = {
    "divisor_counts_the_overhang": "the divisor counts the overhang of ceil_mode",
    "backward_divisor_counts_the_overhang": "in backward, the divisor counts the overhang",
    "extra_last_window": "the last window starts in the padding or past the input",
    "last_window_starts_in_the_padding": "the last window starts in the padding",
    "count_include_pad_is_ignored": "always counts the padding",
    "divisor_override_is_ignored": "divisor_override is ignored",
    "dilated_window_is_cut_at_zero": "is cut at 0",
    "maximum_starts_from_zero": "starts from 0",
    "padding_is_zeros": "as zeros",
    "maximum_starts_from_the_least_float": "starts from a finite value",
    "index_of_minus_infinity_stays_zero": "stays 0",
    "nan_is_passed_over": "a NaN wins only where its window has nothing else",
    "first_nan_wins": "of several NaN it takes the first",
    "last_maximum_wins": "of equal maxima it takes the last",
    "indices_count_the_padding": "counted in the padded plane",
    "width_has_the_dilation_of_the_height": "the dilation of the height is used for the width",
    "kernel_sizes_are_exchanged": "the kernel size of the height and of the width are exchanged",
    "adaptive_kernel_is_fixed": "one fixed kernel",
    "adaptive_end_is_floored": "the end of a window is rounded down",
    "adaptive_step_is_a_float": "a float32 step",
    "adaptive_window_is_cut_at_64": "only the first 64 taps",
    "channels_last_backward_omits_the_padding": "without the padding",
    "gradients_overwrite": "one gradient overwrites",
    "integer_quotient_is_floored": "rounded down",
    "grid_strides_are_ignored": "operand grid",
    "x_and_y_are_exchanged": "x and y of the grid are exchanged",
    "ties_round_up": "a tie is rounded up",
    "ties_round_away_in_volumes": "away from zero",
    "bicubic_clamps_the_coordinate": "and not only its taps",
    "cubic_is_catmull_rom": "the cubic's coefficient is -0.5",
    "align_corners_is_ignored": "corners are never aligned",
    "coordinates_are_halves": "worked out in float16",
    "reflects_about_the_outer_centres": "about the centres of the outer pixels",
    "grid_gradient_is_kept_on_the_edge": "just on the edge",
    "grid_gradient_is_scaled_by_the_length": "scaled by n / 2",
    "huge_coordinate_wraps": "overflows an int32",
    "odd_outputs_start_one_late": "other elements than their windows",
    "divisor_is_the_square_of_the_last_count": "is divided by",
    "ties_are_broken_by_a_tree_of_two_lanes": "which ties with",
    "index_is_that_of_the_first_tap": "the indices do not point to them",
    "a_tenth_of_a_pixel": "x is 5 * g + 4.6, not 5 * g + 4.5",
    "taps_left_of_the_input_wrap": "wrong at the border",
}
FAST = ("divisor_counts_the_overhang", "last_maximum_wins", "ties_round_up")
FAILURES_A_CELL, MOST_ELEMENTS = 2, 2000


@cache
def selected(keywords):
    """The small cases of `quick` in each cell, shuffled."""
    expression, cells = Expression(keywords), {}
    for cell in filter(expression.may_match, matrix.cells()):
        cases = [c for c in matrix.cases(cell) if c.elements < MOST_ELEMENTS and not c.page]
        random.Random(0).shuffle(cases)
        cells[cell] = list(filter(expression.matches, cases))
    return cells


@pytest.fixture
def findings(witness, monkeypatch):
    """Those of the first few cases of each cell that fail."""
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    from benchmarks.advice.checking import Local

    def find(make, keywords):
        local, cells = Local(make, witness), {}
        for cell, cases in selected(keywords).items():
            remaining = iter(cases)
            cells[cell] = list(
                filter(None, (local.fails(remaining) for _ in range(FAILURES_A_CELL)))
            )
        return local.findings(cells)

    return find


@pytest.mark.parametrize(
    "name",
    [
        name if name in FAST else pytest.param(name, marks=pytest.mark.slow)
        for name in WRONG
        if WRONG[name].cause != "crash"
    ],
)
def test_it_gets_one_finding_of_the_right_cause(findings, name):
    found = findings(WRONG[name].make, WRONG[name].select)
    assert [each.cause for each in found] == [WRONG[name].cause], [each.summary for each in found]
    assert WORDS.get(name, "") in f"{found[0].summary}; {found[0].example.measured}"
    assert found[0].fix


@pytest.mark.slow
def test_two_faults_that_show_together_are_both_named(findings):
    names = "cubic_is_catmull_rom", "x_and_y_are_exchanged"
    both = type("Both", tuple(WRONG[name].make for name in names), {})
    (found,) = findings(both, f"{grid_wrong.BICUBIC} and forward and corners and zeros")
    assert all(WORDS[name] in found.summary for name in names)


@pytest.mark.slow
def test_nonsense_gets_no_cause(findings):
    class Nonsense(pool_wrong.PlainPool):
        def average(self, c, axes, x):
            return 50 * super().average(c, axes, x) ** 2 + 1

    found = findings(Nonsense, "avg_pool1d and float32 and forward and dense and valid")
    assert [(each.cause, each.fix) for each in found] == [("unexplained", "")]


@pytest.mark.slow
def test_a_crash_on_nan_is_caught(cli, kernel):
    path = kernel(f"""
        import sys
        sys.path.insert(0, {str(Path(__file__).parents[2])!r})
        from kernels.grid_wrong import WRONG
        grid_sample = WRONG["nan_in_the_grid_crashes"].make().grid_sample
    """)
    keywords = WRONG["nan_in_the_grid_crashes"].select
    run = cli("check", path, "-k", keywords, "--jobs", 1, save=True)
    assert run.status == 1, run.output
    assert run.causes == ["crash"]
    assert "grid.data=wild" in run.findings[0]["smallest"]
