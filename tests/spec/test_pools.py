import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.judging.comparison import admits
from opconform.errors import UsageError
from opconform.spec.pool import averages, maxima
from opconform.spec.pool.call import AdaptiveAvgPool1d, AvgPool2d, MaxPool1d, MaxPool2d
from opconform.spec.rules import Refused

QUICKLY = settings(max_examples=60, derandomize=True, deadline=None)
PAIRS = {name: st.tuples(*[st.integers(low, high)] * 2) for name, low, high in [
    ("lengths", 1, 8), ("kernel_size", 1, 4), ("stride", 1, 4), ("padding", 0, 1)
]}  # fmt: skip


def floats(*values):
    return np.array([[values]], np.float32)


def excuses(expectation, got):
    return [each.rule for each in expectation.others() if admits(each.answer, got)]


@QUICKLY
@given(**PAIRS, dilation=st.integers(1, 2), ceil_mode=st.booleans())
def test_a_max_pool_has_pytorchs_refusals_values_and_indices(witness, lengths, **options):
    x = np.random.default_rng(0).choice([-np.inf, -1, 0.5, np.nan], (2, *lengths))
    call = MaxPool2d(**options, return_indices=True)
    try:
        theirs = witness.kernels.max_pool2d(x, **options, return_indices=True)
    except RuntimeError:
        with pytest.raises(Refused):
            call.lower(x.shape)
        return
    values, indices = maxima.expect(call, x)
    assert admits(values.answer, theirs[0])
    inside = indices.answer.values >= 0
    assert (indices.answer.values[inside] == theirs[1][inside]).all()


@QUICKLY
@given(**PAIRS, ceil_mode=st.booleans(), count_include_pad=st.booleans())
def test_the_gradient_of_an_average_is_its_adjoint(lengths, **options):
    rng = np.random.default_rng(0)
    call = AvgPool2d(**options | {"kernel_size": tuple(k + 1 for k in options["kernel_size"])})
    x = rng.normal(size=(1, lengths[0] + 4, lengths[1] + 4))
    y = averages.expect(call, x).answer.exact
    grad = rng.normal(size=y.shape)
    back = averages.expect_backward(call, grad, x.shape).answer.exact
    assert np.vdot(y, grad) == pytest.approx(np.vdot(x, back), abs=1e-12)


def test_a_nan_beside_a_window_must_stay_out_of_it():
    answer = averages.expect(AdaptiveAvgPool1d(2), floats(1, np.nan, 3, 5)).answer
    assert admits(answer, floats(np.nan, 4))
    assert not admits(answer, floats(np.nan, np.nan))
    assert not admits(answer, floats(1, 4))


def test_the_other_zero_is_excused_only_where_the_window_has_both():
    expectation = maxima.expect(MaxPool1d(2), floats(-0.0, 0.0, -0.0, -1))
    assert admits(expectation.answer, floats(-0.0, -0.0))
    assert excuses(expectation, floats(0.0, -0.0)) == ["pool.zero.1"]
    assert excuses(expectation, floats(0.0, 0.0)) == []


def test_any_index_is_excused_only_for_the_window_that_misses_the_input():
    call = MaxPool1d(2, 1, 1, dilation=3, return_indices=True)
    missed = maxima.expect(call, floats(1, 2))[1]
    assert excuses(missed, np.array([[[7]]])) == ["quirk.empty-window.1"]
    reached = maxima.expect(call, floats(1, 2, 3))[1]
    assert admits(reached.answer, np.array([[[2, 0]]]))
    assert excuses(reached, np.array([[[7, 0]]])) == []


def test_pytorch_is_not_given_the_backward_that_writes_astray(witness):
    with pytest.raises(NotImplementedError, match="empty-window"):
        witness.kernels.max_pool1d_backward(floats(1), floats(5), 2, 1, 1, 2)


@pytest.mark.parametrize(
    ("text", "size"), [("3", 3), ("3,", (3,)), ("3,2", (3, 2)), ("none,4", (None, 4)), ("", ())]
)
def test_an_id_tells_an_int_from_a_tuple(text, size):
    case = parse_case(f"adaptive_max_pool2d:float32:1x5x6:output_size={text}")
    assert case.call.output_size == size


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("kernel_size=500000:stride=1", "read more than"),
        ("kernel_size=99999999999", "cannot read"),
        ("kernel_size=2:divisor_override=3", "unknown field"),
    ],
)
def test_an_id_past_a_limit_is_refused(fields, cause):
    with pytest.raises(UsageError, match=cause):
        parse_case(f"avg_pool1d:float32:1x1000000:{fields}")
