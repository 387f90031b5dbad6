"""Tap tables on large images: a few of their outputs, or all of them a block at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opconform.spec.dtypes import Array
from opconform.spec.taps import Table, Taps

_OUTPUTS_AT_ONCE = 32


def apply(table: Table, x: Array, position: int) -> Array:
    """As `Table.apply`, on any real dtype. Each block of outputs converts only what it reads."""
    shape = list(x.shape)
    shape[position] = len(table.index)
    y = np.empty(shape)
    is_last = position % x.ndim == x.ndim - 1
    sources, outputs = (each if is_last else each.swapaxes(position, -2) for each in (x, y))
    for start in range(0, len(table.index), _OUTPUTS_AT_ONCE):
        block = slice(start, start + _OUTPUTS_AT_ONCE)
        index = table.index[block]
        low, high = int(index.min()), int(index.max()) + 1
        matrix = Table(high - low, index - low, table.weight[block]).matrix
        if is_last:
            outputs[..., block] = sources[..., low:high].astype(float, copy=False) @ matrix.T
        else:
            outputs[..., block, :] = matrix @ sources[..., low:high, :].astype(float, copy=False)
    return y


def compact(table: Table, also: Sequence[Array] = ()) -> tuple[Table, Array]:
    """The table over just the sources that it reads, and those sources."""
    used = np.zeros(table.in_size, bool)
    for index in (table.index, *also):
        used[index] = True
    place = np.cumsum(used) - 1
    return Table(int(place[-1]) + 1, place[table.index], table.weight), np.flatnonzero(used)


def excerpt(taps: Taps, outputs: Array) -> tuple[Taps, Array]:
    """The taps of these outputs, which keep their bound, and the sources that they need."""
    table, first, last = taps.table, taps.first[outputs], taps.last[outputs]
    # The bound looks at one more source on either side.
    window = np.minimum(first[:, None] - 1 + np.arange((last - first).max() + 3), last[:, None] + 1)
    chosen = Table(table.in_size, table.index[outputs], table.weight[outputs])
    chosen, sources = compact(chosen, [window.clip(0, table.in_size - 1)])
    few = replace(
        taps,
        table=chosen,
        magnitude=taps.magnitude[outputs],
        first=np.searchsorted(sources, first),
        last=np.searchsorted(sources, last),
        coordinate=None if taps.coordinate is None else taps.coordinate[outputs],
        gain=taps.gain[outputs] if isinstance(taps.gain, np.ndarray) else taps.gain,
    )
    return few, sources


def runs(length: int, count: int, each: int) -> Array:
    """Up to `count` runs of neighbouring outputs, from the first output to the last."""
    starts = np.linspace(0, max(length - each, 0), count).astype(int)
    return np.unique(np.minimum(starts[:, None] + np.arange(each), length - 1))
