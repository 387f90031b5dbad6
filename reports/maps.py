"""The map of a sweep's mode: a square for each pair."""

from collections.abc import Iterable
from dataclasses import dataclass

from opconform.conformance.sweep.families import modes, pairing
from opconform.conformance.sweep.run import Stretch, Sweep, Swept, stretches

# What a square can be, as the legend and the pointer name it.
KINDS = {
    "diverges": "diverges",
    "crashed": "crashed or hung",
    "excused": "excused",
    "agrees": "agrees",
    "partly": "agrees, but is unsupported in part",
    "unsupported": "unsupported",
    "not_run": "not run",
    "refused": "refused by both",
    "untried": "no such call",
    "unknown": "agrees or was not checked",
}
_MOST_TICKS = 8


@dataclass(frozen=True)
class Tick:
    """`at` is how far along the axis the middle of its square lies, in percent."""

    value: int
    at: float


@dataclass(frozen=True)
class Map:
    """A row for each input length from 1 to `last`, and a column from `first` to `last`.

    `paths` has an SVG path for each kind of square. All the others are of the kind `rest`.
    """

    across: str
    first: int
    last: int
    paths: dict[str, str]
    rest: str

    def ticks(self, first: int) -> list[Tick]:
        count, step = self.last - first + 1, 1
        while count > _MOST_TICKS * step + 1:
            step *= 2
        values = [value for value in range(first, self.last + 1) if not value % step]
        values = values if first < 0 or step < 4 else [first, *values]
        return [Tick(value, round(100 * (value - first + 0.5) / count, 2)) for value in values]

    @property
    def legend(self) -> dict[str, str]:
        return {kind: text for kind, text in KINDS.items() if kind in (*self.paths, self.rest)}


def _path(found: Iterable[Stretch]) -> str:
    return "".join(f"M{a} {row}h{b - a + 1}v1h-{b - a + 1}z" for row, a, b in found)


def _is_whole(sweep: Sweep, mode: Swept) -> bool:
    """Whether each pair that is not listed agrees."""
    is_old = (mode.unsupported or mode.not_run or mode.refused) and not mode.unchecked
    return not (is_old or sweep.unfinished or mode.sampled_from)


def _untried(sweep: Sweep, key: str) -> list[Stretch]:
    """The amounts with which a pad has no answer: crops of more than the axis, or of all of it."""
    mode, rows = modes().get(key), range(1, sweep.max + 1)
    ends = ((n, -n if mode and not mode.cases(n, -n) else -n - 1) for n in rows)
    return [(n, -sweep.max, end) for n, end in ends if end >= -sweep.max]


def of(sweep: Sweep, key: str) -> Map:
    mode, shown = sweep.modes[key], pairing(key, sweep.convention)
    kinds = {
        **mode.unchecked,
        "untried": _untried(sweep, key) if shown.signed else [],
        "excused": stretches(mode.excused),
        "diverges": stretches(set(mode.failing) - set(mode.crashed)),
        "crashed": stretches(mode.crashed),
    }
    paths = {kind: _path(found) for kind, found in kinds.items() if found and kind in KINDS}
    rest = "agrees" if _is_whole(sweep, mode) else "unknown"
    return Map(shown.second, -sweep.max if shown.signed else 1, sweep.max, paths, rest)
