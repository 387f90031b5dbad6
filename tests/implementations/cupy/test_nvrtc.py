"""Every kernel compiles with NVRTC, a file at a time, as on a GPU. That needs no GPU."""

import re

import pytest

from opconform.implementations.cupy.device import FILES, kernel_names, source

pytestmark = pytest.mark.nvrtc


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("file", FILES)
def test_every_kernel_compiles_without_a_warning_and_keeps_subnormals(launches, file, architecture):
    log, cubin, ptx = launches.compiled(source(file), architecture)
    assert log == ""
    assert set(launches.instructions(cubin)) >= set(kernel_names(source(file))) != set()
    assert not re.search(r"\b(add|sub|mul|fma|div|cvt|setp)\.\S*ftz", ptx)


def test_the_fast_kernels_store_vectors_and_never_divide_or_spill(launches):
    _, cubin, ptx = launches.compiled(source("fast.cu"), "sm_90")
    code = dict(re.findall(r"\.entry (\w+)(.*?)^}", ptx, re.S | re.M))
    for name in ("fast_fill", "fast_gather_16"):
        assert re.search(r"st\.global\.(v2\.[ub]64|v4\.[ub]32)", code[name])
    assert not re.search(r"\b(div|rem)\.|\.local", ptx)
    assert all(20 < count < 400 for count in launches.instructions(cubin).values())
