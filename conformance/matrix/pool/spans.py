"""One axis of a pool case, and the kinds of axis that the matrix asks for by name."""

import itertools
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from opconform.conformance.matrix.axes import Draw


class Fixed(NamedTuple):
    n: int
    kernel: int = 1
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    @property
    def reach(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def remainder(self) -> int:
        """What the last whole window leaves over, which ceil_mode makes one more window of."""
        return (self.n + 2 * self.padding - self.reach) % self.stride

    @property
    def drops_last(self) -> bool:
        """Whether that window would start past the input."""
        return 0 < self.remainder <= self.stride + self.padding - self.reach


class Adaptive(NamedTuple):
    n: int
    m: int


# How neighbouring windows lie.
WINDOWS: dict[str, Callable[[Fixed], bool]] = {
    "sliding": lambda a: a.stride == 1 < a.kernel < a.n,
    "overlapping": lambda a: 1 < a.stride < a.kernel < a.n,
    "tiled": lambda a: 1 < a.stride == a.kernel < a.n,
    "gaps": lambda a: 1 < a.kernel < a.stride < a.n,
    "single": lambda a: a.kernel == 1 < a.n,
    "whole": lambda a: a.kernel == a.n > 1,
    "longer": lambda a: a.kernel > a.n,
    # Any of the first four, with at least two windows that lie wholly inside.
    "several": lambda a: a.kernel > 1 and a.n >= a.reach + a.stride,
}
# What becomes of the end of the axis under ceil_mode.
ENDS: dict[str, Callable[[Fixed], bool]] = {
    "exact": lambda a: not a.remainder,
    "overhang": lambda a: bool(a.remainder) and not a.drops_last,
    "dropped": lambda a: a.drops_last,
}
PADDINGS: dict[str, Callable[[Fixed], bool]] = {
    "none": lambda a: not a.padding,
    # With dilation, a multiple of it would put the first tap on the first source.
    "some": lambda a: a.padding > 0 and not a.padding == a.dilation > 1,
    "most": lambda a: a.padding == a.kernel // 2 > 0,
}


@cache
def small(longest: int, dilated: bool) -> list[Fixed]:
    """Every legal axis up to this length, with a kernel and a stride of up to 5."""
    dilations = (2, 3) if dilated else (1,)
    mixes = itertools.product(range(1, longest + 1), range(1, 6), range(1, 6), range(3), dilations)
    legal = (Fixed(*mix) for mix in mixes if mix[3] <= mix[1] // 2)
    return [a for a in legal if a.dilation <= a.n and a.reach <= a.n + 2 * a.padding]


@cache
def _matching(longest: int, window: str, end: str, padding: str, dilated: bool) -> list[Fixed]:
    """Where no axis has all these features, the later ones give way."""
    found = small(longest, dilated)
    for has in (WINDOWS[window], ENDS[end], PADDINGS[padding]):
        found = list(filter(has, found)) or found
    return found


def fixed(
    draw: Draw, count: int, window: str, end: str, padding: str, dilated: bool
) -> list[Fixed]:
    """Axes with these features, which differ in their numbers wherever a few tries allow."""
    choices = _matching(
        (19, 12, 8)[count - 1] + 2 * (draw.round % 3), window, end, padding, dilated
    )
    chosen: list[Fixed] = []
    for _ in range(count):
        tries = draw.rng.choices(choices, k=4 if chosen else 1)
        chosen.append(min(tries, key=lambda a: sum(sum(map(int.__eq__, a, b)) for b in chosen)))
    return chosen


# (input, output) from two lengths, of which the first is the shorter and does not divide the other.
RATIOS: dict[str, Callable[[int, int], tuple[int, int]]] = {
    "shrink": lambda short, long: (long, short),
    "grow": lambda short, long: (short, long),
    "divides": lambda short, long: (short * (2 + long % 2), short),
    "multiplies": lambda short, long: (short, short * (2 + long % 2)),
    "same": lambda short, long: (long, long),
    "to-one": lambda short, long: (long, 1),
    "from-one": lambda short, long: (1, short),
}


def adaptive(draw: Draw, count: int, ratio: str) -> list[Adaptive]:
    longest = (19, 12, 8)[count - 1] + 2 * (draw.round % 3)
    axes = []
    for long in draw.distinct(count, 5, longest):
        short = draw.pick([length for length in range(2, long) if long % length])
        axes.append(Adaptive(*RATIOS[ratio](short, long)))
    return axes


# Among these, each of i * (n / m), i / m * n, i * n * (1 / m) and i / (m / n), in float32 and in
# float64, gets the start of a window wrong, and also its end.
ROUNDING = tuple(
    Adaptive(*pair) for pair in ((84, 28), (21, 123), (21, 49), (26, 90), (14, 2), (26, 22))
)
