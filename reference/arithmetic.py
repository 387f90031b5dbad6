"""Weighted sums along one axis, in float64."""

import math

import numpy as np

from opconform.spec.dtypes import Array, DType, is_integral, saturation
from opconform.spec.resize.convention import WHOLE_WITHIN, Integer
from opconform.spec.taps import Table


def store(values: Array, dtype: DType, integer: Integer = Integer.NEAREST) -> Array:
    """Float64 components rounded, once, to a new dense array of the dtype."""
    if is_integral(dtype):
        whole = np.rint(values)
        if integer in (Integer.TRUNCATE, Integer.UP):
            directed = np.trunc(values) if integer is Integer.TRUNCATE else np.ceil(values)
            whole = np.where(np.abs(values - whole) < WHOLE_WITHIN, whole, directed)
        values = np.clip(whole, *saturation(dtype))
    if dtype.kind == "c":
        values = np.ascontiguousarray(values).view(np.complex128)[..., 0]
    with np.errstate(all="ignore"):
        return np.array(values, dtype, order="C")


@np.errstate(all="ignore")
def weigh(x: Array, position: int, table: Table) -> Array:
    """Each output is the weighted sum of its taps. A tap of weight 0 is not read."""
    sources = x.swapaxes(position, -1).take(table.index, axis=-1)
    sources[..., table.weight == 0] = 0
    total: Array = np.einsum("...it,it->...i", sources, table.weight)
    return total.swapaxes(position, -1)


@np.errstate(all="ignore")
def scatter(grad: Array, position: int, table: Table) -> Array:
    """The transpose of `weigh`: each source collects from the outputs that read it."""
    grad = grad.swapaxes(position, -1)
    output, tap = np.nonzero(table.weight)
    terms = grad.take(output, axis=-1) * table.weight[output, tap]
    lines = math.prod(grad.shape[:-1])
    places = np.arange(lines)[:, None] * table.in_size + table.index[output, tap]
    total = np.bincount(places.ravel(), terms.ravel(), lines * table.in_size)
    return total.reshape(*grad.shape[:-1], table.in_size).swapaxes(position, -1)
