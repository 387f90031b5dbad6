import numpy as np
import pytest

from opconform.spec.resize.presets import PRESETS


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("acl-neon", {}, [0, 0, 0, 0, 1]),
        ("acl-opencl", {"scale": 0.5, "zero_point": 3}, [0, 1, 1, 1, 1]),
    ],
)
def test_acl_rounds_as_it_was_measured_to(ours, name, options, expected):
    setting = PRESETS[name](sampling="top-left", align_corners=True, **options)
    x = np.array([[[[0, 1]]]], np.uint8)
    assert ours.resize(x, (1, 1, 1, 5), setting).ravel().tolist() == expected


@pytest.mark.slow
def test_the_dfdx_model_follows_its_preset_and_says_that_it_is_a_model(cli):
    run = cli("check", "dfdx-model", "--convention", "dfdx", "-k", "float32", save=True)
    assert run.status == 0
    assert run.counts["pass"] > 500
    assert "not the crate" in run.output
