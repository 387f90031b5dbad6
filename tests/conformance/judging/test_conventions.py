import pytest

ACL = ("--convention", "acl-opencl", "--sample", 200, "--jobs", 1, "-k")
WRAPPED = """
    from dataclasses import replace

    def resize(x, shape, convention):
        {}
"""


@pytest.mark.slow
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


@pytest.mark.slow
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
