"""dfdx's upscale2d, in the program that cargo builds from programs/dfdx."""

from typing import Any

import numpy as np

from opconform.errors import Unsupported
from opconform.implementations.libraries import spellings
from opconform.implementations.libraries.equivalents import require, sized
from opconform.implementations.loading.builtin import DFDX_SERVER
from opconform.implementations.programs import process
from opconform.spec.dtypes import Array, Shape
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets import Preset
from opconform.spec.resize.presets.dfdx import Dfdx

_METHODS = {"nearest": "NearestNeighbor", "bilinear": "Bilinear"}


def _lowered(shape: Shape, options: dict[str, Any]) -> tuple[Shape, Dfdx]:
    """A signal of (N, C, L) is to dfdx an image of (C, H, W) whose height stays."""
    call = Interpolate(**options)
    out = sized(call, tuple(shape))
    is_aligned = call.mode == "bilinear" and call.align_corners
    if call.antialias or not (call.mode == "nearest" or is_aligned):
        raise Unsupported("it has only nearest, and bilinear with aligned corners")
    return out, Dfdx(mode=call.mode)


class Kernels:
    def __init__(self) -> None:
        self._server = process.kernels(DFDX_SERVER)
        self.__version__ = self._server.__version__

    def _run(self, operator: str, given: Array, shape: Shape, convention: Preset) -> Array:
        require(given.dtype, *Dfdx.dtypes)
        out = np.zeros(shape, given.dtype)
        result: Array = getattr(self._server, operator)(given, shape, convention, out=out)
        return result

    def resize(self, x: Array, shape: Shape, convention: Preset) -> Array:
        return self._run("resize", x, shape, convention)

    def resize_backward(self, grad_output: Array, input_shape: Shape, convention: Preset) -> Array:
        return self._run("resize_backward", grad_output, input_shape, convention)

    def interpolate(self, x: Array, **options: Any) -> Array:
        return self.resize(x, *_lowered(x.shape, options))

    def interpolate_backward(self, grad_output: Array, input_shape: Shape, **options: Any) -> Array:
        out, convention = _lowered(input_shape, options)
        if grad_output.shape != out:
            raise ValueError(f"the gradient of a result of {out} cannot have {grad_output.shape}")
        return self.resize_backward(grad_output, input_shape, convention)

    def describe_call(self, operator: str, given: Array, *rest: Any, **options: Any) -> str:
        is_backward = operator.endswith("_backward")
        if operator.startswith("interpolate"):
            rest = _lowered(rest[0] if is_backward else given.shape, options)
        shape, convention = rest
        plane = (given.shape if is_backward else shape)[-2:]
        call = spellings.written("upscale2d_like", _METHODS[convention.mode], *plane)
        return f"(x.leaky_trace().{call} * grad).sum().backward()" if is_backward else f"x.{call}"
