"""The way of arrays to a device and back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opconform.implementations.cupy import launch
from opconform.implementations.cupy.device import Device, View
from opconform.implementations.cupy.fast import FastPath
from opconform.implementations.span import address, check_strides, span
from opconform.spec.dtypes import Array, DType, Shape


def _allocation(x: Array) -> tuple[Array, int]:
    """All the memory that a view belongs to, and where its first element lies in that."""
    owner = x
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    memory = span(owner)[0]
    return memory, address(x) - address(memory) if memory.size else 0


class Memory:
    """A NumPy array travels to the device with all the memory that it is a view of, and a NumPy
    destination travels back the same way. So real strides reach the kernel, and stray writes show.
    """

    def __init__(self, device: Device, fast: FastPath) -> None:
        self.device, self._fast = device, fast

    def view(self, x: Any) -> View:
        if not isinstance(x, np.ndarray):
            return self.device.adopt(x)
        check_strides(x)
        memory, first = _allocation(x)
        # A GPU cannot load an element that is not aligned, so such a copy is shifted.
        shift = -first % x.itemsize
        pointer, owner = self.device.upload(np.pad(memory, (shift, 0)) if shift else memory)
        return View(pointer + shift + first, x.shape, x.strides, x.dtype, owner)

    def result(self, view: View, like: Any) -> Any:
        """An array that `launch.empty` made, as the same kind of array as `like`."""
        if isinstance(like, np.ndarray):
            return self.device.download(view.owner).view(view.dtype).reshape(view.shape)
        return self.device.publish(view)

    def into(
        self, out: Any, like: Any, shape: Shape, dtype: DType, run: Callable[[View], None]
    ) -> Any:
        """Runs kernels into `out`, or into a new array of the same kind as `like`."""
        if out is not None and (out.shape, out.dtype) != (shape, dtype):
            raise ValueError(f"out is {out.dtype} {out.shape}, but the result is {dtype} {shape}")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise ValueError("the destination is read-only")
        view = launch.empty(self.device, shape, dtype) if out is None else self.view(out)
        if 0 not in shape:
            run(view)
            if isinstance(out, np.ndarray):
                memory = _allocation(out)[0]
                memory[...] = self.device.download(view.owner)[-memory.size :]
        return self.result(view, like) if out is None else out

    def filled(self, out: Any, like: Any, shape: Shape, element: Array) -> Any:
        def run(view: View) -> None:
            if not self._fast.fill(view, element):
                launch.fill(self.device, view, element)

        return self.into(out, like, shape, element.dtype, run)

    def zeros(self, like: Any, shape: Shape) -> Any:
        return self.filled(None, like, shape, np.zeros((), like.dtype))
