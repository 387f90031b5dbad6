"""Fill: cast the value once, then copy its bits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from opconform.spec.dtypes import Array, Scalar
from opconform.spec.fill.call import cast, check_shape


def fill_(x: Array, value: Scalar) -> Array:
    """Sets every element of the view, and nothing else. Returns `x`."""
    x[...] = cast(value, x.dtype)
    return x


def full(shape: Sequence[int], value: Scalar, dtype: DTypeLike) -> Array:
    """`torch.full`. Raises ValueError for a value that the dtype cannot hold."""
    return fill_(np.empty(check_shape(tuple(shape)), dtype), value)


def full_like(x: Array, value: Scalar) -> Array:
    """A new array with the shape and dtype of `x`."""
    return full(x.shape, value, x.dtype)
