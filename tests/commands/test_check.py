import pytest

TEN_LINES = """
    def interpolate(x, size):
        for axis, m in zip((2, 3), size):
            n = x.shape[axis]
            at = np.clip(COORDINATE, 0, n - 1)
            low = at.astype(int)
            t = (at - low).reshape(-1, *[1] * (3 - axis))
            y = x.take(low, axis) * (1 - t) + x.take(np.minimum(low + 1, n - 1), axis) * t
            x = y.astype(x.dtype)
        return x
"""
NEAREST = "interpolate:float32:2x3x4x5:size=3,7"


@pytest.mark.slow
def test_ten_lines_fail_until_the_offset_is_mended(cli, kernel):
    keywords = ("-k", "bilinear and float32 and valid")
    wrong = cli(
        "check",
        kernel(TEN_LINES.replace("COORDINATE", "np.arange(m) * n / m")),
        *keywords,
        save=True,
    )
    assert (wrong.status, wrong.causes) == (1, ["coordinate"])
    mended = TEN_LINES.replace("COORDINATE", "(np.arange(m) + 0.5) * n / m - 0.5")
    right = cli("check", kernel(mended, "mended.py"), *keywords, save=True)
    assert right.status == 0
    assert right.counts["pass"] >= 300


def test_a_sample_says_that_it_is_one(cli):
    run = cli("check", "reference", "--sample", 40, "-k", "pad and float16", save=True)
    assert sum(run.counts.values()) == 40
    assert "a sample" in run.output


@pytest.mark.slow
def test_without_a_compiler_the_rest_still_runs(cli, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    run = cli("check", "--case", NEAREST, save=True)
    assert run.status == 0
    assert "Left out cupy-host: it needs a C++ compiler" in run.output
    assert [target["name"] for target in run.saved["targets"]] == ["reference", "jax"]
    assert cli("check", "cupy-host").status == 2
