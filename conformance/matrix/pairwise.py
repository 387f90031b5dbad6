"""Few rows in which every two values of every two axes meet."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any


@cache
def _covering(sizes: tuple[int, ...]) -> list[list[int]]:
    """Rows of indices for sizes in falling order. The first two axes are crossed in full."""
    rows = [list(row) for row in itertools.product(*map(range, sizes[:2]))]
    rng = random.Random(0)
    for size in sizes[2:]:
        width = len(rows[0])
        missing = {
            (a, v, new) for a in range(width) for v in range(sizes[a]) for new in range(size)
        }
        for row in rows:
            # Ties are broken at random, which also spreads the triples.
            gains = [
                sum((a, v, new) in missing for a, v in enumerate(row)) + rng.random()
                for new in range(size)
            ]
            best = gains.index(max(gains))
            missing -= {(a, v, best) for a, v in enumerate(row)}
            row.append(best)
        while missing:
            best = min(missing)[2]
            wanted = {a: v for a, v, new in sorted(missing) if new == best}
            row = [wanted.get(a, rng.randrange(sizes[a])) for a in range(width)]
            missing -= {(a, v, best) for a, v in enumerate(row)}
            rows.append([*row, best])
    return rows


def pairwise(axes: Mapping[str, Sequence[Any]], rng: random.Random) -> Iterator[dict[str, Any]]:
    """`rng` renames the values, so that each use has other triples but all the same pairs."""
    names = sorted(axes, key=lambda name: -len(axes[name]))
    values = [rng.sample(list(axes[name]), len(axes[name])) for name in names]
    for row in _covering(tuple(map(len, values))):
        yield {name: each[index] for name, each, index in zip(names, values, row, strict=True)}
