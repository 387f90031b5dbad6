"""The taps of grid_sample along one axis. Its options may be static, or values of the program.

Automatic differentiation of a weight gives PyTorch's gradient: that of the cell to the right at a
whole coordinate, and none from a border or a mirror on.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

MODES = {"bilinear": 0, "nearest": 1, "bicubic": 2}
PADDINGS = {"zeros": 0, "border": 1, "reflection": 2}
# The taps of each mode along one axis.
WIDTHS = {"bilinear": 2, "nearest": 1, "bicubic": 4}
_CUBIC_A = -0.75


class GridAxis(NamedTuple):
    """`corners` is 1 if they are aligned, or else 0."""

    length: Any
    mode: Any
    padding: Any
    corners: Any


class Options(NamedTuple):
    mode: str
    padding: str
    corners: bool

    def axis(self, length: int) -> GridAxis:
        return GridAxis(length, MODES[self.mode], PADDINGS[self.padding], int(self.corners))


def _folded(c: jax.Array, axis: GridAxis) -> jax.Array:
    last, mirror = axis.length - 1, (axis.corners - 1) / 2
    period = jnp.maximum(2 * (axis.length - axis.corners), 1)
    turn = jnp.abs(c - mirror)
    turn -= period * jnp.floor(turn / period)
    mirrored = mirror + jnp.where(2 * turn > period, period - turn, turn)
    c = jnp.where(axis.padding == PADDINGS["reflection"], mirrored, c)
    clamped = jnp.where(c >= last, last, jnp.where(c > 0, c, 0))
    return jnp.where(axis.padding == PADDINGS["zeros"], c, clamped)


def tap(g: jax.Array, turn: Any, axis: GridAxis) -> tuple[jax.Array, jax.Array]:
    """The weight and the source of a point's tap number `turn`. A source outside is -1."""
    nearest, cubic = axis.mode == MODES["nearest"], axis.mode == MODES["bicubic"]
    c = (g + 1) * ((axis.length - axis.corners) / 2) + (axis.corners - 1) / 2
    c = jnp.where(cubic, c, _folded(c, axis))
    whole = jnp.where(nearest, jnp.rint(c), jnp.floor(c))
    offset = jnp.where(cubic, turn - 1, turn)
    d = jnp.where(offset <= 0, c - whole - offset, offset - (c - whole))
    inner = 1 + d * d * ((_CUBIC_A + 2) * d - _CUBIC_A - 3)
    curve = jnp.where((offset == 0) | (offset == 1), inner, _CUBIC_A * (d - 1) * (d - 2) * (d - 2))
    weight = jnp.where(cubic, curve, jnp.where(nearest, 1, 1 - d))
    source = jnp.where(cubic, _folded(whole + offset, axis), whole + offset)
    return weight, jnp.where((source >= 0) & (source < axis.length), source, -1)
