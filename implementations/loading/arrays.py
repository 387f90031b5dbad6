"""NumPy as the array library of a target, and what the other libraries override."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from opconform.errors import NotAnArray, Unsupported
from opconform.implementations.geometry import Geometry
from opconform.spec.dtypes import Array, DType, Shape


class Held(NamedTuple):
    """A view in some library. `sync` copies that library's buffer back over the original."""

    view: Any
    overlaps: Callable[[Any], bool]
    sync: Callable[[], None] = lambda: None


class Arrays:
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
            from opconform.implementations.loading.tensors import to_numpy

            return to_numpy(result)
        if hasattr(result, "__cuda_array_interface__") and hasattr(result, "get"):
            return np.asarray(result.get())
        if hasattr(result, "__array__"):
            return np.asarray(result)
        raise NotAnArray(f"returned {type(result).__name__}, not an array")

    def ones(self, shape: Shape, grad: Any) -> Any:
        """The input at which a gradient is taken, if it does not depend on the input."""
        raise Unsupported(f"{self.name} has no automatic differentiation")

    def gradients(
        self, forward: Callable[..., Any], at: Sequence[Any], grad: Any
    ) -> tuple[Any, Sequence[Any]]:
        """The result of `forward`, and a gradient for each argument, given that of the result."""
        raise Unsupported(f"{self.name} has no automatic differentiation")
