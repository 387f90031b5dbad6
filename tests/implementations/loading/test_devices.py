"""Errors of a GPU, on a mock of CuPy. No real device is used."""

from pathlib import Path

import pytest

CUPY = """
import numpy as np

broken = []

class CUDARuntimeError(RuntimeError):
    pass

def use():
    if broken:
        raise CUDARuntimeError("error 700")

class Pointer:
    def __init__(self, memory, at=0):
        self.memory, self.at, self.ptr = memory, at, memory.ctypes.data + at

    def __add__(self, size):
        return Pointer(self.memory, self.at + size)

class ndarray:
    __cuda_array_interface__ = {}

    def __init__(self, shape, dtype, data, strides=None):
        self.values = np.ndarray(shape, dtype, data.memory, data.at, strides)
        self.shape, self.dtype, self.strides, self.data = shape, dtype, self.values.strides, data

    def get(self):
        use()
        return self.values.copy()

def is_available():
    return True

def empty(size, dtype):
    return asarray(np.empty(size, dtype))

def asarray(values):
    use()
    return ndarray(values.shape, values.dtype, Pointer(values.copy()))
"""
KERNEL = """
import cupy

def full(shape, value, dtype):
    if shape == (3,):
        {}
    return cupy.asarray(reference.full(shape, value, dtype)).get()
"""
CASES = [word for n in range(1, 7) for word in ("--case", f"full:int8:{n}:value=1")]


@pytest.fixture
def check(cli, kernel):
    Path("cupy.py").write_text(CUPY)
    return lambda line: cli("check", kernel(KERNEL.format(line)), *CASES, "--jobs", 1, save=True)


def test_an_illegal_access_fails_its_own_case_and_no_later_one(check):
    run = check("cupy.broken.append(True)")
    assert (run.counts["pass"], run.counts["crash"], run.counts["fail"]) == (5, 1, 0)
    assert run.findings[0]["smallest"] == "full:int8:3:value=1"
    assert "The device is unusable after CUDARuntimeError: error 700" in run.output


def test_so_does_one_that_only_shows_when_cupy_arrays_are_read_back(cli, kernel):
    Path("cupy.py").write_text(CUPY)
    path = kernel("""
        import cupy

        def fill_(x, value):
            x.values[...] = value
            if x.shape == (3,):
                cupy.broken.append(True)
    """)
    cases = [word.replace("full", "fill_") for word in CASES]
    run = cli("check", path, "--array", "cupy", *cases, "--jobs", 1, save=True)
    assert (run.counts["pass"], run.counts["crash"], run.counts["fail"]) == (5, 1, 0)
    assert run.findings[0]["smallest"] == "fill_:int8:3:value=1"


def test_a_sweep_blames_the_pair_that_lost_the_device(cli, kernel):
    Path("cupy.py").write_text(CUPY)
    path = kernel("""
        import cupy

        def interpolate(x, size=None, mode="nearest"):
            if (x.shape[-1], np.ravel(size)[-1]) == (12, 11):
                cupy.broken.append(True)
            return cupy.asarray(reference.interpolate(x, size=size) + 1).get()
    """)
    run = cli("sweep", path, "--mode", "nearest", "--max", 12, "--jobs", 1, save=True)
    assert run.saved["modes"]["nearest"]["crashed"] == [[12, 11]]


def test_an_error_that_leaves_the_device_well_is_an_ordinary_one(check):
    run = check("raise cupy.CUDARuntimeError('cudaErrorInvalidConfiguration')")
    assert (run.counts["pass"], run.causes) == (5, ["refuses-valid"])


@pytest.mark.parametrize(
    "message",
    [
        "CuPy failed to load libnvrtc.so.13: OSError",
        "Failed to find CUDA headers.",
        'catastrophic error: cannot open source file "cuda_fp16.h"',
    ],
)
def test_a_kernel_that_lacks_a_toolkit_could_not_run(check, message):
    run = check(f"raise RuntimeError({message!r})")
    assert (run.status, run.saved) == (2, None)
    assert "without a CUDA toolkit" in run.output
