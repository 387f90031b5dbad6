"""What the nodes of an exported graph mean: the spec's answers, in exact arithmetic.

Each function takes a node's inputs, and its attributes by name. A node that ONNX leaves open to
more than one reading raises Unreadable, and so does one that the spec does not describe.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from opconform.spec import bound
from opconform.spec.dtypes import Array, Shape, is_integral
from opconform.spec.grid import answers as grid_answers
from opconform.spec.grid.call import GridSample
from opconform.spec.pad.answers import source_index
from opconform.spec.pad.call import PadAxis
from opconform.spec.pool import averages, maxima
from opconform.spec.pool.call import CALLS
from opconform.spec.resize.convention import Axis, Filter, Order, Precision
from opconform.spec.resize.plan_answers import gather
from opconform.spec.resize.presets.onnx import Onnx
from opconform.spec.resize.taps import coordinates, filter_taps, nearest_index
from opconform.spec.taps import Taps

# In float64, this order rounds a coordinate as exact arithmetic does.
EXACT = Precision.FLOAT64, Order.PRODUCT

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}
_GRID_MODES = {"linear": "bilinear", "cubic": "bicubic"}


class Unreadable(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise Unreadable


def _whole(values: Array, axes: Sequence[int] | None, rest: Sequence[Any]) -> tuple[Any, ...]:
    """An entry for every axis, where a node gives them only for some."""
    given = dict(zip(np.arange(len(rest))[axes or slice(None)], values.tolist(), strict=True))
    return tuple(given.get(at, other) for at, other in enumerate(rest))


def _taps(axis: Axis) -> Taps:
    """ONNX stretches its filter by the scale, also where the corners are aligned."""
    return filter_taps(
        replace(axis, convention=replace(axis.convention, corners=False)), coordinates(axis)
    )


def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    axes: Sequence[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
    extrapolation_value: float = 0,
    steps_by_lengths: bool = False,
    rounds_lengths: bool = False,
    **attributes: Any,
) -> Array:
    """With `rounds_lengths`, a length times a scale is rounded to float32, as runtimes do."""
    preset = Onnx(**attributes)
    for name in ("mode", "coordinate_transformation_mode", "nearest_mode"):
        _require(getattr(preset, name) in preset.choices[name])
    _require(keep_aspect_ratio_policy == "stretch")
    if sizes is not None:
        out: Shape = _whole(sizes, axes, x.shape)
    else:
        assert scales is not None
        scaled = replace(preset, scales=_whole(scales, axes, [1.0] * x.ndim))
        exact = (math.floor(n * Fraction(s)) for n, s in zip(x.shape, scaled.scales, strict=True))
        out = scaled.scaled_shape(x.shape) if rounds_lengths else tuple(exact)
        preset = preset if steps_by_lengths else scaled
    if 0 in out:
        return np.empty(out, x.dtype)
    moving = preset.axes(x.shape, out, convention := preset.convention(*EXACT))
    if convention.filter is Filter.NEAREST or not moving:
        return gather(x, [(at, nearest_index(axis)) for at, axis in moving.items()]).values
    _require(not is_integral(x.dtype))  # ONNX does not say how a sum becomes an integer
    return bound.forward(x, [(at, _taps(a)) for at, a in moving.items()]).values.astype(x.dtype)


def pad(
    x: Array,
    pads: Array,
    value: Array | None = None,
    axes: Array | None = None,
    *,
    mode: str = "constant",
) -> Array:
    # ONNX does not say whether an axis is cropped before it is reflected or wrapped, or after.
    _require(axes is None and (mode == "constant" or pads.min(initial=0) >= 0))
    for at, (before, after) in enumerate(pads.reshape(2, -1).T.tolist()):
        index = source_index(PadAxis(x.shape[at], before, after, _PAD_MODES[mode]))
        filler = np.zeros((), x.dtype) if value is None else value.reshape(()).astype(x.dtype)
        # An index of -1 reads the constant, which is put at the end.
        end = np.broadcast_to(filler, (*x.shape[:at], 1, *x.shape[at + 1 :]))
        x = np.concatenate([x, end], at).take(index, at)
    return x


def _pool(
    kind: str,
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    ceil_mode: int = 0,
    auto_pad: str = "NOTSET",
    **options: Any,
) -> Any:
    """As ONNX says since opset 22, no window starts in the trailing padding."""
    rank = len(kernel_shape)
    _require(auto_pad == "NOTSET" and pads[:rank] == pads[rank:])
    make: Any = CALLS[f"{kind}{rank}d"]
    sizes = tuple(kernel_shape), tuple(strides) or 1, tuple(pads[:rank]) or 0
    return make(*sizes, bool(ceil_mode), **options)


def average_pool(
    x: Array, *, count_include_pad: int = 0, dilations: Sequence[int] = (), **attributes: Any
) -> Array:
    _require(set(dilations) <= {1} and not is_integral(x.dtype))
    call = _pool("avg_pool", count_include_pad=bool(count_include_pad), **attributes)
    return averages.average(x, call.lower(x.shape).windows()).values.astype(x.dtype)


def max_pool(
    x: Array,
    *,
    dilations: Sequence[int] = (),
    storage_order: int = 0,
    index_axis: int = 0,
    **attributes: Any,
) -> tuple[Array, Array]:
    """Indices count through the axes from `index_axis` on, which in ONNX are all of them."""
    _require(not storage_order and index_axis in (0, 2))
    call = _pool("max_pool", dilation=tuple(dilations) or 1, **attributes)
    plan = call.lower(x.shape)
    _require(not plan.misses_input)
    indices = maxima.winners(x, plan.windows())
    planes = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * call.rank)
    starts = 0 if index_axis else planes * math.prod(x.shape[2:])
    return maxima.selected(x, indices, call.rank), indices + starts


def grid_sample(
    x: Array,
    grid: Array,
    *,
    mode: str = "linear",
    padding_mode: str = "zeros",
    align_corners: int = 0,
) -> Array:
    call = GridSample.of(grid, _GRID_MODES.get(mode, mode), padding_mode, bool(align_corners))
    answer = grid_answers.expect(call, x, grid).answer
    assert answer is not None
    return answer.values.astype(x.dtype)


def _mean(x: Array, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Array:
    _require(axes is not None and len(axes) and not is_integral(x.dtype))
    return np.asarray(x.mean(tuple(axes), np.float64, keepdims=bool(keepdims)), x.dtype)


def _slice(x: Array, starts: Array, ends: Array, axes: Any = None, steps: Any = None) -> Array:
    where = [slice(None)] * x.ndim
    for place, at in enumerate(range(len(starts)) if axes is None else axes):
        step = 1 if steps is None else int(steps[place])
        where[at] = slice(int(starts[place]), int(ends[place]), step)
    return x[tuple(where)]


def _reshape(x: Array, shape: Array, *, allowzero: int = 0) -> Array:
    return x.reshape([n if n or allowzero else x.shape[at] for at, n in enumerate(shape.tolist())])


def _constant(**attributes: Any) -> Array:
    ((name, value),) = attributes.items()
    return np.asarray(value, np.float32 if "float" in name else None)


def _divide(a: Array, b: Array) -> Array:
    return np.asarray((a - np.fmod(a, b)) // b if is_integral(a.dtype) else a / b)


def _gather_points(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    _require(not batch_dims)
    return np.asarray(x[tuple(np.moveaxis(indices, -1, 0))])


def _axes(axes: Array | None) -> tuple[int, ...] | None:
    return None if axes is None else tuple(axes.ravel().tolist())


# The operators that compute a call's result, as against those that only prepare or move arrays.
KERNELS: dict[str, Callable[..., Any]] = {
    "Resize": resize,
    "Pad": pad,
    "AveragePool": average_pool,
    "MaxPool": max_pool,
    "GridSample": grid_sample,
    "ReduceMean": _mean,
    "GlobalAveragePool": lambda x: _mean(x, range(2, x.ndim)),
}
MEANINGS: dict[str, Callable[..., Any]] = {
    **KERNELS,
    "Add": np.add,
    "Cast": lambda x, *, to: x.astype(to),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Constant": _constant,
    "ConstantOfShape": lambda shape, value=None: np.full(
        shape, np.float32(0) if value is None else value.flat[0]
    ),
    "Div": _divide,
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Floor": np.floor,
    "Gather": lambda x, indices, *, axis=0: x.take(indices, axis),
    "GatherND": _gather_points,
    "Identity": lambda x: x,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mul": np.multiply,
    "Range": lambda start, limit, delta: np.arange(start, limit, delta, dtype=start.dtype),
    "Reshape": _reshape,
    "Shape": lambda x, *, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Slice": _slice,
    "Squeeze": lambda x, axes=None: x.squeeze(_axes(axes)),
    "Sub": np.subtract,
    "Transpose": lambda x, *, perm=None: x.transpose(perm),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, _axes(axes) or ()),
}
