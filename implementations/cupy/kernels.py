"""The operators on top of a device, which is a GPU or the host."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import index
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from opconform.implementations.cupy import launch, plans, windowed
from opconform.implementations.cupy.device import Device, View
from opconform.implementations.cupy.fast import INDEX_LIMIT, FastPath
from opconform.implementations.cupy.memory import Memory
from opconform.implementations.cupy.pools import Pools
from opconform.spec.caching import by_axis
from opconform.spec.dtypes import Array, DType, Scalar, Shape
from opconform.spec.fill.call import check_shape
from opconform.spec.grid import GridSample
from opconform.spec.operator import check_gradient
from opconform.spec.pad.call import Pad, PadAxis, Padding
from opconform.spec.pool.functions import PoolFunctions
from opconform.spec.resize.by_convention import AnyConvention, ByConvention
from opconform.spec.resize.convention import Axis, Resize
from opconform.spec.resize.interpolate import Interpolate


def _nan(plan: Resize | Padding, dtype: DType) -> Array | None:
    """Rule convention.single.1. As a weight in each pass, NaN would reach unread sources."""
    if isinstance(plan, Padding) or not any(axis.is_nan for _, axis in plan.axes):
        return None
    return np.array(complex(np.nan, np.nan) if dtype.kind == "c" else np.nan, dtype)


class Kernels(PoolFunctions):
    """Each function takes the device's arrays or NumPy arrays, with any strides."""

    def __init__(
        self, device: Device, *, keeps_tables: bool = False, fast_below: int = INDEX_LIMIT
    ) -> None:
        """Only a device with one memory and one stream can keep tables from call to call.

        Arrays of `fast_below` elements or more take the general path.
        """
        self._device, self._fast = device, FastPath(device, fast_below)
        self._memory = Memory(device, self._fast)
        super().__init__(Pools(self._memory, keeps_tables))
        self._pad_table: Callable[[PadAxis], launch.Table] = partial(launch.pad_table, device)
        self._resize_table: Callable[[Axis], launch.Table] = partial(launch.resize_table, device)
        if keeps_tables:
            self._pad_table = by_axis(self._pad_table)
            self._resize_table = by_axis(self._resize_table)

    def _tables(self, plan: Resize | Padding) -> launch.Passes:
        if isinstance(plan, Padding):
            return [(at, self._pad_table(axis)) for at, axis in plan.passes]
        return [(at, self._resize_table(axis)) for at, axis in plan.passes]

    def _resize(self, out: View, x: View, plan: Resize) -> None:
        tables = self._tables(plan)
        if plan.copies:
            launch.gather(self._device, out, x, tables, np.zeros((), x.dtype))
            return
        if plan.margins:
            wider = launch.empty(self._device, plan.source_shape, x.dtype)
            self._pad(wider, x, Pad(plan.margins, value=plan.convention.constant))
            x = wider
        launch.weigh(self._device, out, x, tables)

    def _pad(self, out: View, x: View, call: Pad) -> None:
        plan = call.lower(x.shape)
        launch.gather(self._device, out, x, self._tables(plan), call.element(plan, x.dtype))

    def _full(self, out: Any, like: Any, shape: Shape, value: Scalar, dtype: DType) -> Any:
        if out is None and (view := self._fast.full(shape, value, dtype)):
            return self._memory.result(view, like)
        return self._memory.filled(out, like, shape, plans.kept(plans.element, value, dtype))

    def _backward(self, grad: Any, shape: Shape, plan: Resize | Padding, out: Any) -> Any:
        check_gradient(grad.shape, plan.out_shape)
        if not grad.size:
            return self._memory.filled(out, grad, shape, np.zeros((), grad.dtype))
        if (nan := _nan(plan, grad.dtype)) is not None:
            grad = self._memory.filled(None, grad, grad.shape, nan)

        def run(view: View) -> None:
            if isinstance(plan, Resize) and (trim := plan.trim(shape)):
                total = launch.empty(self._device, plan.source_shape, grad.dtype)
                launch.scatter(self._device, total, self._memory.view(grad), self._tables(plan))
                self._pad(view, total, Pad(trim, "replicate"))
            else:
                launch.scatter(self._device, view, self._memory.view(grad), self._tables(plan))

        return self._memory.into(out, grad, shape, grad.dtype, run)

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
        plan = plans.kept(plans.interpolation, options, x.shape, x.dtype)

        def run(view: View) -> None:
            source = self._memory.view(x)
            if not self._fast.resample(view, source, plan):
                self._resize(view, source, plan.lowered)

        return self._memory.into(out, x, plan.lowered.out_shape, x.dtype, run)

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
        plan = ByConvention.of(shape, convention).lower(x.shape, x.dtype)

        def run(view: View) -> None:
            self._resize(view, self._memory.view(x), plan)

        if (nan := _nan(plan, x.dtype)) is not None:
            return self._memory.filled(out, x, plan.out_shape, nan)
        return self._memory.into(out, x, plan.out_shape, x.dtype, run)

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
        plan = plans.kept(plans.padding, (pad, mode, value), x.shape, x.dtype)

        def run(view: View) -> None:
            source = self._memory.view(x)
            if not self._fast.resample(view, source, plan):
                launch.gather(self._device, view, source, self._tables(plan.lowered), plan.constant)

        return self._memory.into(out, x, plan.lowered.out_shape, x.dtype, run)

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
        # Caches are keyed by it, and would take a length of 2.0 for 2.
        lengths = check_shape(tuple(map(index, shape)))
        return self._full(out, None, lengths, value, np.dtype(dtype))

    def full_like(self, x: Any, value: Scalar, *, out: Any = None) -> Any:
        """A new array with the shape and dtype of `x`."""
        return self._full(out, x, x.shape, value, x.dtype)

    def fill_(self, x: Any, value: Scalar) -> Any:
        """Sets every element of the view, and nothing else. Returns `x`."""
        return self.full_like(x, value, out=x)

    def grid_sample(
        self,
        x: Any,
        grid: Any,
        mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
    ) -> Any:
        """`torch.nn.functional.grid_sample`."""
        call, view = GridSample.of(grid, mode, padding_mode, align_corners), self._memory.view

        def run(out: View) -> None:
            windowed.sample(self._device, out, view(x), view(grid), call)

        return self._memory.into(None, x, call.out_shape(x.shape, x.dtype), x.dtype, run)

    def grid_sample_backward(
        self,
        grad_output: Any,
        x: Any,
        grid: Any,
        mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
    ) -> tuple[Any, Any]:
        """The gradients of `grid_sample` with respect to its input and to its grid."""
        call, memory = GridSample.of(grid, mode, padding_mode, align_corners), self._memory
        check_gradient(grad_output.shape, call.out_shape(x.shape, x.dtype))
        if grad_output.dtype != x.dtype:
            raise ValueError(f"grad_output is {grad_output.dtype}, but the output is {x.dtype}")
        if not grad_output.size:
            return memory.zeros(x, x.shape), memory.zeros(grid, grid.shape)
        by_x, by_grid = (launch.empty(self._device, each.shape, x.dtype) for each in (x, grid))
        operands = memory.view(grad_output), memory.view(x), memory.view(grid)
        windowed.sample_backward(self._device, by_x, by_grid, *operands, call)
        return memory.result(by_x, x), memory.result(by_grid, grid)
