"""The order of a max pool, on bits: XLA would compare a subnormal number as if it were zero."""

from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from opconform.spec.dtypes import DType, bits, float_info, is_integral


class Ordering(NamedTuple):
    """How a dtype's bits, read as a signed integer, become a key.

    A float has the mask of all but its sign, and the greatest such `magnitude` that is no NaN. An
    unsigned integer has the sign bit to `flip`. What a dtype lacks is 0.
    """

    mask: Any
    magnitude: Any
    flip: Any

    def keys(self, words: jax.Array) -> jax.Array:
        """Both zeros have one key, and all NaNs the greatest."""
        size = words & self.mask
        signed = jnp.where(size > self.magnitude, self.mask, jnp.where(words < 0, -size, size))
        return jnp.where(self.mask > 0, signed, words ^ self.flip)

    def ranks(self, keys: jax.Array, places: jax.Array) -> jax.Array:
        """Among equal keys, the last NaN or else the first value has the greatest rank."""
        return jnp.where((self.mask > 0) & (keys == self.mask), places, -places)


def word_type(dtype: DType) -> DType:
    return np.dtype(f"i{dtype.itemsize}")


@cache
def ordering(dtype: DType) -> Ordering:
    words = np.iinfo(word_type(dtype))
    if is_integral(dtype):
        return Ordering(0, 0, words.min if dtype.kind == "u" else 0)
    greatest = np.fmax(np.array(np.inf, dtype), float_info(dtype).max)  # float8_e4m3fn has no inf
    return Ordering(words.max, int(bits(np.array(greatest, dtype))), 0)
