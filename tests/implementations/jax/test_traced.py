"""The JAX kernels on JAX arrays, where they are traced."""

import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest
import torch

from opconform import reference
from opconform.implementations import jax as kernels

JITTED = """
    import jax
    from opconform.implementations import jax as kernels

    def traced(function):
        # A batch of two of the same, under jit. Gradients come from autodiff through both.
        def call(x, *arguments, **options):
            one = lambda x: function(x, *arguments, **options)
            return jax.jit(jax.vmap(one))(jax.numpy.stack([x, x]))[1]
        return call

    interpolate, pad = traced(kernels.interpolate), traced(kernels.pad)
    full_like = traced(kernels.full_like)
"""


@pytest.mark.slow
def test_a_sample_of_the_matrix_passes_under_jit_grad_and_vmap(cli, kernel):
    keywords = "valid and (float32 or bfloat16 or uint8)"
    run = cli(
        "check",
        kernel(JITTED),
        "--array",
        "jax",
        "-k",
        keywords,
        "--sample",
        32,
        "--jobs",
        1,
        save=True,
    )
    assert run.status == 0, run.output
    assert run.counts["pass"] >= 28
    ran = {cell["op"] for cell in run.saved["targets"][0]["cells"]}
    assert ran == {"interpolate", "interpolate_backward", "pad", "pad_backward", "full_like"}


def test_a_preset_works_under_jit_and_grad():
    x = np.random.default_rng(0).random((1, 2, 4, 5), np.float32)
    resize = jax.jit(partial(kernels.resize, shape=(1, 2, 7, 3), convention="acl-neon"))
    y, backward = jax.vjp(resize, jax.numpy.asarray(x))
    np.testing.assert_allclose(y, reference.resize(x, y.shape, "acl-neon"), atol=1e-6)
    expected = reference.resize_backward(np.asarray(y), x.shape, "acl-neon")
    np.testing.assert_allclose(backward(y)[0], expected, atol=1e-5)


@pytest.mark.parametrize("lines", [1, 9, 10, 64, 200])
def test_sums_may_have_more_terms_than_their_arrays_have_elements(lines):
    # A line has 224 terms, so the tenth starts a second block.
    rng = np.random.default_rng(lines)
    x, grad = rng.random((1, lines, 1, 8)), rng.random((1, lines, 1, 64))
    held = torch.from_numpy(x).requires_grad_()
    expected = torch.nn.functional.interpolate(held, (1, 64), mode="bicubic")
    expected.backward(torch.from_numpy(grad))
    y = kernels.interpolate(x, (1, 64), mode="bicubic")
    np.testing.assert_allclose(y, expected.detach(), atol=1e-12)
    back = kernels.interpolate_backward(grad, x.shape, (1, 64), mode="bicubic")
    np.testing.assert_allclose(back, held.grad, atol=1e-12)


def test_what_jax_cannot_hold_is_unsupported(cli):
    run = cli("check", "jax", "--array", "jax", "--case", "pad:float64:3:pad=1,1", save=True)
    assert run.counts["unsupported"] == 1


@pytest.mark.slow
def test_importing_and_running_them_changes_no_setting_and_needs_no_reference():
    code = """
import sys, jax, numpy as np
before = dict(jax.config.values)
from opconform.implementations import cupy, jax as kernels
kernels.interpolate(np.ones((1, 1, 3)), 5, mode="linear")
assert before.items() <= jax.config.values.items()
assert jax.numpy.ones(1).dtype == np.float32
assert not {"torch", "opconform.reference"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
