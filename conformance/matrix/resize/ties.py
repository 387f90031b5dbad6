"""Size pairs at which plausible ways of computing a nearest index part from PyTorch's."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from opconform.spec.dtypes import Array
from opconform.spec.resize.answers import nearest_tables
from opconform.spec.resize.convention import Axis
from opconform.spec.resize.interpolate import convention

_LIMIT = 100
_KEPT = 12


def _formulas(half: float, n: Array, m: Array, i: Array) -> Iterator[Array]:
    """Source coordinates by [n, m, i], before the floor."""
    for real in ("float32", "float64"):
        a, b, position = n.astype(real), m.astype(real), (i + half).astype(real)
        yield position * (a / b)
        yield position / (b / a)
        yield position * (1 / (b / a))
        yield position * a * (1 / b)
        yield position / b * a
        yield np.cumsum(np.where(i == 0, half, 1).astype(real) * (a / b), axis=-1, dtype=real)
    for step in ((n << 16) // m, (n << 16) // m + 1):
        yield (i + half) * step / 65536
    yield np.ceil((i + half) * n / m) - 1
    if half:
        yield np.rint((i + half) * n / m - 0.5)


@cache
def tie_pairs(mode: str) -> list[list[tuple[int, int]]]:
    """For each formula, the smallest pairs at which it is none of the allowed tables.

    The last list has the pairs at which the allowed tables differ among themselves.
    """
    half = 0.5 if mode == "nearest-exact" else 0.0
    n, m, i = np.ogrid[1 : _LIMIT + 1, 1 : _LIMIT + 1, :_LIMIT]
    exact = np.floor((i + half) * n / m)
    direct = np.floor((i + half).astype(np.float32) * (n.astype(np.float32) / m.astype(np.float32)))

    def pairs(index: Array, *others: Array) -> list[tuple[int, int]]:
        parts = np.all([((index != other) & (i < m)).any(axis=-1) for other in others], axis=0)
        found = np.argwhere(parts) + 1
        return [
            (a, b) for a, b in found[np.argsort(found.max(axis=1), kind="stable")[:40]].tolist()
        ]

    def is_allowed(index: Array, a: int, b: int) -> bool:
        tables = nearest_tables(Axis(a, b, convention(mode, False, False, False)))
        return any(np.array_equal(index[a - 1, b - 1, :b], table) for table in tables)

    kinds = []
    for coordinate in _formulas(half, n, m, i):
        index = np.clip(np.floor(coordinate), 0, n - 1)
        found = pairs(index, exact, direct)[: 2 * _KEPT]
        kinds.append([pair for pair in found if not is_allowed(index, *pair)][:_KEPT])
    return [kind for kind in (*kinds, pairs(direct, exact)) if kind]


@cache
def corner_pairs() -> tuple[list[tuple[int, int]], ...]:
    """The smallest pairs whose last aligned coordinate rounds past n - 1, and short of it.

    It does so in float32 and in float64 alike.
    """
    n, m = np.ogrid[1:_LIMIT, 1:_LIMIT]
    lasts = [n.astype(real) / m.astype(real) * m.astype(real) for real in ("float32", "float64")]
    kinds = []
    for side in (np.greater, np.less):
        found = np.argwhere(side(lasts[0], n) & side(lasts[1], n)) + 2
        kinds.append(sorted(((a, b) for a, b in found.tolist()), key=max)[:_KEPT])
    return tuple(kinds)
