"""Size pairs at which conventions part."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from opconform.conformance.diagnosis.resize.fitting import matrix
from opconform.conformance.identify.candidates import Candidate
from opconform.conformance.matrix.resize.ties import tie_pairs
from opconform.conformance.sweep.mode import smallness
from opconform.spec.dtypes import DTYPES

Pair = tuple[int, int]
# Far above any rounding, and far below any difference between two filters.
_APART = 2e-3


@cache
def _pairs(nearest: bool) -> list[Pair]:
    short = [(n, m) for n in range(1, 13) for m in range(1, 13)]
    ties = [
        pair
        for mode in ("nearest", "nearest-exact")
        for ties in tie_pairs(mode)
        for pair in ties[:8]
    ]
    return sorted({(n, m) for n, m in short + ties * nearest if n != m}, key=smallness)


def beside(pair: Pair) -> Pair:
    """The height of a probe whose width has this pair. It goes the same way."""
    return (3, 5) if pair[0] < pair[1] else (5, 3)


def _labels(candidates: Sequence[Candidate], pair: Pair) -> list[int]:
    """A number for each, equal where tables are equal; -1 where it refuses the pair."""
    shape, out = ((1, *lengths) for lengths in zip(beside(pair), pair, strict=True))
    known: list[np.ndarray] = []
    labels = []
    for candidate in candidates:
        plan = candidate.plan(shape, out, DTYPES["float32"])
        if plan is None:
            labels.append(-1)
            continue
        axis = dict(plan.axes)[2]
        table = matrix(axis) * (-1 if axis.is_nan else 1)
        same = (at for at, other in enumerate(known) if np.abs(other - table).max() < _APART)
        labels.append(next(same, len(known)))
        if labels[-1] == len(known):
            known.append(table)
    return labels


def separate(
    candidates: Sequence[Candidate], tried: Sequence[Pair] = ()
) -> tuple[list[list[Candidate]], list[Pair]]:
    """The sets that agree on every pair tried, and a few small pairs that part those sets."""
    tried = tried or _pairs(any("nearest" in each.how.mode for each in candidates))
    labels = np.array([_labels(candidates, pair) for pair in tried]).reshape(len(tried), -1)
    left, right = labels[:, :, None], labels[:, None, :]
    parts = (left != right) & (left >= 0) & (right >= 0)
    together, chosen = parts.any(axis=0), []
    sets: list[list[int]] = []
    for place in range(len(candidates)):
        if (home := next((s for s in sets if not together[place, s].any()), None)) is None:
            sets.append([place])
        else:
            home.append(place)
    while together.any():
        best = int((parts & together).sum(axis=(1, 2)).argmax())
        chosen.append(tried[best])
        together &= ~parts[best]
    return [[candidates[place] for place in each] for each in sets], chosen
