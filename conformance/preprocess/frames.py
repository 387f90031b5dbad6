"""Rules for a crop or a padding: the size that it gives, and where it puts the image."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from opconform.conformance.preprocess.sizes import Size

# What comes before the smaller of two lengths, given their difference.
_ANCHORS: dict[str, Callable[[int], int]] = {
    "0": lambda slack: 0,
    "({}) // 2": lambda slack: slack // 2,
    "({} + 1) // 2": lambda slack: (slack + 1) // 2,
    "round(({}) / 2)": lambda slack: round(slack / 2),
    "{}": lambda slack: slack,
    "({}) // 2 + 1": lambda slack: slack // 2 + 1,
    "max(({}) // 2 - 1, 0)": lambda slack: max(slack // 2 - 1, 0),
}


def anchored(anchor: str, slack: int) -> int:
    return int(anchor) if anchor.isdigit() else _ANCHORS[anchor](slack)


@dataclass(frozen=True)
class Window:
    """Along one axis: `size` pixels, from `offset`, of `given`."""

    given: int
    offset: int
    size: int

    def amounts(self, step: str) -> tuple[int, int]:
        """What is cropped, or what is padded, before and after."""
        sign = 1 if step == "crop" else -1
        after = self.given - self.offset - self.size
        return max(sign * self.offset, 0), max(sign * after, 0)

    @property
    def slack(self) -> int:
        return abs(self.given - self.size)


Windows = tuple[Window, Window]


@dataclass(frozen=True)
class Extent:
    """The size that a crop or a padding gives. `lengths` are formulas in h and w."""

    words: str
    lengths: tuple[str, str]
    of: Callable[[int, int], Size] = field(compare=False)


def _extents(sizes: Sequence[Size]) -> Iterator[Extent]:
    yield Extent("none", ("h", "w"), lambda h, w: (h, w))
    a, b = sizes[0]
    yield Extent(f"{a}x{b}", (str(a), str(b)), lambda h, w: (a, b))
    yield Extent("a square", ("min(h, w)",) * 2, lambda h, w: (min(h, w), min(h, w)))
    yield Extent("a square", ("max(h, w)",) * 2, lambda h, w: (max(h, w), max(h, w)))
    c, d = map(max, zip(*sizes, strict=True))
    lengths = f"min(h, {c})", f"min(w, {d})"
    yield Extent(f"at most {c}x{d}", lengths, lambda h, w: (min(h, c), min(w, d)))
    e, f = map(min, zip(*sizes, strict=True))
    lengths = f"max(h, {e})", f"max(w, {f})"
    yield Extent(f"at least {e}x{f}", lengths, lambda h, w: (max(h, e), max(w, f)))
    if (k := math.gcd(*(length for size in sizes for length in size))) > 1:
        words = f"a multiple of {k}"
        lengths = f"h + -h % {k}", f"w + -w % {k}"
        yield Extent(words, lengths, lambda h, w: (h + -h % k, w + -w % k))
        lengths = f"h - h % {k}", f"w - w % {k}"
        yield Extent(words, lengths, lambda h, w: (h - h % k, w - w % k))


class Frame:
    """What one pipeline did to all the images, either before its resize or after it."""

    def __init__(self, seen: Sequence[Windows]) -> None:
        self._seen = seen
        sizes = [(rows.size, columns.size) for rows, columns in seen]
        self.extents = [
            extent
            for extent in (_extents(sizes) if sizes else ())
            if [extent.of(rows.given, columns.given) for rows, columns in seen] == sizes
        ]

    def does(self, step: str) -> bool:
        return any(any(window.amounts(step)) for both in self._seen for window in both)

    def anchors(self, step: str, axis: int) -> list[str]:
        """The rules that fit each crop, or each padding, along an axis: all, if there was none."""
        windows = [both[axis] for both in self._seen if any(both[axis].amounts(step))]
        seen = [(window.slack, window.amounts(step)[0]) for window in windows]
        found = [rule for rule in _ANCHORS if all(anchored(rule, s) == a for s, a in seen)]
        constant = {str(amount) for _, amount in seen}
        return found or (list(constant) if len(constant) == 1 else [])

    def put(self, given: Size) -> Windows:
        """What its plainest rules do to this size. It must have an extent."""
        windows = []
        for axis, size in enumerate(self.extents[0].of(*given)):
            crops = given[axis] > size
            anchors = self.anchors("crop" if crops else "pad", axis)
            before = anchored(anchors[0], abs(given[axis] - size)) if anchors else 0
            windows.append(Window(given[axis], before if crops else -before, size))
        return windows[0], windows[1]

    def formulas(self, step: str) -> str | None:
        """For the top and the left, in the height h and the width w of what it is given."""
        if not self.extents:
            return None
        parts = []
        for axis, (name, given) in enumerate((("top", "h"), ("left", "w"))):
            if not (anchors := self.anchors(step, axis)):
                return None
            length = self.extents[0].lengths[axis]
            subtracted = f"({length})" if " % " in length else length
            slack = f"{given} - {subtracted}" if step == "crop" else f"{length} - {given}"
            parts.append(f"{name} = {anchors[0].format(slack)}")
        return ", ".join(parts)
