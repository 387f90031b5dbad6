"""What the matrix cannot ask of the fast path and its plans, or of a sum."""

import random
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from opconform.conformance import matrix
from opconform.conformance.cases.buffers import aligned
from opconform.conformance.cases.case import Cell
from opconform.implementations.cupy import fast, plans
from opconform.implementations.cupy.kernels import Kernels
from opconform.spec.rules import Refused


@pytest.fixture(scope="module")
def kernels(built):
    return Kernels(built)


def channels_last(shape, dtype, skipped):
    """It starts so many elements past a boundary."""
    n, c, h, w = shape
    memory = aligned((n * c * h * w + skipped) * np.dtype(dtype).itemsize).view(dtype)
    memory[...] = np.arange(memory.size) % 251
    return memory[skipped:].reshape(n, h, w, c).transpose(0, 3, 1, 2)


@pytest.mark.parametrize("skipped", [(0, 0), (1, 0), (0, 2), (4, 0), (0, 8)])
def test_channels_move_together_only_as_far_as_both_arrays_are_aligned(
    kernels, built, monkeypatch, skipped
):
    names, launch = [], built.launch
    monkeypatch.setattr(built, "launch", lambda *given: (names.append(given[0]), launch(*given)))
    x = channels_last((2, 48, 3, 4), np.uint8, skipped[0])
    out = channels_last((2, 48, 5, 6), np.uint8, skipped[1])
    kernels.pad(x, (1, 1, 2, 0), value=9, out=out)
    assert np.array_equal(out, functional.pad(torch.from_numpy(x), (1, 1, 2, 0), value=9))
    assert names == [f"fast_gather_{max(skipped) or 16}"]


@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
def test_a_multiplication_divides_any_index(length, n):
    _, factor, shift = fast._divisor(length)
    assert factor < 2**32
    # The last number of each quotient is the first to go wrong.
    for each in (n, 2**31 - 1, 2**31 // length * length - 1):
        assert each * factor >> shift == each // length


@pytest.mark.parametrize("limit", [0, 100], ids=["general", "both"])
def test_dense_cases_pass_under_a_lowered_limit(built, judge_of, limit):
    judge = judge_of(Kernels(built, fast_below=limit))
    for cell in (("fill_", ""), ("pad", "reflect"), ("interpolate", "bilinear")):
        every = matrix.cases(Cell(*cell, "float32"))
        small = [case for case in every if case.layout == "dense" and case.elements < 400]
        for case in random.Random(0).sample(small, 25):
            assert not judge.judgement(case).fails, case


def test_values_that_are_equal_but_not_the_same_have_plans_of_their_own(kernels):
    x = np.ones((1, 1, 2), np.float32)
    for value in (0.0, -0.0, 0):
        sign = np.signbit(value)
        assert np.signbit(kernels.full_like(x, value)).all() == sign
        assert np.signbit(kernels.fill_(x.copy(), value)).all() == sign
        assert np.signbit(kernels.pad(x, (1, 0), value=value)[0, 0, 0]) == sign
    # These two have the same bytes.
    assert kernels.full((1,), np.float32(1), np.float64) == 1
    assert kernels.full((1,), np.int32(0x3F800000), np.float64) == 0x3F800000


def test_a_kept_plan_lets_no_bad_call_through(kernels):
    x = np.ones((1, 1, 2), np.float32)
    kernels.interpolate(x, (4,)), kernels.pad(x, (1, 0)), kernels.full((2,), 1, np.int8)
    with pytest.raises(Refused, match="must hold integers"):
        kernels.interpolate(x, (4.0,))
    with pytest.raises(Refused, match="must be integers"):
        kernels.pad(x, (1.0, 0))
    with pytest.raises(TypeError, match="integer"):
        kernels.full((2.0,), 1, np.int8)
    with pytest.raises(ValueError, match="but the result is"):
        kernels.pad(x, (1, 0), out=np.empty((1, 1, 2), np.float32))


def test_a_list_may_change_between_calls_and_need_not_pickle(kernels):
    class Local(list):
        pass

    for amounts in ([1, 0], Local([1, 0])):
        assert kernels.pad(np.array([5, 6]), amounts).tolist() == [0, 5, 6]
        amounts.reverse()
        assert kernels.pad(np.array([5, 6]), amounts).tolist() == [5, 6, 0]


def test_a_plan_is_kept_until_enough_others_have_come(kernels):
    x = np.ones(1, np.int16)

    def plan():
        return plans.kept(plans.padding, ((1, 0), "constant", 0), x.shape, x.dtype)

    first = weakref.ref(plan())
    kernels.pad(x, (1, 0), value=0)
    assert plan() is first()
    for value in range(1, plans.KEPT + 1):
        kernels.pad(x, (1, 0), value=value)
    assert first() is None


def test_subnormal_gradients_survive_an_atomic_add_that_flushes_them(kernels):
    least = np.finfo(np.float32).smallest_subnormal
    grad = np.array([1, 2, 0, 2**23 + 5, -(2**23), 0], np.float32) * least
    got = kernels.pad_backward(grad.reshape(2, 3), (2, 1), (1, 1), "replicate")
    assert (got / least).tolist() == [[3], [5]]


def test_the_benchmarks_fast_calls_take_one_launch_and_no_temporary(launches, monkeypatch):
    from opconform.implementations import cupy
    from opconform.implementations.cupy.gpu import Gpu

    # The module's own device would keep the stand-in for good.
    fresh = Kernels(Gpu())
    for name in cupy.__all__:
        monkeypatch.setattr(cupy, name, getattr(fresh, name))
    monkeypatch.setitem(launches.sys.modules, "cupy", None)
    monkeypatch.setattr(launches, "microseconds", lambda call: 0)
    nearest, bilinear, bicubic, circular, reflect, *_, full = launches.measure()
    for row in (nearest, bilinear, circular, reflect, full):
        assert (row["launches"], row["temporary"]) == (1, 0)
    assert bilinear["moved"] == 4 * 8 * 64 * (128 * 128 + 256 * 256)
    assert bicubic["launches"] == 4
    assert bicubic["temporary"] > 4 * 8 * 768 * 37 * 16
