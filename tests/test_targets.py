"""Users' targets: how they are found, called and refused."""

import sys

import numpy as np
import pytest

from opconform.conformance.cases.ids import parse_case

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


@pytest.mark.parametrize(
    ("code", "arguments", "cause"),
    [
        (None, "absent.py", "absent.py: no such file"),
        (None, "refrence", "did you mean reference?"),
        ("def interpolate(:", "my_kernels.py", "line 3: syntax error"),
        ("import absent_module", "my_kernels.py", "No module named 'absent_module'"),
        ("raise SystemExit(0)", "my_kernels.py", "importing my_kernels.py failed"),
        ("import os; os.abort()", "my_kernels.py", "SIGABRT"),
        ("def other(): ...", "my_kernels", "defines none of"),
        ("def other(): ...", "my_kernels:absent", "has no function absent"),
        ("def interpolate(x, size): ...", "my_kernels.py", "has no mode parameter"),
        ("def pad(x, pad, mode, side): ...", "my_kernels.py", "requires side"),
        ("pad = reference.pad", "my_kernels.py -k bicubic", "matches no case"),
        (None, sys.executable, "run a program as exec:"),
        (None, "reference -k bilinar", "did you mean bilinear?"),
        (None, "reference --array tensorflow", "expected numpy, torch"),
        (None, "reference --json absent/run.json", "there is no folder"),
    ],
)
def test_what_cannot_run_gets_one_clear_message(cli, kernel, code, arguments, cause):
    if code:
        kernel(code)
    run = cli("check", *arguments.split(), "--jobs", 1)
    assert run.status == 2
    assert cause in run.output
    assert run.output.count("Error: ") <= 2


def test_a_kernel_for_tensors_is_told_how_to_get_them(cli, kernel):
    run = cli("check", kernel("def interpolate(x, size): x.dim()"), "--case", NEAREST)
    assert "add --array torch" in run.output


def test_one_function_of_a_module_can_be_the_target(cli, kernel):
    kernel("def upsample(image, size): return reference.interpolate(image, size)")
    assert cli("check", "my_kernels:upsample", "--case", NEAREST).status == 0


def test_a_missing_option_is_unsupported_and_nothing_computed_fails(cli, kernel):
    path = kernel(
        "def interpolate(x, size, mode): return reference.interpolate(x, size, mode=mode)"
    )
    run = cli("check", path, "--case", "interpolate:float32:1x1x3:scale=2.0", save=True)
    assert (run.status, run.counts["unsupported"]) == (1, 1)
    assert "no parameter scale_factor" in run.output


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("out[...] = y", None),
        ("out[..., : y.shape[-1] // 4 * 4] = y[..., : y.shape[-1] // 4 * 4]", "tail"),
        ("np.lib.stride_tricks.as_strided(out, y.shape, y.strides)[...] = y", "strides"),
    ],
)
def test_a_destination_is_guarded_poisoned_and_strided(cli, kernel, body, cause):
    path = kernel(f"""
        def pad(x, pad, mode, out):
            y = reference.pad(x, pad, mode)
            {body}
    """)
    run = cli("check", path, "-k", "replicate and int8 and valid", "--jobs", 1, save=True)
    assert run.status == bool(cause)
    assert run.causes == ([cause] if cause else []), run.output


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return None", "returned NoneType"),
        ("return y.tolist()", "returned list"),
        ("return y.astype(np.float64)", "expected float32, got float64"),
        ("return y[0]", "expected shape (1, 1, 1, 1), got (1, 1, 1)"),
    ],
)
def test_a_result_of_the_wrong_kind_fails(cli, kernel, body, said):
    path = kernel(f"def interpolate(x, size):\n    y = reference.interpolate(x, size)\n    {body}")
    run = cli("check", path, "--case", NEAREST)
    assert run.status == 1
    assert said in run.output


def test_torch_arrays_have_real_strides_and_gradients_from_autograd(cli, kernel):
    path = kernel("""
        import torch

        def interpolate(x, size, mode):
            flat = x if STRIDED else x.as_strided(x.shape, x.contiguous().stride())
            return torch.nn.functional.interpolate(flat, size, mode=mode)
        STRIDED = True
    """)
    arguments = ("--array", "torch", "-k", "linear and float64 and valid", "--repro", "out")
    run = cli("check", path, *arguments, save=True)
    assert run.status == 0
    assert {cell["op"] for cell in run.saved["targets"][0]["cells"]} == {
        "interpolate",
        "interpolate_backward",
    }
    path.write_text(path.read_text().replace("STRIDED = True", "STRIDED = False"))
    assert cli("check", path, *arguments, save=True).causes == ["strides"]


def test_a_sample_says_that_it_is_one(cli):
    run = cli("check", "reference", "--sample", 40, "-k", "pad and float16", save=True)
    assert sum(run.counts.values()) == 40
    assert "a sample" in run.output


def test_without_a_compiler_the_rest_still_runs(cli, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    run = cli("check", "--case", NEAREST, save=True)
    assert run.status == 0
    assert "Left out cupy-host: it needs a C++ compiler" in run.output
    assert [target["name"] for target in run.saved["targets"]] == ["reference", "jax"]
    assert cli("check", "cupy-host").status == 2


class Mirror:
    """Reads the other side of a tie at one output, and PyTorch's side at the others."""

    def interpolate(self, x, size):
        index = np.floor(np.arange(size[0], dtype=np.float32) * np.float32(x.shape[2] / size[0]))
        exact = np.arange(size[0]) * x.shape[2] // size[0]
        first = np.flatnonzero(index != exact)[0]
        index[first] = exact[first]
        return x[..., index.astype(int)]


def test_a_mix_of_two_allowed_index_tables_is_not_excused(judge_of):
    case = parse_case("interpolate:float32:1x1x78:size=66")
    assert judge_of(Mirror()).judgement(case).verdict == "fail"


def test_an_option_that_cannot_be_passed_is_not_held_against_a_function(cli, kernel):
    path = kernel(
        "def interpolate(x, size, mode): return reference.interpolate(x, size, mode=mode)"
    )
    refused, idle = (
        f"interpolate:float32:1x1x2:mode={m}:size=3:corners=false" for m in ("area", "linear")
    )
    assert cli("check", path, "--case", refused, "--case", idle, save=True).counts["pass"] == 2
