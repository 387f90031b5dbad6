"""The host stands in for a GPU, and must refuse what a GPU would."""

import numpy as np
import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.implementations.cupy import host
from opconform.implementations.cupy.device import source


@pytest.fixture(scope="module")
def device():
    return host.Host('struct A { long long n; }; extern "C" __global__ void nothing(const A a) {}')


@pytest.mark.parametrize(
    ("grid", "block"),
    [((0,), (32,)), ((2**31,), (1,)), ((1, 65536), (1,)), ((1,), (1025,)), ((1,), (64, 32))],
)
def test_a_launch_past_cudas_limits_is_refused(device, grid, block):
    device.launch("nothing", (1,), (1024,), bytes(8))
    with pytest.raises(RuntimeError, match="invalid configuration"):
        device.launch("nothing", grid, block, bytes(8))


def test_arguments_of_another_size_are_refused(device):
    with pytest.raises(RuntimeError, match="does not take 16 bytes"):
        device.launch("nothing", (1,), (1,), bytes(16))


@pytest.mark.slow
def test_it_really_runs_the_cuda_source(judge_of):
    right = "out += peel(rest, a.extent.length[axis]) * a.out.stride[axis];"
    assert right in source()
    code = source("fill.cu", "fast.cu")
    wrong = host.kernels(code.replace(right, "out += peel(rest, a.extent.length[axis]);"))
    assert judge_of(wrong).judgement(parse_case("fill_:int8:5:value=1:layout=stepped")).fails
    assert wrong.full((3,), 7, np.int8).tolist() == [7, 7, 7]


@pytest.mark.slow
def test_a_report_says_that_it_was_no_gpu(cli):
    assert "not on a GPU" in cli("check", "cupy-host", "--case", "full:int8:3:value=1").output
