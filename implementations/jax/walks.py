"""The programs for NumPy arrays. Each walks over flat memory, by a plan that it gets as values.

A plan is a header of HEADER numbers, and then three for each axis, innermost first. The first of
those is its length. Copies move 64-bit words and sums are in float64, so no dtype compiles anew.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opconform.spec.dtypes import Array
from opconform.spec.resize.convention import WHOLE_WITHIN

HEADER = 8
NO_TABLE = -1
KEEP, TO_EVEN, HALF_UP, TO_ZERO, UP = range(5)
# Only a plan with more axes than this has a program of its own.
_AXES = 6
# In a bucket above this size, sums loop over blocks of terms, so that its unused part costs little.
# In smaller buckets, and for copies, the loop costs more than it saves.
BLOCK = 2048


def plan(header: Sequence[int], axes: Sequence[int]) -> Array:
    filler = (1, 0, NO_TABLE) * (_AXES - len(axes) // 3)
    return np.array([*header, *[0] * (HEADER - len(header)), *filler, *axes], np.int64)


def places(indices: jax.Array, walk: jax.Array) -> Iterator[tuple[jax.Array, ...]]:
    """For each axis, the place of each element on it, and the axis's other two numbers.

    Float64 holds every index exactly, and unlike integers it can be divided by a product.
    """
    rest, reciprocal = indices.astype(jnp.float64), 1 / walk
    for at in range(HEADER, len(walk), 3):
        length, *others = (walk[at + turn].astype(jnp.float64) for turn in range(3))
        outer = jnp.floor((rest + 0.5) * reciprocal[at])
        yield rest - outer * length, *others
        rest = outer


def read(values: jax.Array, index: jax.Array) -> jax.Array:
    return jnp.take(values, index.astype(jnp.int32), mode="clip")


def _element(size: int, walk: jax.Array) -> jax.Array:
    """The header starts with two words: the parts of a complex value, or one word twice."""
    return jnp.where(jnp.arange(size) & 1, walk[1], walk[0])


@partial(jax.jit, static_argnums=0)
def repeat(size: int, walk: jax.Array) -> jax.Array:
    return _element(size, walk)


@jax.jit
def fill(memory: jax.Array, walk: jax.Array) -> jax.Array:
    """The header goes on with the offset and the count. An axis has a length and a stride."""
    size, indices = len(memory), jnp.arange(len(memory))
    address = sum((place * stride for place, stride, _ in places(indices, walk)), walk[2])
    address = jnp.where(indices < walk[3], address, size).astype(jnp.int32)
    return memory.at[address].set(_element(size, walk), mode="drop", wrap_negative_indices=False)


@jax.jit
def gather(memory: jax.Array, walk: jax.Array, index: jax.Array) -> jax.Array:
    """As for `fill`, but an axis also has the start of its table in `index`.

    Where a table has -1, the result is the header's element.
    """
    address, least = walk[2], jnp.zeros(())
    for place, stride, table in places(jnp.arange(len(memory)), walk):
        source = jnp.where(table == NO_TABLE, place, read(index, table + place))
        address, least = address + source * stride, jnp.minimum(least, source)
    return jnp.where(least < 0, _element(len(memory), walk), read(memory, address))


def _rounded(total: jax.Array, rounding: jax.Array, low: jax.Array, high: jax.Array) -> jax.Array:
    whole = jnp.rint(total)
    for code, value in (
        (HALF_UP, jnp.floor(total + 0.5)),
        (TO_ZERO, jnp.trunc(total + jnp.copysign(WHOLE_WITHIN, total))),
        (UP, jnp.ceil(total - WHOLE_WITHIN)),
    ):
        whole = jnp.where(rounding == code, value, whole)
    return jnp.where(rounding == KEEP, total, jnp.clip(whole, low, high))


@jax.jit
def accumulate(x: jax.Array, walk: jax.Array, taps: jax.Array, weight: jax.Array) -> jax.Array:
    """Adds `weight * x[source]` to each tap's output, along one axis.

    The header has the offset, the count of terms, the rounding, and the bits of two float64 limits.
    An axis has a length, its stride in `x` and its stride in the result. The last axis counts the
    taps, each of which has its source in the low half of a word and its output in the high half.
    """
    size, width = len(x), min(len(x), BLOCK)

    def add(block: jax.Array | int, total: jax.Array) -> jax.Array:
        indices = block * width + jnp.arange(width)
        *others, (tap, source_stride, output_stride) = places(indices, walk)
        word = read(taps, tap)
        source, output = walk[0] + (word & 0xFFFFFFFF) * source_stride, (word >> 32) * output_stride
        for place, in_x, in_result in others:
            source, output = source + place * in_x, output + place * in_result
        output = jnp.where(indices < walk[1], output, size).astype(jnp.int32)
        terms = read(x, source) * read(weight, tap)
        return total.at[output].add(terms, mode="drop", wrap_negative_indices=False)

    if size <= BLOCK:
        total = add(0, jnp.zeros(size))
    else:
        total = lax.fori_loop(0, lax.div(walk[1] + BLOCK - 1, BLOCK), add, jnp.zeros(size))
    return _rounded(total, walk[2], walk[3].view(jnp.float64), walk[4].view(jnp.float64))
