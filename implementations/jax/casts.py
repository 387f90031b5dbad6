"""Between a stored dtype and the type that sums are taken in."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from opconform.implementations.jax.tables import FIXED_ONE, Table
from opconform.spec.dtypes import Array, DType, is_integral, value_range
from opconform.spec.resize.convention import WHOLE_WITHIN, Integer


def sum_type(dtype: DType, passes: Sequence[tuple[int, Table]]) -> DType:
    if any(table.fixed for _, table in passes):
        return np.dtype(np.int32)
    if is_integral(dtype):
        return np.dtype(jax.dtypes.canonicalize_dtype(np.float64))
    return dtype if dtype.itemsize >= 4 else np.dtype(np.float32)


def weights(values: Array, work: DType) -> Array:
    return (values * FIXED_ONE if work.kind == "i" else values).astype(work)


def end_pass(total: jax.Array) -> jax.Array:
    """Fixed-point sums go back to pixels after each axis (rule resize.uint8.1)."""
    if total.dtype != np.int32:
        return total
    return jnp.clip((total + FIXED_ONE // 2) // FIXED_ONE, 0, 255)


def store(total: jax.Array, dtype: DType, integer: Integer = Integer.NEAREST) -> jax.Array:
    if is_integral(dtype) and total.dtype != np.int32:
        if integer is Integer.UP:
            total = jnp.ceil(total - WHOLE_WITHIN)
        elif integer is Integer.TRUNCATE:
            total = jnp.trunc(total + jnp.copysign(WHOLE_WITHIN, total))
        # Converting to an integer saturates at its range, except into bool.
        total = jnp.clip(jnp.rint(total), *map(float, value_range(dtype)))
    return total.astype(dtype)
