"""What the page draws: shaded tables of numbers, and the map of a sweep."""

import itertools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from opconform.conformance.diagnosis.finding import Grid, Picture
from opconform.conformance.sweep.families import pairing
from opconform.conformance.sweep.run import Sweep

# A difference below this share of the largest is rounding, beside the fault that is shown.
_SLIGHT = 1e-3


@dataclass(frozen=True)
class Square:
    """`shade` runs from 0 to 1."""

    text: str
    exact: str
    shade: float
    differs: bool


def _numbers(*grids: Grid) -> list[float]:
    return [value for grid in grids for row in grid for value in row if value is not None]


def _minus(got: float | None, expected: float | None) -> float | None:
    if got is None or expected is None:
        return 0.0 if got is expected else None
    return got - expected if math.isfinite(got - expected) else None


def _value(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"


def _weight(value: float) -> str:
    return re.sub(r"^(-?)0\.", r"\1.", f"{round(value, 2):.3g}") if value else ""


def panels(picture: Picture, weights: bool) -> list[list[list[Square]]]:
    """What was expected, what the target gave, and the second less the first.

    `weights` are mostly zero and below one, so they are written short.
    """
    rows = zip(picture.got, picture.expected, strict=False)
    difference = [list(map(_minus, got, expected)) for got, expected in rows]
    largest = max(map(abs, _numbers(difference)), default=0.0)
    wrong = {
        (y, x)
        for y, row in enumerate(difference)
        for x, value in enumerate(row)
        if value is None or abs(value) > _SLIGHT * largest
    }
    # Halves, since the span of two finite numbers can overflow.
    halves = [value / 2 for value in _numbers(picture.expected)] or [0.0]
    low, span = min(halves), max(halves) - min(halves)

    def square(value: float | None, signed: bool, differs: bool) -> Square:
        if value is None:
            return Square("n/f", "not finite", 0.0, differs)
        if signed:
            text, shade = (f"{value:+.2g}", abs(value) / largest) if differs else ("", 0.0)
        else:
            text = _weight(value) if weights else _value(value)
            shade = min(max((value / 2 - low) / span, 0), 1) if span else 0.0
        return Square(text, repr(value), round(shade, 2), differs)

    return [
        [
            [square(value, grid is difference, (y, x) in wrong) for x, value in enumerate(row)]
            for y, row in enumerate(grid)
        ]
        for grid in (picture.expected, picture.got, difference)
    ]


def _path(pairs: Iterable[tuple[int, int]]) -> str:
    """An SVG path with a rectangle for each stretch of a row."""
    stretches = itertools.groupby(enumerate(sorted(pairs)), lambda p: (p[1][0], p[1][1] - p[0]))
    found = ([pair for _, pair in stretch] for _, stretch in stretches)
    return "".join(f"M{s[0][1]} {s[0][0]}h{len(s)}v1h-{len(s)}z" for s in found)


@dataclass(frozen=True)
class Map:
    """A row for each input length from 1 to `last`, and a column from `first` to `last`."""

    across: str
    first: int
    last: int
    paths: dict[str, str]


def sweep_map(sweep: Sweep, key: str) -> Map:
    mode, shown = sweep.modes[key], pairing(key, sweep.convention)
    kinds = {
        "diverges": set(mode.failing) - set(mode.crashed),
        "excused": set(mode.excused),
        "crashed": set(mode.crashed),
    }
    paths = {kind: _path(pairs) for kind, pairs in kinds.items() if pairs}
    return Map(shown.second, -sweep.max if shown.signed else 1, sweep.max, paths)
