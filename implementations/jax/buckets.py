"""Running a kernel at one of a few fixed sizes, so that it seldom compiles."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax
import numpy as np
from numpy.typing import DTypeLike

from opconform.spec.dtypes import Array

# Two and six times 65,537 just fit the last two, and the matrix has many arrays of such sizes.
_BUCKETS = (400, 2048, 16_384, 132_000, 400_000)
_ROOMY_BUCKETS = (8192, 400_000)
# JAX copies an array that is not aligned to this. Below the second figure that is the cheaper way.
_ALIGNMENT, _WORTH_ALIGNING = 64, 4096


def bucket(count: int) -> int:
    for size in _BUCKETS:
        if count <= size:
            return size
    return 1 << (count - 1).bit_length()


def roomy(count: int) -> int:
    """A bucket for a program that loops over what it uses of it, and takes long to compile."""
    return next((size for size in _ROOMY_BUCKETS if count <= size), None) or bucket(count)


def padded(values: Array, size: int, dtype: DTypeLike) -> Array:
    """The values as a type of eight bytes. What follows them is arbitrary."""
    if size < _WORTH_ALIGNING:
        result = np.empty(size, dtype)
    else:
        spare = np.empty(size + _ALIGNMENT // 8, dtype)
        result = spare[-spare.ctypes.data % _ALIGNMENT // 8 :][:size]
    result[: len(values)] = values
    return result


@contextmanager
def now() -> Iterator[None]:
    """Kernels run at once and in 64 bits here, whatever trace or x64 mode the caller is in."""
    with jax.core.eval_context(), jax.enable_x64(True):
        yield
