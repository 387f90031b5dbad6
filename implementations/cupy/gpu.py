"""A real GPU, through CuPy. Kernels run on the current device and stream."""

from functools import cached_property
from typing import Any

import numpy as np

from opconform.implementations.cupy.device import NVRTC_OPTIONS, View, file_of, source
from opconform.implementations.span import check_strides
from opconform.spec.dtypes import Array, Shape

# No load of the general kernels needs more. The fast path sees to its own.
_ALIGNMENT = 8


class Gpu:
    def __init__(self) -> None:
        # By the number of the device, and the name of the file or kernel.
        self._modules: dict[tuple[int, str], Any] = {}
        self._functions: dict[tuple[int, str], Any] = {}

    @cached_property
    def _cupy(self) -> Any:
        import cupy

        return cupy

    def _module(self, device: int, file: str) -> Any:
        """RawModule would add -ftz=true after our options, and so flush subnormal numbers to 0."""
        if (device, file) not in self._modules:
            cuda = self._cupy.cuda
            try:
                binary, _ = cuda.compiler.compile_using_nvrtc(source(file), NVRTC_OPTIONS)
            except Exception as error:
                raise RuntimeError(f"NVRTC could not build the CUDA source: {error}") from error
            module = cuda.Module()
            module.load(binary)
            self._modules[device, file] = module
        return self._modules[device, file]

    def allocate(self, size: int) -> tuple[int, Any]:
        owner = self._cupy.empty(size, np.uint8)
        return owner.data.ptr, owner

    def upload(self, memory: Array) -> tuple[int, Any]:
        owner = self._cupy.asarray(memory)
        return owner.data.ptr, owner

    def download(self, owner: Any) -> Array:
        return np.asarray(owner.get())

    def adopt(self, array: Any) -> View:
        """Refuses an array at which a kernel would fault, since CUDA never recovers from that."""
        if not isinstance(array, self._cupy.ndarray):
            raise TypeError(f"expected a NumPy or CuPy array, not {type(array).__name__}")
        data, current = array.data, self._cupy.cuda.runtime.getDevice()
        if data.device_id != current and array.size:
            raise ValueError(f"the array is on GPU {data.device_id}, but GPU {current} is current")
        check_strides(array)
        if data.ptr % min(array.itemsize, _ALIGNMENT):
            raise ValueError(f"the array is not aligned for elements of {array.itemsize} bytes")
        return View(data.ptr, array.shape, array.strides, array.dtype, array)

    def publish(self, view: View) -> Any:
        try:
            return self._cupy.ndarray(view.shape, view.dtype, view.owner.data)
        except (TypeError, ValueError):
            # CuPy has no arrays of some dtypes, such as float8.
            return self.download(view.owner).view(view.dtype).reshape(view.shape)

    def launch(self, kernel: str, grid: Shape, block: Shape, arguments: bytes) -> None:
        key = self._cupy.cuda.runtime.getDevice(), kernel
        if key not in self._functions:
            self._functions[key] = self._module(key[0], file_of(kernel)).get_function(kernel)
        # CuPy passes a NumPy array of one element by value, which is how a struct travels. This
        # element is a string, with all the bytes.
        self._functions[key](grid, block, (np.array(arguments),))
