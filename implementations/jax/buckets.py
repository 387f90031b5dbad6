"""Running a kernel at one of a few fixed sizes, so that it seldom compiles."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax
import numpy as np

from opconform.spec.dtypes import Array

# Three times 65,537 just fits the fourth bucket, and the matrix has many arrays of that size.
_SMALLEST = 400
_EIGHTFOLD_UP_TO = 204_800


def bucket(*counts: int) -> int:
    size = _SMALLEST
    while size < max(counts):
        size *= 8 if size < _EIGHTFOLD_UP_TO else 2
    return size


def padded(values: Array, size: int) -> Array:
    result = np.zeros((*values.shape[:-1], size), values.dtype)
    result[..., : values.shape[-1]] = values
    return result


@contextmanager
def now() -> Iterator[None]:
    """Kernels run at once and in 64 bits here, whatever trace or x64 mode the caller is in."""
    with jax.core.eval_context(), jax.enable_x64(True):
        yield
