"""Every kernel compiles with NVRTC, as CuPy compiles it. That needs no GPU."""

import pytest

from opconform.implementations.cupy.device import NVRTC_OPTIONS, kernel_names, source

pytestmark = pytest.mark.nvrtc


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_every_kernel_compiles_without_a_warning(architecture):
    from cuda.bindings import nvrtc

    options = [each.encode() for each in (*NVRTC_OPTIONS, f"--gpu-architecture={architecture}")]
    _, program = nvrtc.nvrtcCreateProgram(source().encode(), b"kernels.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (status, log.strip(b"\0").decode()) == (nvrtc.nvrtcResult.NVRTC_SUCCESS, "")
    cubin = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, cubin)
    assert len(kernel_names(source())) > 15
    assert all(name.encode() in cubin for name in kernel_names(source()))
