"""A NumPy model of dfdx's upscale2d, made from the formulas of its CPU kernel. Not the crate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opconform.spec.dtypes import Array, Shape
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets.dfdx import Dfdx
from opconform.spec.rules import Refused

__all__ = ["interpolate", "interpolate_backward", "resize", "resize_backward"]


@np.errstate(divide="ignore", invalid="ignore")
def _taps(mode: str, n: int, m: int) -> list[tuple[Array, Array]]:
    """The source and the weight of each tap. `fmin` drops a NaN, as Rust's `min` does."""
    cut = int(mode == "bilinear")
    at = np.float32(n - cut) / np.float32(m - cut) * np.arange(m, dtype=np.float32)
    low = np.fmin(np.floor(at), n - 1)
    if mode == "nearest":
        return [(low.astype(np.intp), np.ones(m))]
    high, part = np.fmin(np.ceil(at), n - 1), (at - low).astype(np.float64)
    return [(low.astype(np.intp), 1 - part), (high.astype(np.intp), part)]


def _terms(mode: str, shape: Shape, out: Shape, dtype: Any) -> list[tuple[Any, Array]]:
    """For each pair of taps, where it reads and its weight."""
    if len(shape) not in (3, 4) or dtype not in (np.float32, np.float64):
        raise NotImplementedError("dfdx upscales 3-D and 4-D float32 and float64")
    if shape[:-2] != out[:-2] or min(shape[-2:] + out[-2:]) < 1:
        raise ValueError(f"cannot upscale {shape} to {out}")
    rows, columns = (_taps(mode, n, m) for n, m in zip(shape[-2:], out[-2:], strict=True))
    return [
        ((..., y[:, None], x), np.outer(wy.astype(dtype), wx.astype(dtype)))
        for y, wy in rows
        for x, wx in columns
    ]


def _checked(convention: Any) -> Dfdx:
    if not isinstance(convention, Dfdx):
        raise NotImplementedError("the model follows only the dfdx convention")
    return convention


def _forward(x: Array, shape: Sequence[int], convention: Any) -> Array:
    mode = _checked(convention).mode
    (where, weight), *rest = _terms(mode, x.shape, tuple(shape), x.dtype)
    if mode == "nearest":
        return np.array(x[where])
    return np.asarray(sum((x[at] * each for at, each in rest), x[where] * weight))


def _backward(grad_output: Array, input_shape: Sequence[int], convention: Any) -> Array:
    """Gradients are added through the input's strides, so along a broadcast they meet."""
    preset, shape = _checked(convention), tuple(input_shape)
    stored = tuple(1 if axis == preset.broadcast else n for axis, n in enumerate(shape))
    total = np.zeros(int(np.prod(stored)), grad_output.dtype)
    address = np.broadcast_to(np.arange(total.size).reshape(stored), shape)
    for where, weight in _terms(preset.mode, shape, grad_output.shape, grad_output.dtype):
        np.add.at(total, address[where], grad_output * weight)
    return np.asarray(total[address])


def _shrinks(shape: Sequence[int], out: Sequence[int]) -> bool:
    return any(0 < m < n for n, m in zip(shape[-2:], out[-2:], strict=False))


def _require_growth(shape: Sequence[int], out: Sequence[int]) -> None:
    if _shrinks(shape, out):
        raise NotImplementedError("dfdx panics if an axis shrinks")


def resize(x: Array, shape: Sequence[int], convention: Any) -> Array:
    _require_growth(x.shape, shape)
    return _forward(x, shape, convention)


def resize_backward(grad_output: Array, input_shape: Sequence[int], convention: Any) -> Array:
    _require_growth(input_shape, grad_output.shape)
    return _backward(grad_output, input_shape, convention)


def _lowered(
    shape: Shape, size: Any = None, mode: str = "nearest", align_corners: bool | None = None
) -> tuple[Shape, Dfdx]:
    out = Interpolate(size, mode=mode, align_corners=align_corners).out_shape(shape)
    if mode != "nearest" and not (mode == "bilinear" and align_corners):
        raise NotImplementedError("dfdx has only nearest, and bilinear with aligned corners")
    return out, Dfdx(mode=mode)


def interpolate(
    x: Array, size: Any = None, mode: str = "nearest", align_corners: bool | None = None
) -> Array:
    return resize(x, *_lowered(x.shape, size, mode, align_corners))


def interpolate_backward(
    grad_output: Array,
    input_shape: Sequence[int],
    size: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Array:
    _, preset = _lowered(tuple(input_shape), size, mode, align_corners)
    return resize_backward(grad_output, input_shape, preset)


def in_first_edition(operator: str, given: Array, *rest: Any, **options: Any) -> Array | None:
    """There the model applied its formulas to an axis that shrinks."""
    try:
        if operator == "interpolate":
            rest = _lowered(given.shape, **options)
        elif operator == "interpolate_backward":
            rest = rest[0], _lowered(tuple(rest[0]), **options)[1]
    except (Refused, NotImplementedError):
        return None
    if operator.endswith("_backward"):
        return _backward(given, *rest) if _shrinks(rest[0], given.shape) else None
    return _forward(given, *rest) if _shrinks(given.shape, rest[0]) else None
