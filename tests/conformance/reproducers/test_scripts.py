"""A script fails for a fault that leaves the values right, and passes once that is mended."""

import runpy
from pathlib import Path

import pytest

CASE = "pad:float32:2x3:pad=1,2"
RETURNS = """
def pad(x, pad, *, out):
    out[...] = reference.pad(x, pad)
    return out{}
"""
CACHES = """
import functools

@functools.cache
def made(shape, value, dtype):
    return reference.full(shape, value, dtype)

def full(shape, value, dtype):
    return made(tuple(shape), value, dtype){}
"""
TORCH = """
import torch

def pad(x, pad):
    return torch.nn.functional.pad(x, pad) + ({} if x.requires_grad else 0)
"""
JAX = """
import functools
import jax

@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def padded(x, pad):
    return jax.numpy.pad(x, [(0, 0), pad])

padded.defvjp(
    lambda x, pad: (padded(x, pad) + {}, None),
    lambda pad, _, grad: (grad[:, pad[0] : grad.shape[1] - pad[1]],),
)

def pad(x, pad):
    return padded(x, tuple(pad))
"""
BACKWARD = ["--case", CASE.replace("pad:", "pad_backward:", 1), "--array"]
REPEATED = ["--case", "full:float32:3:value=2.0:after=data"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "wrong", "right", "words", "message"),
    [
        (RETURNS, " + 1", "", ["--case", CASE], "returned another array"),
        (CACHES, "", ".copy()", REPEATED, "the same memory"),
        (TORCH, "1", "0", [*BACKWARD, "torch"], "the values differ"),
        (JAX, "1", "0", [*BACKWARD, "jax"], "the values differ"),
    ],
    ids=["returned", "shared", "traced by torch", "traced by jax"],
)
def test_the_script_follows_the_kernel(cli, kernel, code, wrong, right, words, message):
    assert cli("check", kernel(code.format(wrong)), *words, "--repro", "out").status == 1
    (script,) = Path("out").iterdir()
    with pytest.raises(AssertionError, match=message):
        runpy.run_path(str(script))
    kernel(code.format(right))
    runpy.run_path(str(script))
