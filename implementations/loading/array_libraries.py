"""The array libraries that `--array` names. PyTorch's has a module of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opconform.errors import Unsupported, UsageError
from opconform.implementations.geometry import Geometry
from opconform.implementations.loading.arrays import Arrays, Held
from opconform.spec.dtypes import Array, DType, Shape


class JaxArrays(Arrays):
    name = "jax"
    mutable = False
    differentiates = True
    note = "JAX arrays have no strides, so every layout arrived dense"

    def __init__(self) -> None:
        import jax

        self._jax = jax

    def require(self, dtype: DType) -> None:
        if self._jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise Unsupported(f"JAX holds {dtype} only with JAX_ENABLE_X64=1")

    def hold(self, buffer: Array, geometry: Geometry) -> Held:
        return Held(self._jax.device_put(geometry.view(buffer).copy()), lambda result: False)

    def ones(self, shape: Shape, grad: Any) -> Any:
        return self._jax.numpy.ones(shape, grad.dtype)

    def gradients(
        self, forward: Callable[..., Any], at: Sequence[Any], grad: Any
    ) -> tuple[Any, Sequence[Any]]:
        if not self._jax.numpy.issubdtype(grad.dtype, np.inexact):
            raise Unsupported(f"JAX has no gradients in {grad.dtype}")
        y, backward = self._jax.vjp(forward, *at)
        return y, backward(grad)


class CupyArrays(Arrays):
    name = "cupy"

    def __init__(self) -> None:
        import cupy

        if not cupy.is_available():
            raise UsageError("--array cupy needs a GPU, and CuPy finds none")
        self._cupy = cupy

    def require(self, dtype: DType) -> None:
        try:
            self._cupy.empty(0, dtype)
        except (TypeError, ValueError):
            raise Unsupported(f"CuPy cannot hold {dtype}") from None

    def hold(self, buffer: Array, geometry: Geometry) -> Held:
        raw, size = buffer.view(np.uint8), buffer.itemsize
        copy = self._cupy.asarray(raw)
        strides = tuple(stride * size for stride in geometry.strides)
        start = copy.data + geometry.offset * size
        return Held(
            self._cupy.ndarray(geometry.shape, buffer.dtype, start, strides),
            lambda result: (
                isinstance(result, self._cupy.ndarray)
                and 0 <= result.data.ptr - copy.data.ptr < raw.size
            ),
            lambda: np.copyto(raw, copy.get()),
        )


def library(name: str) -> Arrays:
    """The library that `--array` names."""
    kind, _, device = name.partition(":")
    if kind == "torch":
        from opconform.implementations.loading.torch_arrays import TorchArrays

        return TorchArrays(device or "cpu")
    others = {"numpy": Arrays, "jax": JaxArrays, "cupy": CupyArrays}
    if name not in others:
        raise UsageError(f"--array {name}: expected numpy, torch, torch:DEVICE, jax or cupy")
    try:
        return others[name]()
    except ModuleNotFoundError as error:
        raise UsageError(f"--array {name} needs {error.name}, which is not installed") from None
