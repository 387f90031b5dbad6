import numpy as np
import pytest

from opconform import reference


def test_a_name_stands_for_the_defaults():
    x = np.arange(14, dtype=np.float32).reshape(1, 1, 1, 14)
    assert reference.resize(x, (1, 1, 1, 2), "ggml").ravel().tolist() == [0, 6]
    with pytest.raises(ValueError, match="not one of"):
        reference.resize(x, (1, 1, 1, 2), "gmml")
