"""The JAX pools and grid_sample where they are traced, and where they must not be."""

import jax
import numpy as np
import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.judging.invocation import InProcess
from opconform.conformance.judging.judge import Judge
from opconform.implementations import jax as kernels
from opconform.implementations.jax import flat
from opconform.implementations.loading.array_libraries import JaxArrays
from opconform.implementations.loading.functions import Function
from opconform.implementations.loading.targets import Target
from opconform.spec.operators import OPERATORS

FORWARD = [
    "avg_pool2d:float32:2x2x5x7:kernel_size=3,2:stride=2:padding=1:ceil_mode=true",
    "adaptive_avg_pool1d:float16:2x30:output_size=3",
    "max_pool1d:float32:2x2:kernel_size=2:stride=1:padding=1:dilation=3:return_indices=true",
    "max_pool2d:uint8:2x5x6:kernel_size=2,3:padding=1",
    "max_pool3d:float32:1x2x3x4x5:kernel_size=2:stride=1:return_indices=true:data=nans",
    "adaptive_max_pool2d:bfloat16:1x2x5x7:output_size=3,2:return_indices=true:data=ties",
    "grid_sample:float32:2x2x3x4x5:mode=nearest:grid=2x2x3x4x3:grid.data=eighths",
]
BACKWARD = [
    "avg_pool3d_backward:float32:2x3x4x5:kernel_size=2:padding=1:divisor_override=-3",
    "max_pool2d_backward:float16:1x2x5x6:kernel_size=3:stride=1:x.data=ties",
    "grid_sample_backward:float32:2x2x4x5:mode=bicubic:grid=2x3x4x2:padding_mode=border",
    "grid_sample_backward:bfloat16:1x2x3x5:mode=bilinear:grid=1x3x4x2:grid.data=edges"
    ":padding_mode=reflection:align_corners=true",
]


def jitted_and_mapped(name):
    """Runs a batch of two of the same, and gives the second."""
    count = len(OPERATORS[name].operands)

    def call(*arguments, **options):
        def one(*arrays):
            return getattr(kernels, name)(*arrays, *arguments[count:], **options)

        def second(*arrays):
            both = jax.vmap(one)(*(jax.numpy.stack([each, each]) for each in arrays))
            return jax.tree.map(lambda each: each[1], both)

        return jax.jit(second)(*arguments[:count])

    return call


@pytest.mark.parametrize(
    ("text", "by_autodiff"),
    [(text, False) for text in FORWARD + BACKWARD[1:2]] + [(text, True) for text in BACKWARD],
)
def test_it_conforms_under_jit_grad_and_vmap(witness, text, by_autodiff):
    case = parse_case(text)
    name = case.operator.gradient_of if by_autodiff else case.op
    target = Target({name: Function(name, jitted_and_mapped(name))}, JaxArrays(), "")
    with jax.enable_x64("return_indices" in text):
        judgement = Judge(InProcess(target), witness).judgement(case)
    assert judgement.computed
    assert not judgement.fails, judgement.detail


@pytest.mark.parametrize(
    "text",
    [FORWARD[4], BACKWARD[1], "avg_pool2d:int64:2x5x7:kernel_size=3,2:padding=1:data=signed"],
)
def test_a_large_numpy_array_gets_a_program_of_its_own(judge_of, monkeypatch, text):
    monkeypatch.setattr(flat, "LARGE", 10)
    assert judge_of(kernels).judgement(parse_case(text)).verdict == "pass"


@pytest.mark.slow
def test_a_new_shape_of_a_numpy_array_compiles_nothing(caplog):
    def run(n):
        x, grid = np.ones((1, 2, 3, n), np.float32), np.zeros((1, 2, n, 2), np.float32)
        kernels.avg_pool2d(x.astype(np.int64), (2, n - 1))
        kernels.adaptive_avg_pool2d_backward(kernels.adaptive_avg_pool2d(x, 2), x.shape, 2)
        kernels.max_pool2d_backward(kernels.max_pool2d(x, (1, n)), x, (1, n))
        kernels.grid_sample_backward(kernels.grid_sample(x, grid), x, grid)

    run(3)
    with jax.log_compiles():
        run(4)
        assert not caplog.records
        kernels.max_pool1d(jax.numpy.ones((1, 29)), 2)
        assert caplog.records
