"""The launch of each kernel: its arguments packed as in the .cu files, and its grid."""

import math
import struct
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np

from opconform.implementations.cupy.device import Device, View
from opconform.spec.dtypes import (
    DTYPES,
    Array,
    DType,
    Shape,
    component,
    is_integral,
    saturation,
    working,
)
from opconform.spec.pad.call import MODES, PadAxis
from opconform.spec.resize.convention import (
    WHOLE_WITHIN,
    Axis,
    Border,
    Filter,
    Integer,
    Order,
    Precision,
    Rounding,
)

MAX_RANK = 10
BLOCK = 256
WARP = 32
# Enough blocks to fill any GPU. Past this, each thread takes several elements.
_MOST_BLOCKS = 1 << 16
TYPES = {dtype: code for code, dtype in enumerate(DTYPES.values())}
_CODES = {word: code for kind in (Filter, Order, Rounding) for code, word in enumerate(kind)}
_KEEP, _TO_EVEN, _HALF_UP, _TO_ZERO, _UP = range(5)
_DIRECTED = {Integer.TRUNCATE: _TO_ZERO, Integer.UP: _UP}


@dataclass(frozen=True)
class Table:
    """Device pointers to each output's first source and to its weights, which may be null."""

    in_size: int
    out_size: int
    first: int = 0
    weight: int = 0
    taps: int = 1
    rounding: int = _TO_EVEN
    owner: Any = None


Passes = Sequence[tuple[int, Table]]


def run(device: Device, kernel: str, count: int, *parts: bytes) -> None:
    if count:
        block = min(-(-count // WARP) * WARP, BLOCK)
        device.launch(kernel, (min(-(-count // block), _MOST_BLOCKS),), (block,), b"".join(parts))


def whole(*values: int) -> bytes:
    return struct.pack(f"{len(values)}q", *values)


def _real(*values: float) -> bytes:
    return struct.pack(f"{len(values)}d", *values)


def _walk(shape: Shape, views: Sequence[View], fixed: Collection[int]) -> tuple[bytes, list[int]]:
    """An Extent and its Views, and the axes that they keep: the `fixed` and the longer ones.

    Each axis costs every thread a division, so two that every view steps over as one are merged.
    """
    kept: list[int] = []
    lengths: list[int] = []
    for axis, length in enumerate(shape):
        if axis in fixed:
            joins = False
        elif length == 1:
            continue
        else:
            joins = bool(kept) and kept[-1] not in fixed
            for view in views if joins else ():
                joins &= view.strides[kept[-1]] == view.strides[axis] * length
        if joins:
            kept[-1], lengths[-1] = axis, lengths[-1] * length
        else:
            kept.append(axis)
            lengths.append(length)
    if len(kept) > MAX_RANK:
        raise NotImplementedError(f"the CUDA kernels take at most {MAX_RANK} axes")
    unused = [0] * (MAX_RANK - len(kept))
    numbers = [len(kept), math.prod(lengths), *lengths, *unused]
    for view in views:
        numbers += view.pointer, *[view.strides[axis] for axis in kept], *unused
    return whole(*numbers), kept


def _element(element: Array) -> bytes:
    return element.tobytes().ljust(16, b"\0")


@lru_cache(1024)
def dense_strides(shape: Shape, size: int) -> Shape:
    return tuple(accumulate(reversed(shape), mul, initial=size))[-2::-1]


def empty(device: Device, shape: Shape, dtype: DType) -> View:
    size = dtype.itemsize
    pointer, owner = device.allocate(math.prod(shape) * size)
    return View(pointer, shape, dense_strides(shape, size), dtype, owner)


def fill(device: Device, out: View, element: Array) -> None:
    arguments = _walk(out.shape, [out], ())[0], _element(element)
    run(device, f"fill_{out.dtype.itemsize}", math.prod(out.shape), *arguments)


def resize_table(device: Device, axis: Axis) -> Table:
    convention, steps, m = axis.convention, axis.steps, axis.out_size
    copies = convention.filter is Filter.NEAREST and not axis.is_nan
    # One word for the largest weight; then first sources, running coordinates and weights.
    memory = empty(device, (1 + 2 * m + (0 if copies else m * steps.taps),), DTYPES["int64"])
    first = memory.pointer + 8
    weight = 0 if copies else first + 16 * m
    arguments = (
        whole(first, weight, memory.pointer, first + 8 * m),
        whole(axis.in_size, m, steps.taps, axis.margin, _CODES[convention.filter]),
        whole(convention.precision is Precision.FLOAT32),
        whole(_CODES[convention.order], _CODES[convention.rounding]),
        whole(convention.border is Border.DROP, convention.normalises, convention.weight_limit),
        _real(steps.offset, steps.step, steps.divisor, steps.shift),
        _real(steps.stretch, steps.radius, convention.cubic_a, convention.lobes),
    )
    if convention.order is Order.RUNNING:
        run(device, "running_table", 1, *arguments)
    fixed = convention.is_fixed and not copies
    if fixed:
        fill(device, replace(memory, shape=(1,)), np.zeros((), np.int64))
    kernel = "nearest_table" if copies else "last_table" if axis.is_nan else "filter_table"
    run(device, kernel, m, *arguments)
    if fixed:
        run(device, "fixed_point_table", m * steps.taps, *arguments)
    rounding = _HALF_UP if fixed else _DIRECTED.get(convention.integer, _TO_EVEN)
    return Table(axis.sources, m, first, weight, 1 if copies else steps.taps, rounding, memory)


def pad_table(device: Device, axis: PadAxis) -> Table:
    memory = empty(device, (axis.out_size,), DTYPES["int64"])
    sizes = axis.in_size, axis.out_size, axis.before, axis.kept, MODES.index(axis.mode)
    run(device, "pad_table", axis.out_size, whole(memory.pointer, *sizes))
    return Table(axis.in_size, axis.out_size, memory.pointer, owner=memory)


def gather(device: Device, out: View, x: View, passes: Passes, constant: Array) -> None:
    tables = {position: table.first for position, table in passes}
    walk, kept = _walk(out.shape, [out, x], tables)
    sources = whole(*[tables.get(axis, 0) for axis in kept]).ljust(8 * MAX_RANK, b"\0")
    arguments = walk, sources, _element(constant)
    run(device, f"gather_{out.dtype.itemsize}", math.prod(out.shape), *arguments)


def _components(view: View) -> View:
    """A complex view gains an axis for its two parts, and a scalar gains one for a pass."""
    part = component(view.dtype)
    count = view.dtype.itemsize // part.itemsize
    if count == 1 and view.shape:
        return view
    return replace(
        view, shape=(*view.shape, count), strides=(*view.strides, part.itemsize), dtype=part
    )


def sum_type(dtype: DType) -> DType:
    return DTYPES["float64"] if is_integral(dtype) else working(dtype)


def _resized(shape: Shape, position: int, length: int) -> Shape:
    return (*shape[:position], length, *shape[position + 1 :])


def _pass(
    device: Device, kernel: str, work: DType, out: View, x: View, position: int, table: Table
) -> None:
    shape = out.shape if kernel == "weigh" else x.shape
    rounding = table.rounding if is_integral(out.dtype) else _KEEP
    walk, kept = _walk(shape, [out, x], [position])
    types = TYPES[out.dtype], TYPES[x.dtype]
    arguments = (
        walk,
        whole(*types, kept.index(position), table.taps, table.first, table.weight, rounding),
        _real(*(saturation(out.dtype) if is_integral(out.dtype) else (0, 0)), WHOLE_WITHIN),
    )
    run(device, f"{kernel}_{work.itemsize}", math.prod(shape), *arguments)


def weigh(device: Device, out: View, x: View, passes: Passes) -> None:
    out, x = _components(out), _components(x)
    work = sum_type(out.dtype)
    *early, last = passes or [(0, Table(x.shape[0], x.shape[0]))]
    for position, table in early:
        shape = _resized(x.shape, position, table.out_size)
        between = empty(device, shape, out.dtype if table.rounding == _HALF_UP else work)
        _pass(device, "weigh", work, between, x, position, table)
        x = between
    _pass(device, "weigh", work, out, x, *last)


def scatter(device: Device, out: View, grad: View, passes: Passes) -> None:
    out, grad = _components(out), _components(grad)
    work = sum_type(out.dtype)
    for position, table in passes:
        total = empty(device, _resized(grad.shape, position, table.in_size), work)
        fill(device, total, np.zeros((), work))
        _pass(device, "scatter", work, total, grad, position, table)
        grad = total
    weigh(device, out, grad, ())
