"""The kernel that works out the windows of one pooled axis, and the tables made of them."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opconform.implementations.jax.tables import Table, in_blocks
from opconform.spec.caching import by_axis
from opconform.spec.dtypes import Array
from opconform.spec.pool.windows import FixedAxis, PoolAxis, Pooling


@dataclass(frozen=True)
class Windows:
    """A row of sources for each output. Those of a short row that are not `inside` are repeats."""

    in_size: int
    index: Array
    inside: Array
    divisor: Array

    @cached_property
    def mean(self) -> Table:
        return Table(self.in_size, self.index, self.inside / self.divisor[:, None])

    @cached_property
    def entries(self) -> tuple[Array, Array]:
        """The output and the source of every tap."""
        return np.nonzero(self.inside)[0], self.index[self.inside]


# The windows of each pooled axis, with its position.
Axes = list[tuple[int, Windows]]


@partial(jax.jit, static_argnums=0)
def _spans(size: int, whole: jax.Array) -> jax.Array:
    """Rows of first sources, of counts of taps, and of divisors. An adaptive axis has kernel 0."""
    n, m, kernel, stride, padding, dilation, counted, first_output = whole
    i = first_output + jnp.arange(size)
    start = jnp.where(kernel > 0, i * stride - padding, lax.div(i * n, m))
    end = jnp.where(kernel > 0, start + kernel * dilation, lax.div((i + 1) * n + m - 1, m))
    first = jnp.maximum(start, start % dilation)
    count = lax.div(jnp.minimum(end, n) - first + dilation - 1, dilation)
    return jnp.stack([first, count, jnp.minimum(end, n + counted) - jnp.maximum(start, -counted)])


@by_axis
def _of_axis(axis: PoolAxis) -> Windows:
    n, m = axis.in_size, axis.out_size
    kernel, stride, padding, dilation, counted = 0, 0, 0, 1, 0
    if isinstance(axis, FixedAxis):
        kernel, stride, padding, dilation = axis.kernel, axis.stride, axis.padding, axis.dilation
        counted = padding if axis.count_include_pad else 0
    numbers = n, m, kernel, stride, padding, dilation, counted
    rows = in_blocks(lambda size, start: _spans(size, np.array([*numbers, start])), m, 1)
    first, count, turns = rows[0, :, None], rows[1, :, None], np.arange(rows[1].max(initial=1))
    index = (first + np.minimum(turns, count - 1) * dilation).clip(0, n - 1)
    return Windows(n, index, turns < count, rows[2])


def windows_of(plan: Pooling) -> Axes:
    found = [(position, _of_axis(axis)) for position, axis in plan.axes]
    if plan.divisor_override is None:
        return found
    return [
        (at, Windows(each.in_size, each.index, each.inside, np.full_like(each.divisor, divisor)))
        for (at, each), divisor in zip(found, (plan.divisor_override, 1, 1), strict=False)
    ]


def divisors(axes: Axes) -> Array:
    """Those of the outputs of a plane."""
    return reduce(np.multiply.outer, [windows.divisor for _, windows in axes])
