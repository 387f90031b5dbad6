"""Kernels for JAX arrays. Shapes are static, and the tables enter a trace as constants."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opconform.implementations.jax import casts
from opconform.implementations.jax.tables import Table
from opconform.spec.dtypes import Array, Shape
from opconform.spec.resize.convention import Integer

Passes = Sequence[tuple[int, Table]]

# Up to this many taps, one gather each fuses into a single loop.
_UNROLLED_TAPS = 8


def along(values: Array, position: int, rank: int) -> Array:
    return values.reshape(*values.shape, *[1] * (rank - position - 1))


def take(x: jax.Array, index: Array, position: int) -> jax.Array:
    return jnp.take(x, index.astype(np.int32), axis=position, mode="clip")


def _term(x: jax.Array, position: int, index: Array, weight: Array) -> jax.Array:
    taken = take(x, index, position)
    weight = along(casts.weights(weight, x.dtype), position, x.ndim)
    return (taken if weight.all() else jnp.where(weight != 0, taken, 0)) * weight


def filled(shape: Shape, element: Array) -> jax.Array:
    return lax.broadcast(jnp.asarray(element), shape)


def weigh(x: jax.Array, passes: Passes, integer: Integer = Integer.NEAREST) -> jax.Array:
    y = x.astype(casts.sum_type(x.dtype, passes))
    for position, table in passes:
        if table.index.shape[1] > _UNROLLED_TAPS:
            y = _term(y, position, table.index, table.weight).sum(position + 1, dtype=y.dtype)
        else:
            taps = zip(table.index.T, table.weight.T, strict=True)
            first, *rest = (_term(y, position, index, weight) for index, weight in taps)
            y = sum(rest, first)
        y = casts.end_pass(y)
    return casts.store(y, x.dtype, integer)


def scatter(grad: jax.Array, passes: Passes) -> jax.Array:
    y = grad.astype(casts.sum_type(grad.dtype, passes))
    for position, table in passes:
        output, source, weight = table.entries
        total = jnp.zeros((*y.shape[:position], table.in_size, *y.shape[position + 1 :]), y.dtype)
        place = (*[slice(None)] * position, source.astype(np.int32))
        y = total.at[place].add(_term(y, position, output, weight))
    return casts.store(y, grad.dtype)


def gather(x: jax.Array, passes: Passes, constant: Array) -> jax.Array:
    def copy(y: jax.Array) -> jax.Array:
        for position, table in passes:
            y, read = take(y, table.index[:, 0], position), table.weight[:, 0] != 0
            if not read.all():
                y = jnp.where(along(read, position, y.ndim), y, jnp.asarray(constant))
        return y

    def derivative(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
        # The transpose of a plain gather would add half-precision gradients in half precision.
        return differentiable(primals[0]), weigh(tangents[0], passes)

    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return copy(x)
    differentiable = jax.custom_jvp(copy)
    differentiable.defjvp(derivative)
    return differentiable(x)


def _pick(planes: jax.Array, index: jax.Array) -> jax.Array:
    return jnp.take_along_axis(planes, index, axis=-1, mode="clip")


@jax.custom_jvp
def pick(planes: jax.Array, index: jax.Array) -> jax.Array:
    """Copies along the last axis. As in `gather`, gradients are added in the type of sums."""
    return _pick(planes, index)


@pick.defjvp
def _pick_derivative(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    planes, index = primals
    wide = tangents[0].astype(casts.sum_type(planes.dtype, ()))
    return pick(planes, index), _pick(wide, index).astype(planes.dtype)
