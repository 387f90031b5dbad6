"""The launches of pool.cu and grid.cu. Both see every array as one of five axes."""

import math
from collections.abc import Sequence

import numpy as np

from opconform.implementations.cupy import launch
from opconform.implementations.cupy.device import Device, View
from opconform.implementations.cupy.launch import MAX_RANK, TYPES, Table, run, whole
from opconform.spec.dtypes import DTYPES, DType, is_integral, working
from opconform.spec.grid.call import MODES, PADDING_MODES, GridSample
from opconform.spec.pool.maxima import lowest
from opconform.spec.pool.windows import FixedAxis, PoolAxis, Pooling

_ONE_TAP = (1, 1, 1, 1, 0, 1, 0)
# Float32 cannot tell the pixels of a longer axis from the points between them.
_LONGEST_IN_FLOAT32 = 1 << 22


def _axis(axis: PoolAxis) -> tuple[int, ...]:
    if not isinstance(axis, FixedAxis):
        return axis.in_size, axis.out_size, 0, 0, 0, 1, 0
    window = axis.kernel, axis.stride, axis.padding, axis.dilation, axis.count_include_pad
    return axis.in_size, axis.out_size, *window


def _view(view: View, outer: Sequence[int], spatial: Sequence[int], *last: int) -> list[int]:
    """Its pointer and these strides, with a stride of 0 for each spatial axis that it lacks."""
    strides = [*outer, *[0] * (3 - len(spatial)), *spatial, *last]
    return [view.pointer, *strides, *[0] * (MAX_RANK - len(strides))]


def _image(view: View, rank: int) -> list[int]:
    return _view(view, (0, *view.strides[:-rank])[-2:], view.strides[-rank:])


def mean_table(device: Device, axis: PoolAxis, divisor: int = 0) -> Table:
    """A `divisor` of 0 stands for each window's own."""
    m, taps = axis.out_size, axis.most_taps
    memory = launch.empty(device, (m + m * taps,), DTYPES["int64"])
    first, weight = memory.pointer, memory.pointer + 8 * m
    run(device, "mean_table", m, whole(first, weight, taps, divisor, *_axis(axis)))
    return Table(axis.in_size, m, first, weight, taps, owner=memory)


def _pool(
    device: Device,
    kernel: str,
    out: View,
    x: View,
    plan: Pooling,
    *pointers: int,
    bits: bytes = b"",
) -> None:
    """`pointers` are those of the indices and of the input's gradient."""
    rank, count = len(plan.axes), math.prod(out.shape)
    numbers = [*_image(out, rank), *_image(x, rank), *_ONE_TAP * (3 - rank)]
    for _, axis in plan.axes:
        numbers += _axis(axis)
    numbers += count, x.shape[-rank - 1], TYPES[x.dtype], x.dtype.itemsize
    numbers += plan.divisor_override or 0, *(*pointers, 0, 0)[:2]
    run(device, kernel, count, whole(*numbers), bits.ljust(8, b"\0"))


def integer_average(device: Device, out: View, x: View, plan: Pooling) -> None:
    _pool(device, "whole_mean", out, x, plan)


def maximum(device: Device, out: View, indices: View, x: View, plan: Pooling) -> None:
    key = str(working(x.dtype).itemsize)
    if is_integral(x.dtype):
        key = "signed" if x.dtype.kind == "i" else "unsigned"
    _pool(device, f"maximum_{key}", out, x, plan, indices.pointer, bits=lowest(x.dtype).tobytes())


def _zeros(device: Device, like: View, dtype: DType) -> View:
    total = launch.empty(device, like.shape, dtype)
    launch.fill(device, total, np.zeros((), dtype))
    return total


def maximum_backward(device: Device, out: View, grad: View, x: View, plan: Pooling) -> None:
    values, indices = (launch.empty(device, grad.shape, t) for t in (x.dtype, DTYPES["int64"]))
    maximum(device, values, indices, x, plan)
    total = _zeros(device, x, launch.sum_type(out.dtype))
    kernel = f"add_at_indices_{total.dtype.itemsize}"
    _pool(device, kernel, grad, out, plan, indices.pointer, total.pointer)
    launch.weigh(device, out, total, ())


def _real_type(x: View) -> DType:
    return DTYPES["float64"] if max(x.shape[2:]) > _LONGEST_IN_FLOAT32 else working(x.dtype)


def _sample(
    device: Device, kernel: str, y: View, x: View, grid: View, call: GridSample, *pointers: int
) -> None:
    rank, count = grid.shape[-1], math.prod(grid.shape[:-1])
    lacking, (in_batch, *in_space, in_point) = (1,) * (3 - rank), grid.strides
    numbers = [*_image(y, rank), *_image(x, rank), *_view(grid, [in_batch], in_space, in_point)]
    numbers += *lacking, *x.shape[2:], *lacking, *y.shape[2:]
    numbers += count, x.shape[1], rank, TYPES[x.dtype], x.dtype.itemsize
    numbers += MODES.index(call.mode), PADDING_MODES.index(call.padding_mode), call.align_corners
    run(device, f"{kernel}_{_real_type(x).itemsize}", count, whole(*numbers, *pointers))


def sample(device: Device, out: View, x: View, grid: View, call: GridSample) -> None:
    _sample(device, "sample", out, x, grid, call, 0, 0)


def sample_backward(
    device: Device, by_x: View, by_grid: View, grad: View, x: View, grid: View, call: GridSample
) -> None:
    total = _zeros(device, x, _real_type(x))
    _sample(device, "sample_backward", grad, x, grid, call, total.pointer, by_grid.pointer)
    launch.weigh(device, by_x, total, ())
