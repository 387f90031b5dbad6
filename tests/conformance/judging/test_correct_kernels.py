"""No false alarms: kernels that are right in other ways pass."""

import pytest

pytestmark = pytest.mark.slow

LINEAR = "(linear or bilinear or trilinear) and forward and not (antialias or uint8)"


@pytest.mark.parametrize(
    ("kernels", "keywords", "least"),
    [
        ("plain.Plain()", "interpolate and (float32 or bfloat16) and (bicubic or area)", 2000),
        ("correct.Lerp()", LINEAR, 1500),
        ("correct.ExactIntegers()", "(nearest or nearest-exact) and (float32 or float64)", 2000),
        ("correct.NumpyPad()", "pad and forward and (float32 or int64 or bool)", 1000),
        ("correct.DenseTorch()", "forward and not fill and (uint8 or float16)", 2000),
    ],
    ids=lambda value: value if "()" in str(value) else "",
)
def test_a_correct_kernel_passes(cli, catalogued, kernels, keywords, least):
    run = cli("check", catalogued(kernels), "-k", keywords, "--jobs", 1, save=True)
    assert run.status == 0, run.output
    assert run.counts["pass"] > least
