"""Which calls take the kernels of fast.cu, and their launches. docs/cuda.md has the rules."""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from opconform.implementations.cupy.device import Device, View
from opconform.implementations.cupy.launch import BLOCK, TYPES, WARP, dense_strides
from opconform.implementations.cupy.plans import KEPT, Plan, kept
from opconform.spec.dtypes import FLOATS, Array, DType, Scalar, Shape, name_of
from opconform.spec.fill.call import cast
from opconform.spec.pad.call import MODES, PadAxis, Padding
from opconform.spec.resize.convention import Axis, Filter, Resize

INDEX_LIMIT = 2**31
# As in fast.cu.
_VECTOR, _FILL_TURNS, _TURNS, _BY_NEAREST = 16, 4, 16, len(MODES)
# The bytes that a GPU moves at the least.
_SECTOR = 32
_POINTER, _POINTERS = struct.Struct("Q").pack, struct.Struct("2Q").pack

Resampling = Plan[Resize] | Plan[Padding]


class Launch(NamedTuple):
    """The arguments follow the pointers, which are all that changes from call to call."""

    kernel: str
    grid: Shape
    block: Shape
    arguments: bytes


class Images(NamedTuple):
    """An array as four axes, with no gap between its elements."""

    batch: int
    channels: int
    rows: int
    columns: int
    channels_last: bool

    @property
    def strides(self) -> Shape:
        plane = self.rows * self.columns
        if self.channels_last:
            return plane * self.channels, 1, self.columns * self.channels, self.channels
        return plane * self.channels, plane, self.columns, 1


def _launch(kernel: str, threads: int, *arguments: bytes) -> Launch:
    block = min(-(-threads // WARP) * WARP, BLOCK)
    return Launch(kernel, (-(-threads // block),), (block,), b"".join(arguments))


def _is_packed(shape: Shape, strides: Shape, size: int, order: Sequence[int]) -> bool:
    """Whether it is dense once its axes are put in this order."""
    dense = dense_strides(tuple(shape[at] for at in order), size)
    return all(shape[at] == 1 or strides[at] == each for at, each in zip(order, dense, strict=True))


def _repeated(element: bytes) -> bytes:
    return element * (_VECTOR // len(element))


@lru_cache(KEPT)
def _fill(element: bytes, shape: Shape, strides: Shape, skew: int, limit: int) -> Launch | None:
    """`skew` is how far the array starts past a vector's boundary."""
    size, count = len(element), math.prod(shape)
    outermost_first = sorted(range(len(shape)), key=lambda at: -strides[at])
    if not _is_packed(shape, strides, size, outermost_first) or count >= limit or skew % size:
        return None
    head = min(-skew % _VECTOR, count * size)
    vectors, tail = divmod(count * size - head, _VECTOR)
    threads = max(-(-vectors // _FILL_TURNS), _VECTOR)
    return _launch("fast_fill", threads, _repeated(element), struct.pack("3Q", head, vectors, tail))


def _full(
    value: Scalar, shape: Shape, dtype: DType, limit: int
) -> tuple[int, Shape, Launch] | None:
    """The bytes and strides of a new array, and the launch that fills it."""
    size, strides = math.prod(shape) * dtype.itemsize, dense_strides(shape, dtype.itemsize)
    found = _fill(cast(value, dtype).tobytes(), shape, strides, 0, limit)
    return (size, strides, found) if size and found else None


def _images(shape: Shape, strides: Shape, size: int, spatial: int) -> Images | None:
    """With its last one or two axes as rows and columns."""
    leading, (rows, columns) = shape[:-spatial], (1, *shape[-spatial:])[-2:]
    batch = leading[0] if len(leading) == 2 else 1
    if _is_packed(shape, strides, size, range(len(shape))):
        return Images(batch, math.prod(leading) // batch, rows, columns, False)
    if len(leading) == 2 and _is_packed(shape, strides, size, (0, *range(2, len(shape)), 1)):
        return Images(batch, leading[1], rows, columns, True)
    return None


def _divisor(length: int) -> Shape:
    shift = 31 + (length - 1).bit_length()
    return length, -(-(1 << shift) // length), shift


def _walk(kernel: str, out: Images, x: Images, size: int, *more: bytes) -> Launch:
    lanes = 1
    if out.channels_last:
        # Enough to fill a sector together, and few enough that each has several channels.
        lanes = min(max(out.channels // 8, min(out.channels // 2, _SECTOR // size), 1), WARP)
    elif not x.channels_last:
        # A thread goes on into the next image, so few channels do not leave it idle.
        out, x = (each._replace(batch=1, channels=each.batch * each.channels) for each in (out, x))
    lane_bits = lanes.bit_length() - 1
    groups = -(-out.channels // (_TURNS << lane_bits))
    threads = out.batch * groups * out.rows * out.columns << lane_bits
    divisors = *_divisor(out.columns), *_divisor(out.rows), *_divisor(groups)
    numbers = *divisors, *out.strides, *x.strides, threads, out.channels, lane_bits
    return _launch(kernel, threads, struct.pack("20I", *numbers), *more)


def _gather_axis(axis: Axis | PadAxis | None, length: int) -> bytes:
    sourcing, first, last, before, offset, step = 0, 0, length - 1, 0, 0.0, 0.0
    if isinstance(axis, Axis):
        sourcing, offset, step = _BY_NEAREST, axis.steps.offset, axis.steps.step
    elif axis:
        sourcing, before = MODES.index(axis.mode), axis.before
        if axis.mode == "circular":
            first = max(-before, 0)
            last = first + axis.kept - 1
    return struct.pack("4i2f", sourcing, first, last, before, offset, step)


def _linear_axis(axis: Axis | None, length: int) -> bytes:
    steps = (axis.steps.offset, axis.steps.step, axis.steps.shift) if axis else (0, 1, 0)
    return struct.pack("4d", *steps, length - 1)


def _turns_once(axis: PadAxis) -> bool:
    """Whether some of the input stays, and is reflected or wrapped once at most."""
    wraps_twice = axis.mode == "circular" and axis.widest > axis.kept
    return axis.kept > 0 and not axis.is_wide and not wraps_twice


def _has_kernel(plan: Resampling) -> bool:
    lowered = plan.lowered
    if isinstance(lowered, Padding):
        return all(_turns_once(axis) for _, axis in lowered.passes)
    is_linear = lowered.convention.filter is Filter.LINEAR and not lowered.convention.antialias
    return lowered.copies or (is_linear and name_of(plan.dtype) in FLOATS)


@lru_cache(KEPT)
def _resample(
    plan: Resampling, out_strides: Shape, in_strides: Shape, skew: int, limit: int
) -> Launch | None:
    """`skew` has the low bits of both pointers."""
    lowered, rank, size = plan.lowered, len(plan.shape), plan.dtype.itemsize
    if not rank or 0 in plan.shape or plan.dtype not in TYPES or skew % size:
        return None
    if any(at < rank - 2 for at, _ in lowered.passes) or not _has_kernel(plan):
        return None
    spans = (axis.in_size + axis.out_size for _, axis in lowered.passes)
    if max(math.prod(plan.shape), math.prod(lowered.out_shape), *spans) >= limit:
        return None
    spatial = 2 if rank > 3 or any(at == rank - 2 for at, _ in lowered.passes) else 1
    out = _images(lowered.out_shape, out_strides, size, spatial)
    x = _images(plan.shape, in_strides, size, spatial)
    if not (out and x):
        return None
    if isinstance(lowered, Resize) and not lowered.copies:
        linear = dict(lowered.passes)
        rows = _linear_axis(linear.get(rank - 2), x.rows)
        columns = _linear_axis(linear.get(rank - 1), x.columns)
        return _walk(f"fast_bilinear_{name_of(plan.dtype)}", out, x, size, rows, columns)
    if out.channels_last and x.channels_last:
        pixel = x.channels * size
        size = math.gcd(pixel, skew, _VECTOR)
        out, x = (each._replace(channels=pixel // size) for each in (out, x))
    copied: dict[int, Axis | PadAxis] = dict(lowered.passes)
    rows = _gather_axis(copied.get(rank - 2), x.rows)
    columns = _gather_axis(copied.get(rank - 1), x.columns)
    constant = _repeated(plan.constant.tobytes())
    return _walk(f"fast_gather_{size}", out, x, size, rows, columns, constant)


class FastPath:
    """A method returns None or False if it leaves the call to the general path, as it does for
    any array of `limit` elements or more.
    """

    def __init__(self, device: Device, limit: int) -> None:
        self._device, self._limit = device, min(limit, INDEX_LIMIT)

    def full(self, shape: Shape, value: Scalar, dtype: DType) -> View | None:
        """A new array. All about it is known beforehand, so one look-up serves."""
        found = kept(_full, value, shape, dtype, self._limit)
        if found is None:
            return None
        size, strides, (kernel, grid, block, arguments) = found
        pointer, owner = self._device.allocate(size)
        self._device.launch(kernel, grid, block, _POINTER(pointer) + arguments)
        return View(pointer, shape, strides, dtype, owner)

    def fill(self, out: View, element: Array) -> bool:
        pointer = out.pointer
        found = _fill(element.tobytes(), out.shape, out.strides, pointer % _VECTOR, self._limit)
        if found:
            kernel, grid, block, arguments = found
            self._device.launch(kernel, grid, block, _POINTER(pointer) + arguments)
        return found is not None

    def resample(self, out: View, x: View, plan: Resampling) -> bool:
        skew = (out.pointer | x.pointer) % _VECTOR
        found = _resample(plan, out.strides, x.strides, skew, self._limit)
        if found:
            kernel, grid, block, arguments = found
            self._device.launch(kernel, grid, block, _POINTERS(out.pointer, x.pointer) + arguments)
        return found is not None
