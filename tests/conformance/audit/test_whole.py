"""The error of a whole model, on values that are worked out on paper."""

import numpy as np
import pytest

from opconform.conformance.audit.whole import Ran, compare

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("expected", "got", "outcome", "error"),
    [
        ([1.0, -8.0], [1.004, -8.0], "same", 0.0005),
        ([1.0, -8.0], [1.016, -8.0], "differs", 0.002),
        ([1e-9, 0.0], [2e-9, 0.0], "differs", 1.0),
        ([2.0, -3e38], [1.0, -3e38], "differs", 0.5),
        ([NAN, INF, 1.0], [NAN, INF, 1.0], "same", 0.0),
        ([1.0, 1.0], [1.0, NAN], "differs", None),
        ([INF], [-INF], "differs", None),
        ([1.0, 1.0], [1.0], "differs", None),
        ([0, 1, 2, 900], [0, 1, 3, 900], "differs", 0.25),
    ],
)
def test_the_worst_output_decides(expected, got, outcome, error):
    large = np.full(3, 1e6)
    found = compare(Ran([large, np.array(expected)], [large, np.array(got)]), "", 1e-3)
    assert (found.outcome, found.error) == (outcome, pytest.approx(error))


def test_an_output_that_is_missing_differs():
    assert compare(Ran([np.ones(1)] * 2, [np.ones(1)]), "", 1.0).outcome == "differs"
