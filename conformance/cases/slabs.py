"""Arrays too large to copy, taken a slab at a time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from opconform.conformance.cases.data import generate
from opconform.spec.dtypes import Array, DType, Shape

_ELEMENTS = 2**22

Slab = tuple[slice, ...]


def slabs(shape: Shape) -> Iterator[Slab]:
    """Blocks that cover an array of at least one axis, in row-major order."""
    cut = next(at for at in range(len(shape)) if math.prod(shape[at + 1 :]) <= _ELEMENTS)
    rows = _ELEMENTS // max(math.prod(shape[cut + 1 :]), 1)
    inner = [slice(0, length) for length in shape[cut + 1 :]]
    for outer in np.ndindex(shape[:cut]):
        for start in range(0, shape[cut], rows):
            taken = slice(start, min(start + rows, shape[cut]))
            yield (*(slice(at, at + 1) for at in outer), taken, *inner)


def terms(shape: Shape, dtype: DType, seed: int) -> list[Array]:
    """A random term for each place on each axis. An element is the sum of its terms."""
    unsigned = np.dtype(f"u{dtype.itemsize}")
    return [generate("noise", (n,), unsigned, seed + 1000 * at) for at, n in enumerate(shape)]


def summed(each_axis: Sequence[Array], slab: Slab, dtype: DType) -> Array:
    """Any element can be worked out alone, yet one that is read from the wrong place shows."""
    parts = [
        along[taken].reshape(-1, *[1] * (len(slab) - at - 1))
        for at, (along, taken) in enumerate(zip(each_axis, slab, strict=True))
    ]
    total = sum(parts[1:], parts[0].copy())
    if dtype.kind not in "iu":  # no NaN, and for bool only 0 and 1
        total &= 1 if dtype.kind == "b" else np.iinfo(total.dtype).max >> 2
    return np.asarray(total).view(dtype)
