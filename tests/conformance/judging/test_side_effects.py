"""What a function returns and does to its arguments, besides the values that it writes."""

from types import SimpleNamespace

import pytest

from opconform.conformance.cases.ids import parse_case

PAD = "pad:float32:2x5x5:mode=reflect:pad=1,2"
BACKWARD = PAD.replace("pad:", "pad_backward:")
FILL = "fill_:float32:3:value=2"
AGAIN = "full:float32:3:value=2:after=data"
WRITES = """
def pad(x, pad, mode, *, out):
    out[...] = reference.pad(x, pad, mode)
    {}
"""
MEMOISED = """
import functools

@functools.cache
def full(shape, value, dtype):
    y = reference.full(shape, value, dtype)
    y.flags.writeable = {}
    return y
"""
TENSORS = """
import torch

def pad(x, pad, mode):
    y = torch.nn.functional.pad(x, pad, mode)
    x.{}(1, 2)
    return y
"""
UNREADABLE = """
import torch

def full(shape, value, dtype):
    return torch.full(shape, value, dtype=torch.float32, device={})
"""
TRACED = """
import torch

def pad(x, pad, mode):
    y = torch.nn.functional.pad(x, pad, mode)
    y.data *= {} if x.requires_grad else 1
    return y
"""


@pytest.mark.parametrize(
    ("code", "wrong", "right", "options", "said"),
    [
        (WRITES, "return x", "return out.copy()", [PAD], "returned an array that differs"),
        (WRITES, "return out * 0", "return np.int32(0)", [PAD], "returned an array that differs"),
        ("def fill_(x, v): x[...] = v; return {}", "x * 0", "x", [FILL], "that differs"),
        (WRITES, "x.shape = (1, *x.shape)", "x.reshape(-1)", [PAD], "changed the shape"),
        (TENSORS, "transpose_", "transpose", [PAD, "--array", "torch"], "strides or memory"),
        (UNREADABLE, "'meta'", "'cpu'", [AGAIN], "its result cannot be read"),
        (TRACED, "0", "1", [BACKWARD, "--array", "torch"], "the forward result is wrong"),
        (MEMOISED, "True", "False", [AGAIN], "the same writable memory"),
    ],
    ids=["input", "zeros", "in-place", "reshaped", "transposed", "meta", "traced", "memoised"],
)
def test_the_wrong_kernel_fails_and_its_twin_passes(cli, kernel, code, wrong, right, options, said):
    paths = kernel(code.format(wrong), "wrong.py"), kernel(code.format(right), "right.py")
    run = cli("check", *paths, "--case", *options, save=True)
    assert [each["counts"]["pass"] for each in run.saved["targets"]] == [0, 1]
    assert said in run.output
    (cell,) = run.saved["targets"][0]["cells"]
    assert cell["earlier"][0]["pins"] == [{}]  # a baseline of the first edition stays green


def test_a_run_of_nothing_but_refusals_says_that_it_checked_no_value(cli, kernel):
    run = cli("check", kernel("def interpolate(x, **options): oops"), "-k", "bilinear and int32")
    assert "but no value was checked" in run.output


@pytest.mark.parametrize(
    ("fill_", "verdict"),
    [
        (lambda x, value: None, "fail"),
        (lambda x, value: x.reshape(-1).fill(value), "fail"),  # it fills a copy
        (lambda x, value: x.fill(value), "pass"),
    ],
)
def test_pytorch_does_not_fill_what_the_target_left_untouched(judge_of, fill_, verdict):
    case = parse_case("fill_:int16:3x5:value=3:layout=cropped")
    assert judge_of(SimpleNamespace(fill_=fill_)).judgement(case).verdict == verdict
