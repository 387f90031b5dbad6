"""Users' targets: how they are found, called and refused."""

import sys

import pytest

NEAREST = "interpolate:float32:2x3x4x5:size=3,7"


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


@pytest.mark.slow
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


def test_an_option_that_cannot_be_passed_is_not_held_against_a_function(cli, kernel):
    path = kernel(
        "def interpolate(x, size, mode): return reference.interpolate(x, size, mode=mode)"
    )
    refused, idle = (
        f"interpolate:float32:1x1x2:mode={m}:size=3:corners=false" for m in ("area", "linear")
    )
    assert cli("check", path, "--case", refused, "--case", idle, save=True).counts["pass"] == 2
