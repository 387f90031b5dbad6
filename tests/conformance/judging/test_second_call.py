"""A case is put to a target in each way that the target can be called."""

import runpy
import shlex
from pathlib import Path

import pytest

PAD = "pad:float32:1x2x5:mode=reflect:pad=1,2"
BACKWARD = PAD.replace("pad:", "pad_backward:")
OPTIONAL_OUT = """
import os

def pad(x, pad, mode, out=None):
    y = reference.pad(x, pad, mode)
    if out is None:
        {}
    out[...] = y
"""
TORCH = """
import torch

class Pad(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, pad, mode):
        ctx.call = x.detach(), pad, mode
        return torch.nn.functional.pad(x, pad, mode)

    @staticmethod
    def backward(ctx, grad):
        x, pad, mode = ctx.call
        y = torch.from_numpy(reference.pad_backward(grad.numpy(), tuple(x.shape), pad, mode))
        return {}, None, None

def pad(x, pad, mode):
    return Pad.apply(x, pad, mode)
"""
JAX = """
import jax

def pad(x, pad, mode):
    return jax.numpy.pad({}, [(0, 0)] * (x.ndim - 1) + [pad], mode)
"""


def assert_replays_and_reproduces(cli, finding, path, mended, *options):
    assert cli(*shlex.split(finding["replay"])[1:], *options).status == 1
    (script,) = Path("out").iterdir()
    with pytest.raises(AssertionError):
        runpy.run_path(str(script))
    path.write_text(mended.read_text())
    runpy.run_path(str(script))


def test_a_function_that_can_do_without_out_is_called_without_it(cli, kernel):
    right = kernel(OPTIONAL_OUT.format("return y"), "right.py")
    wrong = kernel(OPTIONAL_OUT.format("return y[..., ::-1]"), "wrong.py")
    run = cli("check", wrong, right, "--case", PAD, "--repro", "out", save=True)
    assert [sum(each["counts"].values()) for each in run.saved["targets"]] == [1, 1]
    assert [each["counts"]["pass"] for each in run.saved["targets"]] == [0, 1]
    assert "out=none" in run.findings[0]["smallest"]
    assert_replays_and_reproduces(cli, run.findings[0], wrong, right)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "verdict"), [("os.abort()", "crash"), ("pass", "fail"), ("return x", "fail")]
)
def test_any_failure_of_the_second_call_fails_the_case(cli, kernel, line, verdict):
    run = cli("check", kernel(OPTIONAL_OUT.format(line)), "--case", PAD, save=True)
    assert (run.status, run.counts[verdict]) == (1, 1)
    assert "out=none" in run.findings[0]["smallest"]


def test_a_finding_says_that_it_needs_the_call_without_out(cli, kernel):
    path = kernel(OPTIONAL_OUT.format("return y * 0"))
    run = cli("check", path, "-k", "replicate and int16 and valid", "--jobs", 1, save=True)
    assert "called without out" in run.findings[0]["conditions"]
    assert run.counts["fail"] > 20


def test_a_sweep_makes_the_second_call_too(cli, kernel):
    path = kernel(OPTIONAL_OUT.format("return y * 0"))
    assert cli("sweep", path, "--mode", "reflect", "--max", 3, "--jobs", 1).status == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("array", "code", "wrong", "right"),
    [("torch", TORCH, "y * (x > 0)", "y"), ("jax", JAX, "abs(x)", "x")],
    ids=["torch", "jax"],
)
def test_a_gradient_is_also_taken_at_an_input_of_both_signs(cli, kernel, array, code, wrong, right):
    paths = kernel(code.format(wrong), "wrong.py"), kernel(code.format(right), "right.py")
    # JAX would compile for each shape that an experiment tries.
    brief = ("--diagnosis-time", 0) if array == "jax" else ()
    words = "--array", array, "--case", BACKWARD, "--repro", "out", *brief
    run = cli("check", *paths, *words, save=True)
    assert [each["counts"]["pass"] for each in run.saved["targets"]] == [0, 1]
    assert "x.data=signed" in run.findings[0]["smallest"]
    assert_replays_and_reproduces(cli, run.findings[0], *paths, *brief)


def test_a_second_call_that_is_declined_is_listed_and_pinned(cli, kernel):
    gate = "--case", PAD, "--baseline", "known.toml"
    assert (
        cli("check", kernel(OPTIONAL_OUT.format("return y")), *gate, "--update-baseline").status
        == 0
    )
    path = kernel(OPTIONAL_OUT.format("raise NotImplementedError('give out')"))
    run = cli("check", path, "--case", PAD)
    assert run.status == 0
    assert "the same cases without out: NotImplementedError: give out" in run.output
    assert cli("check", path, *gate).status == 1


def test_a_function_that_requires_out_is_not_differentiated(cli, kernel):
    path = kernel("""
        import torch

        def pad(x, pad, mode, *, out):
            return out.copy_(torch.nn.functional.pad(x, pad, mode))
    """)
    run = cli("check", path, "--array", "torch", "--case", PAD, "--case", BACKWARD, save=True)
    assert (run.status, run.counts["pass"], run.counts["unsupported"]) == (0, 1, 1)
