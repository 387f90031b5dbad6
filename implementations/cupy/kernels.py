"""The operators on top of a device, which is a GPU or the host."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from opconform.implementations.cupy import launch
from opconform.implementations.cupy.device import Device, View
from opconform.implementations.span import address, check_strides, span
from opconform.spec.caching import by_axis
from opconform.spec.dtypes import Array, DType, Scalar, Shape
from opconform.spec.fill.call import cast, check_shape
from opconform.spec.pad.call import Pad, PadAxis, Padding
from opconform.spec.resize.by_convention import AnyConvention, ByConvention
from opconform.spec.resize.convention import Axis, Resize
from opconform.spec.resize.interpolate import Interpolate, check_gradient


def _allocation(x: Array) -> tuple[Array, int]:
    """All the memory that a view belongs to, and where its first element lies in that."""
    owner = x
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    memory = span(owner)[0]
    return memory, address(x) - address(memory) if memory.size else 0


class Kernels:
    """Each function takes the device's arrays or NumPy arrays, with any strides.

    A NumPy array travels to the device with all the memory that it is a view of, and a NumPy
    destination travels back the same way. So real strides reach the kernel, and stray writes show.
    """

    def __init__(self, device: Device, *, keeps_tables: bool = False) -> None:
        """Only a device with one memory and one stream can keep tables from call to call."""
        self._device = device
        self._pad_table: Callable[[PadAxis], launch.Table] = partial(launch.pad_table, device)
        self._resize_table: Callable[[Axis], launch.Table] = partial(launch.resize_table, device)
        if keeps_tables:
            self._pad_table = by_axis(self._pad_table)
            self._resize_table = by_axis(self._resize_table)

    def _view(self, x: Any) -> View:
        if not isinstance(x, np.ndarray):
            return self._device.adopt(x)
        check_strides(x)
        memory, first = _allocation(x)
        # A GPU cannot load an element that is not aligned, so such a copy is shifted.
        shift = -first % x.itemsize
        pointer, owner = self._device.upload(np.pad(memory, (shift, 0)) if shift else memory)
        return View(pointer + shift + first, x.shape, x.strides, x.dtype, owner)

    def _into(
        self, out: Any, like: Any, shape: Shape, dtype: DType, run: Callable[[View], None]
    ) -> Any:
        """Runs kernels into `out`, or into a new array of the same kind as `like`."""
        if out is None and isinstance(like, np.ndarray):
            out = np.empty(shape, dtype)
        if out is not None and (out.shape, out.dtype) != (shape, dtype):
            raise ValueError(f"out is {out.dtype} {out.shape}, but the result is {dtype} {shape}")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise ValueError("the destination is read-only")
        view = launch.empty(self._device, shape, dtype) if out is None else self._view(out)
        if 0 not in shape:
            run(view)
            if isinstance(out, np.ndarray):
                memory = _allocation(out)[0]
                memory[...] = self._device.download(view.owner)[-memory.size :]
        return self._device.publish(view) if out is None else out

    def _filled(self, out: Any, like: Any, shape: Shape, element: Array) -> Any:
        return self._into(
            out, like, shape, element.dtype, lambda view: launch.fill(self._device, view, element)
        )

    def _tables(self, plan: Resize | Padding) -> launch.Passes:
        if isinstance(plan, Padding):
            return [(at, self._pad_table(axis)) for at, axis in plan.passes]
        return [(at, self._resize_table(axis)) for at, axis in plan.passes]

    def _forward(self, x: Any, plan: Resize, out: Any) -> Any:
        def run(view: View) -> None:
            tables = self._tables(plan)
            if plan.copies:
                launch.gather(self._device, view, self._view(x), tables, np.zeros((), x.dtype))
                return
            source = self._view(x)
            if plan.margins:
                wider = launch.empty(self._device, plan.source_shape, x.dtype)
                self._pad(wider, source, Pad(plan.margins, value=plan.convention.constant))
                source = wider
            launch.weigh(self._device, view, source, tables)

        return self._into(out, x, plan.out_shape, x.dtype, run)

    def _pad(self, out: View, x: View, call: Pad) -> None:
        plan = call.lower(x.shape)
        launch.gather(self._device, out, x, self._tables(plan), call.element(plan, x.dtype))

    def _backward(self, grad: Any, shape: Shape, plan: Resize | Padding, out: Any) -> Any:
        check_gradient(grad.shape, plan.out_shape)
        if not grad.size:
            return self._filled(out, grad, shape, np.zeros((), grad.dtype))

        def run(view: View) -> None:
            if isinstance(plan, Resize) and (trim := plan.trim(shape)):
                total = launch.empty(self._device, plan.source_shape, grad.dtype)
                launch.scatter(self._device, total, self._view(grad), self._tables(plan))
                self._pad(view, total, Pad(trim, "replicate"))
            else:
                launch.scatter(self._device, view, self._view(grad), self._tables(plan))

        return self._into(out, grad, shape, grad.dtype, run)

    def interpolate(
        self,
        x: Any,
        size: int | Sequence[int] | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
        antialias: bool = False,
        *,
        out: Any = None,
    ) -> Any:
        """`torch.nn.functional.interpolate`."""
        options = size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
        return self._forward(x, Interpolate(*options).lower(x.shape, x.dtype), out)

    def interpolate_backward(
        self,
        grad_output: Any,
        input_shape: Sequence[int],
        size: int | Sequence[int] | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
        antialias: bool = False,
        *,
        out: Any = None,
    ) -> Any:
        """The gradient of `interpolate` with respect to its input."""
        options = size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
        shape = tuple(input_shape)
        plan = Interpolate(*options).lower(shape, grad_output.dtype, backward=True)
        return self._backward(grad_output, shape, plan, out)

    def resize(
        self, x: Any, shape: Sequence[int], convention: AnyConvention | str, *, out: Any = None
    ) -> Any:
        """`x` resized to `shape` by a Convention, a preset, or a preset's name for its defaults."""
        return self._forward(x, ByConvention.of(shape, convention).lower(x.shape, x.dtype), out)

    def resize_backward(
        self,
        grad_output: Any,
        input_shape: Sequence[int],
        convention: AnyConvention | str,
        *,
        out: Any = None,
    ) -> Any:
        """The gradient of `resize` with respect to its input."""
        call, shape = ByConvention.of(grad_output.shape, convention), tuple(input_shape)
        plan = call.lower(shape, grad_output.dtype, backward=True)
        return self._backward(grad_output, shape, plan, out)

    def pad(
        self,
        x: Any,
        pad: Sequence[int],
        mode: str = "constant",
        value: Scalar | None = None,
        *,
        out: Any = None,
    ) -> Any:
        """`torch.nn.functional.pad`, on any rank and with any number of reflections or wraps."""
        call = Pad(pad, mode, value)
        plan = call.lower(x.shape)
        constant = call.element(plan, x.dtype)

        def run(view: View) -> None:
            launch.gather(self._device, view, self._view(x), self._tables(plan), constant)

        return self._into(out, x, plan.out_shape, x.dtype, run)

    def pad_backward(
        self,
        grad_output: Any,
        input_shape: Sequence[int],
        pad: Sequence[int],
        mode: str = "constant",
        *,
        out: Any = None,
    ) -> Any:
        """The gradient of `pad` with respect to its input."""
        shape = tuple(input_shape)
        return self._backward(grad_output, shape, Pad(pad, mode).lower(shape), out)

    def full(
        self, shape: Sequence[int], value: Scalar, dtype: DTypeLike, *, out: Any = None
    ) -> Any:
        """`torch.full`."""
        return self._filled(out, None, check_shape(tuple(shape)), cast(value, np.dtype(dtype)))

    def full_like(self, x: Any, value: Scalar, *, out: Any = None) -> Any:
        """A new array with the shape and dtype of `x`."""
        return self._filled(out, x, x.shape, cast(value, x.dtype))

    def fill_(self, x: Any, value: Scalar) -> Any:
        """Sets every element of the view, and nothing else. Returns `x`."""
        return self.full_like(x, value, out=x)
