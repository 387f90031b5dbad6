"""Errors that are about a target's GPU or its toolkit, and not about one call."""

import re
import sys

import numpy as np

from opconform.errors import UsageError, describe

# After one of these, CUDA fails every later call of the process.
_STICKY = re.compile(
    r"CUDA_?Error_?(Illegal_?(Address|Instruction)|Misaligned_?Address|Assert|Launch_?Fail)"
    r"|illegal (memory access|instruction) was encountered|device-side assert triggered"
    r"|unspecified launch failure",
    re.IGNORECASE,
)
_NO_DEVICE = re.compile(r"NoDevice|InsufficientDriver|no CUDA-capable")
# As CuPy, PyTorch and our own kernels word it.
_NO_TOOLKIT = re.compile(
    r"libnvrtc|nvrtc64_|NVRTC could not build|CUDA (headers|root directory)"
    r"|CUDA_HOME environment variable is not set|nvcc.{0,40}not found"
    r"|No such file or directory: '\S*nvcc|cannot open source file \"(cuda|vector_types)",
    re.IGNORECASE,
)


def check_toolkit(error: BaseException) -> None:
    """Raises UsageError if a kernel could not be compiled on this machine."""
    if _NO_TOOLKIT.search(str(error)):
        raise UsageError(
            f"the kernel cannot be compiled without a CUDA toolkit: {describe(error)}\n"
            'Install one. For CuPy, its extra "ctk" has it: pip install "cupy-cuda13x[ctk]"'
        )


def _use_devices() -> None:
    """A round trip to the device of each GPU library that the target has started."""
    if (cupy := sys.modules.get("cupy")) and cupy.is_available():
        cupy.asarray(np.zeros(1, np.uint8)).get()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()


def is_lost(error: BaseException) -> bool:
    """Whether this error has left the device unusable."""
    if _STICKY.search(str(error)):
        return True
    try:
        _use_devices()
    except (RuntimeError, OSError) as failure:
        return not _NO_DEVICE.search(str(failure))
    return False
