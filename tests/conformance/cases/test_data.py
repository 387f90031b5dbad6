import numpy as np
import pytest

from opconform.spec.dtypes import DTYPES, round_once


@pytest.mark.parametrize(
    ("dtype", "step"), [("bfloat16", 2.0**-7), ("float8_e4m3fn", 2.0**-3), ("float8_e5m2", 2.0**-2)]
)
def test_a_hair_beside_a_tie_decides_it_whatever_the_version_of_ml_dtypes(dtype, step):
    hair = 2.0**-40  # float32 loses it
    given = 1 + np.array([step / 2, step / 2 + hair, 1.5 * step - hair, 1.5 * step])
    nearest = 1 + np.array([0, step, step, 2 * step])
    for sign in (1, -1):
        assert np.array_equal(round_once(sign * given, DTYPES[dtype]).astype(float), sign * nearest)
