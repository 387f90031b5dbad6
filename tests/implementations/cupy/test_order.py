"""The host shuffles blocks and threads, so that a kernel which depends on their order shows."""

import struct

import numpy as np
import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.implementations.cupy.device import source
from opconform.implementations.cupy.host import Host
from opconform.implementations.cupy.kernels import Kernels

LOG = """
struct LogArgs { long long* log; };
extern "C" __global__ void note(const LogArgs a) {
  a.log[++a.log[0]] = blockIdx.x * blockDim.x + threadIdx.x;
}
"""
# Each element is copied from one that an earlier thread, or an earlier block, is taken to have set.
RIGHT = "*(Element*)out = value;"
WRONG = """
    const i64 back = sizeof(Element) == 1 ? threadIdx.x > 0 : blockIdx.x ? blockDim.x : 0;
    *(Element*)out = back ? *(Element*)(out - back * a.out.stride[0]) : value;
"""


@pytest.fixture(scope="module")
def device():
    assert RIGHT in source("fill.cu")
    return Host(source("fill.cu").replace(RIGHT, WRONG) + LOG)


def order(device, seed, grid, block):
    log = np.zeros(1 + grid * block, np.int64)
    device.seed = seed
    device.launch("note", (grid,), (block,), struct.pack("Q", log.ctypes.data))
    return log[1:].tolist()


@pytest.mark.parametrize(("grid", "block"), [(1, 32), (5, 7), (300, 1), (2, 1024), (65, 96)])
def test_each_thread_runs_once_in_an_order_that_the_seed_decides(device, grid, block):
    plain, first, second = (order(device, seed, grid, block) for seed in (None, 0, 1))
    assert plain == sorted(first) == sorted(second) == list(range(grid * block))
    assert plain != first != second
    assert first == order(device, 0, grid, block)


@pytest.mark.parametrize(
    "text",
    ["fill_:int8:9:value=1:layout=stepped", "fill_:int16:1025:value=1:layout=stepped"],
    ids=["threads", "blocks"],
)
def test_a_planted_dependence_passes_in_order_and_is_caught_when_shuffled(
    device, built, judge_of, text
):
    case = parse_case(text)
    assert not judge_of(Kernels(built)).judgement(case).fails
    for device.seed, fails in ((None, False), (built.seed, True)):
        assert judge_of(Kernels(device)).judgement(case).fails is fails
