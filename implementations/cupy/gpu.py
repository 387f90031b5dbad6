"""A real GPU, through CuPy. Kernels run on the current device and stream."""

from functools import cached_property
from typing import Any

import numpy as np

from opconform.implementations.cupy.device import NVRTC_OPTIONS, View, source
from opconform.spec.dtypes import Array, Shape


class Gpu:
    @cached_property
    def _cupy(self) -> Any:
        import cupy

        return cupy

    @cached_property
    def _module(self) -> Any:
        return self._cupy.RawModule(code=source(), options=NVRTC_OPTIONS)

    def allocate(self, size: int) -> tuple[int, Any]:
        owner = self._cupy.empty(size, np.uint8)
        return owner.data.ptr, owner

    def upload(self, memory: Array) -> tuple[int, Any]:
        owner = self._cupy.asarray(memory)
        return owner.data.ptr, owner

    def download(self, owner: Any) -> Array:
        return np.asarray(owner.get())

    def adopt(self, array: Any) -> View:
        if not isinstance(array, self._cupy.ndarray):
            raise TypeError(f"expected a NumPy or CuPy array, not {type(array).__name__}")
        return View(array.data.ptr, array.shape, array.strides, array.dtype, array)

    def publish(self, view: View) -> Any:
        try:
            return self._cupy.ndarray(view.shape, view.dtype, view.owner.data)
        except (TypeError, ValueError):
            # CuPy has no arrays of some dtypes, such as float8.
            return self.download(view.owner).view(view.dtype).reshape(view.shape)

    def launch(self, kernel: str, grid: Shape, block: Shape, arguments: bytes) -> None:
        # CuPy passes a NumPy array of one element by value, which is how a struct travels.
        packed = np.frombuffer(bytearray(arguments), [("bytes", np.uint8, len(arguments))])
        try:
            function = self._module.get_function(kernel)
        except Exception as error:
            raise RuntimeError(f"NVRTC could not build the CUDA source: {error}") from error
        function(grid, block, (packed,))
