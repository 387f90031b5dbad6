"""The code that talks to CuPy, on a mock of CuPy whose kernels run on the host. No GPU is used."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from opconform.implementations.cupy.device import kernel_names
from opconform.implementations.cupy.gpu import Gpu
from opconform.implementations.cupy.kernels import Kernels


class Array:
    def __init__(self, shape, dtype, data):
        self.values, self.data = np.ndarray(shape, dtype, data.memory), data

    def __getattr__(self, name):
        return getattr(self.values, name)

    def get(self):
        return self.values.copy()


class Mock:
    ndarray = Array

    def __init__(self, host):
        self.device, self.loaded = 0, []
        mock = self

        class Module:
            def load(self, names):
                self.names, self.device = names, mock.device
                mock.loaded.append((mock.device, names[0]))

            def get_function(self, name):
                def function(grid, block, arguments):
                    (packed,) = arguments
                    assert (packed.size, self.device) == (1, mock.device)
                    host.launch(name, grid, block, packed.tobytes())

                assert name in self.names
                return function

        compiler = SimpleNamespace(compile_using_nvrtc=lambda code, _: (kernel_names(code), None))
        runtime = SimpleNamespace(getDevice=lambda: self.device)
        self.cuda = SimpleNamespace(Module=Module, compiler=compiler, runtime=runtime)

    def over(self, memory, shape, dtype):
        data = SimpleNamespace(memory=memory, ptr=memory.ctypes.data, device_id=self.device)
        return Array(shape, dtype, data)

    def empty(self, size, dtype):
        return self.over(np.empty(size, dtype), size, dtype)

    def asarray(self, values):
        return self.over(values.copy(), values.shape, values.dtype)


@pytest.fixture
def cupy(built, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", Mock(built))
    return sys.modules["cupy"]


@pytest.fixture
def kernels(cupy):
    return Kernels(Gpu())


def test_a_result_is_of_its_inputs_kind_on_both_paths(cupy, kernels):
    x = np.array([1, 2], np.float32)
    assert kernels.pad(cupy.asarray(x), (1, 0), "circular").get().tolist() == [2, 1, 2]
    assert kernels.pad(cupy.asarray(x), (3, 0), "circular").get().tolist() == [2, 1, 2, 1, 2]
    assert kernels.full((2,), 7, np.int8).get().tolist() == [7, 7]
    assert type(kernels.full_like(x, 7)) is type(kernels.pad(x, (1, 0))) is np.ndarray


def test_a_file_is_compiled_once_for_each_gpu_that_needs_it(cupy, kernels):
    for cupy.device in (0, 1, 0):
        kernels.pad(kernels.full((2,), 7, np.int8), (1, 0))
    assert cupy.loaded == [(0, "fast_fill"), (1, "fast_fill")]


def test_an_array_at_which_a_kernel_would_fault_is_refused(cupy, kernels):
    with pytest.raises(ValueError, match="not aligned for elements of 4 bytes"):
        kernels.fill_(cupy.over(np.zeros(9, np.uint8)[1:], (2,), np.float32), 1)
    x = cupy.asarray(np.zeros(2))
    cupy.device = 1
    with pytest.raises(ValueError, match="on GPU 0, but GPU 1 is current"):
        kernels.fill_(x, 1)


def test_complex128_needs_only_the_alignment_of_its_parts(cupy, kernels):
    x = cupy.over(np.zeros(5)[1:], (2,), np.complex128)
    assert x.data.ptr % 16 == 8
    assert kernels.pad(kernels.fill_(x, 1 + 2j), (1, 0)).get().tolist() == [0, 1 + 2j, 1 + 2j]
