"""The sweep of a converter, which needs an export for each pair unless one can serve them all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from opconform.conformance.cases.ids import fingerprint
from opconform.conformance.sweep.mode import Pair, smallness
from opconform.conformance.sweep.pairs import Rows

# The pairs of a sample, which the modes share; and the fewest that one of them gets.
SAMPLE, _LEAST = 256, 4
_PAIRS_A_JOB = 32


def _every(rows: Rows) -> list[Pair]:
    return [(n, m) for n in rows.firsts for m in rows.mode.seconds(n, rows.limit)]


def _sample(key: str, pairs: list[Pair], count: int) -> list[Pair]:
    """A quarter are the smallest, and the rest are the same on every machine."""
    smallest = sorted(pairs, key=smallness)
    first, rest = smallest[: count // 4], smallest[count // 4 :]
    return sorted([*first, *sorted(rest, key=lambda p: fingerprint(f"{key} {p}"))][:count])


class Plan:
    """`jobs` are what a worker is given at a time. `sampled` has, for each mode that runs a sample,
    its pairs and those of the whole mode. `shared` has the modes that are exported only once.
    """

    def __init__(self, modes: Mapping[str, Sequence[Rows]], dynamic: bool, whole: bool) -> None:
        self.shared = [key for key, rows in modes.items() if dynamic and rows[0].mode.example()]
        self.jobs = [[replace(r, is_dynamic=True)] for key in self.shared for r in modes[key]]
        self.sampled: dict[str, tuple[int, int]] = {}
        others = {key: rows for key, rows in modes.items() if key not in self.shared}
        share, room = max(SAMPLE // max(len(others), 1), _LEAST), 0
        for key, rows in others.items():
            pairs = [pair for each in rows for pair in _every(each)]
            if len(pairs) > share and not whole:
                self.sampled[key] = share, len(pairs)
                pairs = _sample(key, pairs, share)
            for at in range(0, len(pairs), _PAIRS_A_JOB):
                some = pairs[at : at + _PAIRS_A_JOB]
                if (room := room - len(some)) < 0:
                    self.jobs.append([])
                    room = _PAIRS_A_JOB - len(some)
                self.jobs[-1].append(replace(rows[0], only=some))

    def notes(self) -> Iterator[str]:
        if self.shared:
            yield ("A resize by size was exported once for all its pairs, with dynamic lengths.")
        if self.sampled:
            yield (
                "A sample: where a pair needs an export of its own, only some were run. To run "
                "them all, give both --mode and --max."
            )
