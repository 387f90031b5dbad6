import numpy as np
import pytest

from opconform import reference
from opconform.spec.resize.presets import PRESETS

ACL = ("--convention", "acl-opencl", "--jobs", 1, "-k")
WRAPPED = """
    from dataclasses import replace

    def resize(x, shape, convention):
        {}
"""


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


@pytest.mark.parametrize(
    ("body", "keywords", "cause"),
    [
        (
            "y = reference.resize(x, shape, convention).astype(int); "
            "return (y - convention.zero_point).clip(0, 255).astype(x.dtype)",
            "bilinear and uint8",
            "value-cast",
        ),
        (
            "return reference.resize(x, shape, replace(convention, constant=0))",
            "bilinear and float32",
            "border",
        ),
        (
            "sampling = 'top-left' if convention.align_corners else convention.sampling; "
            "return reference.resize(x, shape, replace(convention, sampling=sampling))",
            "nearest and float32",
            "accepts-invalid",
        ),
        (
            "from opconform.spec.presets import PRESETS; reference.resize(x, shape, convention); "
            "return reference.resize(x, shape, PRESETS['acl-neon'](**vars(convention)))",
            "bilinear and int8",
            "integer-rounding",
        ),
    ],
    ids=["zero point", "border constant", "centre with corners", "rounding"],
)
def test_a_wrong_acl_kernel_is_caught(cli, kernel, body, keywords, cause):
    run = cli("check", kernel(WRAPPED.format(body)), *ACL, keywords, save=True)
    assert run.status == 1
    assert run.causes == [cause], run.output


def test_outputs_that_touch_an_undefined_border_are_not_judged(cli, kernel):
    path = kernel(
        WRAPPED.format(
            "junk = replace(convention, border='constant', constant=float('nan')); "
            "return reference.resize(x, shape, junk if convention.border == WHICH else convention)"
        )
        + "    WHICH = 'undefined'"
    )
    assert cli("check", path, *ACL, "bilinear and float32").status == 0
    path.write_text(path.read_text().replace("'undefined'", "'replicate'"))
    assert cli("check", path, *ACL, "bilinear and float32").status == 1


def test_the_dfdx_model_follows_its_preset_and_says_that_it_is_a_model(cli):
    run = cli("check", "dfdx-model", "--convention", "dfdx", "-k", "float32", save=True)
    assert run.status == 0
    assert run.counts["pass"] > 500
    assert "not the crate" in run.output


def test_a_helper_called_resize_is_no_target(cli, kernel):
    path = kernel("""
        def resize(image, width): ...
        interpolate = reference.interpolate
    """)
    assert cli("check", path, "--case", "interpolate:float32:1x1x2:size=3").status == 0


def test_an_unknown_convention_gets_a_suggestion(cli):
    run = cli("check", "reference", "--convention", "acl-opncl")
    assert run.status == 2
    assert "did you mean acl-opencl?" in run.output


def test_a_name_stands_for_the_defaults():
    x = np.arange(14, dtype=np.float32).reshape(1, 1, 1, 14)
    assert reference.resize(x, (1, 1, 1, 2), "ggml").ravel().tolist() == [0, 6]
    with pytest.raises(ValueError, match="not one of"):
        reference.resize(x, (1, 1, 1, 2), "gmml")
