"""A known failure hides no second one in the same case."""

import pytest

CASE = "--case", "interpolate:float32:1x2x5:mode=linear:size=9"
KERNEL = """
def interpolate(x, size, mode):
    y = reference.interpolate(x, size, mode=mode)
    after = np.lib.stride_tricks.as_strided(x, (500,), (4,))[10:]
    {}
    return y
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("known", "worse"),
    [
        ("y = y.astype('>f4')", "y = (y * 0).astype('>f4')"),
        ("y = y[..., 1:]", "y = -y[..., 1:]"),
        ("after[:1] = 0", "after[:400] = 0"),
        ("after[:1] = 0", "after[:1] = x[...] = 0"),
        ("y[..., -1] = 99", "y[...] = 0; y[..., -1] = 99"),
        ("y += 0.5", "y += 0.5; y[0, 0, 0] = np.inf"),
    ],
    ids=["byte-order", "shape", "stray-write", "input", "other-elements", "non-finite"],
)
def test_the_gate_turns_red(cli, kernel, known, worse):
    def gate(line, *options):
        words = *CASE, "--baseline", "known.toml", *options
        return cli("check", kernel(KERNEL.format(line)), *words).status

    assert [gate(known, "--update-baseline"), gate(known), gate(worse)] == [0, 0, 1]
