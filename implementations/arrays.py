"""The array libraries in which a target can be handed its inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from opconform.implementations.errors import Unsupported, UsageError
from opconform.spec.dtypes import Array, DType, Shape


class NotAnArray(Exception):
    """A target returned something else."""


@dataclass(frozen=True)
class Geometry:
    """A view of a flat buffer. The strides and the offset count elements."""

    shape: Shape
    strides: Shape
    offset: int

    def view(self, buffer: Array) -> Array:
        size = buffer.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, buffer.dtype, buffer, self.offset * size, strides)


class Held(NamedTuple):
    """A view in some library. `sync` copies that library's buffer back over the original."""

    view: Any
    overlaps: Callable[[Any], bool]
    sync: Callable[[], None] = lambda: None


class Arrays:
    """NumPy, and the behaviour that other libraries override."""

    name = "numpy"
    mutable = True
    differentiates = False
    note = ""

    def require(self, dtype: DType) -> None:
        """Raises Unsupported for a dtype that the library cannot hold."""

    def hold(self, buffer: Array, geometry: Geometry) -> Held:
        return Held(
            geometry.view(buffer), lambda result: np.may_share_memory(self.read(result), buffer)
        )

    def read(self, result: Any) -> Array:
        """A result of any library, as a NumPy array of the same dtype."""
        if isinstance(result, (np.ndarray, np.generic)):
            return np.asarray(result)
        if hasattr(result, "untyped_storage"):
            from opconform.implementations.torch_arrays import to_numpy

            return to_numpy(result)
        if hasattr(result, "__cuda_array_interface__") and hasattr(result, "get"):
            return np.asarray(result.get())
        if hasattr(result, "__array__"):
            return np.asarray(result)
        raise NotAnArray(f"returned {type(result).__name__}, not an array")

    def gradient(self, forward: Callable[[Any], Any], shape: Shape, grad: Any) -> Any:
        raise Unsupported(f"{self.name} has no automatic differentiation")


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

    def gradient(self, forward: Callable[[Any], Any], shape: Shape, grad: Any) -> Any:
        if not self._jax.numpy.issubdtype(grad.dtype, np.inexact):
            raise Unsupported(f"JAX has no gradients in {grad.dtype}")
        return self._jax.vjp(forward, self._jax.numpy.ones(shape, grad.dtype))[1](grad)[0]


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
        from opconform.implementations.torch_arrays import TorchArrays

        return TorchArrays(device or "cpu")
    others = {"numpy": Arrays, "jax": JaxArrays, "cupy": CupyArrays}
    if name not in others:
        raise UsageError(f"--array {name}: expected numpy, torch, torch:DEVICE, jax or cupy")
    try:
        return others[name]()
    except ModuleNotFoundError as error:
        raise UsageError(f"--array {name} needs {error.name}, which is not installed") from None
