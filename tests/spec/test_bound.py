import numpy as np
import pytest

from opconform.spec.resize import answers as resize_answers
from opconform.spec.resize.interpolate import Interpolate


def test_the_bound_of_a_mean_of_two_is_worked_out_on_paper():
    # Two terms and two more operations, each off by at most 2^-24 of the mean magnitude of 3.
    x = np.array([[[2, -4]]], np.float32)
    answer = resize_answers.expect(Interpolate(size=1, mode="area"), x).answer
    assert answer.exact.item() == -1
    assert answer.bound.item() == pytest.approx(4 * 3 * 2.0**-24, rel=1e-6)
