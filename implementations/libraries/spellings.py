"""Each library's calls as its users write them. This imports none of them.

The adapters take their arguments from here too, so what is printed is what is run.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from opconform.errors import Unsupported
from opconform.implementations.libraries.equivalents import named
from opconform.spec.dtypes import Shape
from opconform.spec.pad.call import Pad
from opconform.spec.resize.presets import Preset


def written(function: str, *leading: object, **options: object) -> str:
    words = [*map(str, leading), *(f"{name}={value!r}" for name, value in options.items())]
    return f"{function}({', '.join(words)})"


def of_preset(convention: Preset, name: str) -> None:
    if convention.name != name:
        raise Unsupported(f"it follows the convention {name}, not {convention.name}")


def widths(call: Pad, shape: Shape) -> list[tuple[int, int]]:
    """The amounts before and after each axis, in the order of the axes."""
    axes = dict(call.lower(shape).axes)
    return [(axes[at].before, axes[at].after) if at in axes else (0, 0) for at in range(len(shape))]


def growing(amounts: Sequence[tuple[int, int]]) -> Sequence[tuple[int, int]]:
    if any(min(pair) < 0 for pair in amounts):
        raise Unsupported("it has no negative amounts")
    return amounts


def onnx_attributes(convention: Any) -> dict[str, Any]:
    """Those that the mode heeds."""
    unused = {
        "nearest_mode": convention.mode != "nearest",
        "cubic_coeff_a": convention.mode != "cubic",
        "scales": True,
    }
    given = {name: value for name, value in asdict(convention).items() if not unused.get(name)}
    return {k: int(v) if isinstance(v, bool) else v for k, v in given.items() if v is not False}


def onnx_pad(call: Pad, shape: Shape) -> tuple[list[int], str]:
    amounts = widths(call, shape)
    mode = named(
        call.mode, constant="constant", reflect="reflect", replicate="edge", circular="wrap"
    )
    return [pair[side] for side in (0, 1) for pair in amounts], mode


def opencv_flag(convention: Preset) -> str:
    return "INTER_" + convention.mode.upper().replace("-", "_")


def opencv_scales(scales: Sequence[float]) -> dict[str, float]:
    """From a scale for each axis of (N, C, ...)."""
    if len(scales) > 4:
        raise Unsupported("it resizes only height and width")
    return {"fx": scales[-1], "fy": scales[-2]}


def opencv_value(call: Pad) -> tuple[float, ...]:
    """A lone number would be the value of the first channel, and leave the others 0."""
    return (call.as_float(),) * 4


def opencv_border(call: Pad, shape: Shape) -> tuple[list[int], str]:
    """Top, bottom, left and right, and the name of the border."""
    amounts = [(0, 0), (0, 0), *growing(widths(call, shape))]
    if any(map(any, amounts[:-2])):
        raise Unsupported("it pads only height and width")
    names = {"reflect": "REFLECT_101", "circular": "WRAP"}
    return [*amounts[-2], *amounts[-1]], "BORDER_" + names.get(call.mode, call.mode.upper())


def ggml_flags(convention: Any) -> list[str]:
    flags = (name.upper() for name in ("align_corners", "antialias") if getattr(convention, name))
    return [f"GGML_SCALE_MODE_{convention.mode.upper()}", *(f"GGML_SCALE_FLAG_{f}" for f in flags)]


def ggml_pad(call: Pad, shape: Shape) -> tuple[str, list[int]]:
    """The function and its amounts. ggml's axes run from the last to the first."""
    pairs = [*reversed(widths(call, shape)), *[(0, 0)] * 4]
    function = named(
        call.mode,
        constant="ggml_pad_ext",
        circular="ggml_pad_ext_circular",
        reflect="ggml_pad_reflect_1d",
    )
    if call.mode == "constant" and repr(call.as_float()) != "0.0":
        raise Unsupported("it pads only with zeros")
    count = 1 if call.mode == "reflect" else 4
    if any(map(any, pairs[count:])):
        raise Unsupported(f"{function} pads only the last {count} of the axes")
    return function, [amount for pair in pairs[:count] for amount in pair]


def _acl_scale(convention: Any, shape: Sequence[object]) -> str:
    policy = {"nearest": "NEAREST_NEIGHBOR"}.get(convention.mode, convention.mode.upper())
    info = [
        f"InterpolationPolicy::{policy}",
        f"BorderMode::{convention.border.upper()}",
        f"PixelValue({convention.constant if convention.border == 'constant' else ''})",
        f"SamplingPolicy::{convention.sampling.upper().replace('-', '_')}",
        "/* use_padding */ true",
        f"/* align_corners */ {str(convention.align_corners).lower()}",
    ]
    return written("NEScale::configure", "&x", "&y", written("ScaleKernelInfo", *info))


def listed(values: Sequence[object], brackets: str = "()") -> str:
    return brackets[0] + ", ".join(map(str, values)) + brackets[1]


def _onnx_resize(convention: Any, shape: Sequence[object]) -> str:
    name, values = ("scales", convention.scales) if convention.scales else ("sizes", shape)
    return written("Resize", "x", f"{name}={listed(values, '[]')}", **onnx_attributes(convention))


# Each takes the convention and the output's shape in that library, whose lengths may be letters.
RESIZES: Mapping[str, Callable[[Any, Sequence[object]], str]] = {
    "onnxruntime": _onnx_resize,
    "opencv": lambda convention, shape: written(
        "cv2.resize", "x", listed(shape[1::-1]), f"interpolation=cv2.{opencv_flag(convention)}"
    ),
    "pillow": lambda convention, shape: written(
        "image.resize", listed(shape[::-1]), f"Image.Resampling.{convention.mode.upper()}"
    ),
    "ggml": lambda convention, shape: written(
        "ggml_interpolate", "ctx", "x", *shape[::-1], " | ".join(ggml_flags(convention))
    ),
    "acl": _acl_scale,
    "jax.image": lambda convention, shape: written(
        "jax.image.resize",
        "x",
        listed(shape),
        repr(convention.mode),
        antialias=convention.antialias,
    ),
}


# The libraries that also take a scale for each axis, whose inverse is then the step.
SCALED: Mapping[str, Callable[[Preset, Sequence[float]], str]] = {
    "onnxruntime": lambda convention, scales: written(
        "Resize", "x", scales=list(scales), **onnx_attributes(convention)
    ),
    "opencv": lambda convention, scales: written(
        "cv2.resize",
        "x",
        None,
        f"interpolation=cv2.{opencv_flag(convention)}",
        **opencv_scales(scales),
    ),
}


def _onnx_pad(call: Pad, shape: Shape) -> str:
    pads, mode = onnx_pad(call, shape)
    value = {"constant_value": call.value} if mode == "constant" and call.value else {}
    return written("Pad", "x", pads=pads, **value, mode=mode)


def _opencv_pad(call: Pad, shape: Shape) -> str:
    amounts, border = opencv_border(call, shape)
    value = {"value": opencv_value(call)} if call.mode == "constant" else {}
    return written("cv2.copyMakeBorder", "x", *amounts, f"cv2.{border}", **value)


def _ggml_pad(call: Pad, shape: Shape) -> str:
    function, amounts = ggml_pad(call, shape)
    return written(function, "ctx", "x", *amounts)


PADS: Mapping[str, Callable[[Pad, Shape], str]] = {
    "onnxruntime": _onnx_pad,
    "opencv": _opencv_pad,
    "ggml": _ggml_pad,
}
