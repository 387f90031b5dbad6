"""Each library's closest options for PyTorch's interpolate. This imports none of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from opconform.errors import Unsupported
from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets import Preset
from opconform.spec.resize.presets.acl import AclNeon
from opconform.spec.resize.presets.ggml import Ggml
from opconform.spec.resize.presets.jax_image import JaxImage
from opconform.spec.resize.presets.onnx import Onnx
from opconform.spec.resize.presets.opencv import OpenCv
from opconform.spec.resize.presets.pillow import Pillow

Resizer: TypeAlias = Callable[[Array, Shape, Any], Array]

_LINEAR = ("linear", "bilinear", "trilinear")


def named(mode: str, **names: str) -> str:
    """A library's name for a mode. `linear` stands for linear in any number of axes."""
    key = "linear" if mode in _LINEAR else mode.replace("-", "_")
    if key not in names:
        raise Unsupported(f"it has no mode like {mode}")
    return names[key]


def without(call: Interpolate, *options: str) -> None:
    for option in options:
        if getattr(call, option):
            raise Unsupported(f"it has no {option}")


def require(dtype: DType, *names: str) -> None:
    if dtype.name not in names:
        raise Unsupported(f"it does this only in {', '.join(names)}")


def _acl(call: Interpolate, shrinks: bool) -> Preset:
    mode = named(call.mode, nearest="nearest", nearest_exact="nearest", linear="bilinear")
    without(call, "antialias")
    corners = bool(call.align_corners)
    sampling = "top-left" if corners or call.mode == "nearest" else "center"
    return AclNeon(mode=mode, sampling=sampling, align_corners=corners)


def _ggml(call: Interpolate, shrinks: bool) -> Preset:
    mode = named(call.mode, nearest="nearest", linear="bilinear", bicubic="bicubic")
    return Ggml(mode=mode, align_corners=bool(call.align_corners), antialias=call.antialias)


def _jax_image(call: Interpolate, shrinks: bool) -> Preset:
    cubic = "cubic" if call.antialias else "cubic-pytorch"
    mode = named(
        call.mode,
        nearest_exact="nearest",
        linear="linear",
        bicubic=cubic,
        lanczos="lanczos3",
        area="area",
    )
    without(call, "align_corners")
    return JaxImage(mode=mode, antialias=call.antialias or mode == "area")


def _onnx(call: Interpolate, shrinks: bool) -> Preset:
    if call.mode == "nearest":
        return Onnx(coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    if call.mode == "nearest-exact":
        return Onnx(nearest_mode="round_prefer_ceil")
    return Onnx(
        mode=named(call.mode, linear="linear", bicubic="cubic"),
        coordinate_transformation_mode="align_corners" if call.align_corners else "half_pixel",
        cubic_coeff_a=-0.5 if call.antialias and call.mode == "bicubic" else -0.75,
        exclude_outside=call.antialias,
        antialias=call.antialias,
    )


def _opencv(call: Interpolate, shrinks: bool) -> Preset:
    without(call, "align_corners", "antialias")
    same = {"nearest": "nearest", "nearest_exact": "nearest-exact", "area": "area"}
    return OpenCv(mode=named(call.mode, linear="linear", bicubic="cubic", **same))


def _pillow(call: Interpolate, shrinks: bool) -> Preset:
    mode = named(
        call.mode, nearest_exact="nearest", linear="bilinear", bicubic="bicubic", lanczos="lanczos"
    )
    without(call, "align_corners")
    # When it enlarges, antialias leaves the triangle filter as it is.
    if not call.antialias and (mode == "bicubic" or (mode == "bilinear" and shrinks)):
        raise Unsupported("it always antialiases")
    return Pillow(mode=mode)


def free_scales(call: Interpolate, shape: Shape) -> list[float] | None:
    """The scale of every axis, if some step is not the ratio of the lengths."""
    axes = dict(call.lower(shape, np.dtype(np.float32)).axes)
    if all(a.scale is None or a.in_size * a.scale == a.out_size for a in axes.values()):
        return None
    return [1.0, 1.0, *(a.scale or a.out_size / a.in_size for _, a in sorted(axes.items()))]


def sized(call: Interpolate, shape: Shape) -> Shape:
    """The output's shape, for a library that takes nothing else."""
    if free_scales(call, shape):
        raise Unsupported("it is given sizes, so its step cannot be 1 / scale_factor")
    return call.out_shape(shape)


def planewise(
    x: Array, out_shape: Shape, rank: int, function: Callable[[Array, Shape], Array]
) -> Array:
    """Hands a library each block of the last `rank` axes, as a view, and the shape it must get."""
    if not math.prod(out_shape) or not x.size:
        raise Unsupported("it has no empty images")
    out = np.empty(out_shape, x.dtype)
    for index in np.ndindex(x.shape[:-rank]):
        block, wanted = function(x[index], out_shape[-rank:]), out_shape[-rank:]
        if (block.shape, block.dtype) != (wanted, x.dtype):
            return block  # so that the judge sees it, where an assignment would convert it
        out[index] = block
    return out


@dataclass(frozen=True)
class Library:
    """`rank` is that of the arrays that it resizes, or None for any. 2 is one plane at a time."""

    preset: type[Preset]
    closest: Callable[[Interpolate, bool], Preset]
    rank: int | None = None

    def translate(self, call: Interpolate, shape: Shape) -> tuple[Preset, Shape]:
        """Its options, and the output's shape. Raises Refused or Unsupported."""
        out = call.out_shape(shape)
        convention = self.closest(call, any(m < n for n, m in zip(shape, out, strict=True)))
        return convention, sized(call, shape)

    def own_shape(self, shape: Sequence[Any], convention: Preset) -> tuple[Any, ...]:
        """The shape in which it is handed an array of (N, C, ...)."""
        if self.rank is None:
            return tuple(shape)
        if len(shape) == 5 and isinstance(convention, Ggml) and convention.mode == "nearest":
            # It resizes any of its four axes, so batch and channels can share one.
            n, c = shape[:2]
            return f"{n} * {c}" if isinstance(n, str) else n * c, *shape[2:]
        if len(shape) > 4:
            raise Unsupported("it resizes only height and width")
        return (*shape[:2], *(1,) * (4 - len(shape)), *shape[2:])[-self.rank :]

    def apply(self, resize: Resizer, x: Array, out_shape: Shape, convention: Preset) -> Array:
        """Runs its `resize` on an array of (N, C, ...)."""
        if self.rank is None:
            return resize(x, out_shape, convention)
        own = self.own_shape(out_shape, convention)
        if x.ndim == 5:
            return resize(x.reshape(-1, *x.shape[2:]), own, convention).reshape(out_shape)
        wanted = (*x.shape[:2], *own[-2:])
        images = x if x.ndim == 4 else x[:, :, None]
        y = planewise(images, wanted, self.rank, lambda part, to: resize(part, to, convention))
        return y if x.ndim == 4 or y.shape != wanted else y[:, :, 0]

    def interpolate(self, resize: Resizer, x: Array, **options: Any) -> Array:
        convention, out_shape = self.translate(Interpolate(**options), x.shape)
        return self.apply(resize, x, out_shape, convention)

    def arguments(self, operator: str, x: Array, *rest: Any, **options: Any) -> tuple[Any, Shape]:
        """The options and the shape that reach the library, for `resize` or `interpolate`."""
        if operator == "resize":
            return rest[1], tuple(rest[0])
        convention, out_shape = self.translate(Interpolate(**options), x.shape)
        return convention, self.own_shape(out_shape, convention)


LIBRARIES = {
    "onnxruntime": Library(Onnx, _onnx),
    "opencv": Library(OpenCv, _opencv, 2),
    "pillow": Library(Pillow, _pillow, 2),
    "ggml": Library(Ggml, _ggml, 4),
    "acl": Library(AclNeon, _acl, 4),
    "jax.image": Library(JaxImage, _jax_image),
}
