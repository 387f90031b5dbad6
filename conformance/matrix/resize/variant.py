"""Draws the lengths and the call of a case of interpolate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix.axes import Draw, put
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES, Shape
from opconform.spec.resize.interpolate import ANTIALIASED, MODES, Interpolate

Pair = tuple[int, int]


def _uneven(draw: Draw, room: int, low: int, high: int) -> Pair:
    """A length, and one between `low` and `high` times as long that is no multiple of it."""
    small = draw.between(2, room // low)
    return small, small * draw.between(low, high - 1) + draw.between(1, small - 1)


def _times(draw: Draw, room: int, factor: int) -> Pair:
    small = draw.between(2, room // 2)
    return small, small * factor


RATIOS: dict[str, Callable[[Draw, int], Pair]] = {
    # Kernels take shortcuts at these, and at these most wrong conventions look right.
    "same": lambda draw, room: _times(draw, 2 * room, 1),
    "double": lambda draw, room: _times(draw, room, 2),
    "half": lambda draw, room: _times(draw, room, 2)[::-1],
    "multiple": lambda draw, room: _times(draw, room // 2, draw.between(3, 5)),
    "divisor": lambda draw, room: _times(draw, room // 2, draw.between(3, 5))[::-1],
    # Ratios that are not whole tell conventions apart. Past 2, taps skip or repeat sources.
    "grow": lambda draw, room: _uneven(draw, room, 1, 2),
    "shrink": lambda draw, room: _uneven(draw, room, 1, 2)[::-1],
    "grow-far": lambda draw, room: _uneven(draw, room, 2, 7),
    "shrink-far": lambda draw, room: _uneven(draw, room, 2, 7)[::-1],
    # A length of 1 divides by zero with aligned corners, and leaves no neighbour.
    "from-one": lambda draw, room: (1, draw.between(1, room)),
    "to-one": lambda draw, room: (draw.between(2, room), 1),
}


@dataclass(frozen=True)
class Variant:
    """One mode with or without antialias, in one cell."""

    draw: Draw
    antialias: bool

    @property
    def mode(self) -> str:
        return self.draw.cell.mode

    @property
    def counts(self) -> list[int]:
        """The numbers of resized axes that the mode takes."""
        return [rank - 2 for rank in MODES[self.mode].ranks]

    @property
    def places(self) -> list[Pair]:
        """Each resized axis of each rank, as (count of axes, which)."""
        return [(count, axis) for count in self.counts for axis in range(count)]

    @property
    def corners(self) -> tuple[bool | None, ...]:
        return (None, True) if MODES[self.mode].interpolates and self.mode != "lanczos" else (None,)

    @property
    def copies(self) -> bool:
        return self.mode.startswith("nearest") and not self.draw.backward

    @cached_property
    def is_valid(self) -> bool:
        """Whether PyTorch has it in the cell's dtype."""
        shape, dtype = (1,) * (self.counts[0] + 2), DTYPES[self.draw.cell.dtype]
        call = Interpolate(size=2, mode=self.mode, antialias=self.antialias)
        ruling = call.ruling(shape, shape, dtype, backward=self.draw.backward)
        return ruling.standing is Standing.VALID

    def call(self, corners: bool | None = None, **options: Any) -> Interpolate:
        if corners is None and MODES[self.mode].interpolates:
            corners = self.draw.pick((None, False))
        return Interpolate(
            mode=self.mode, align_corners=corners, antialias=self.antialias, **options
        )

    def room(self, count: int) -> int:
        return (24, 12, 7)[count - 1] * (1 + self.draw.round % (3 if count < 3 else 2))

    def pairs(self, count: int, ratio: str | None = None, room: int = 6) -> list[Pair]:
        """Small pairs, all different if a few tries can make them so."""
        for _ in range(4):
            ratios = [ratio or self.draw.pick(("grow", "shrink")) for _ in range(count)]
            pairs = [RATIOS[each](self.draw, room) for each in ratios]
            if len({n for n, _ in pairs}) == len({m for _, m in pairs}) == count:
                break
        return pairs

    def around(self, place: Pair, pair: Pair) -> Sequence[Pair]:
        """The pair on one axis, and very small ones on the others."""
        return put(self.pairs(place[0], room=3), place[1], pair)

    def case(
        self,
        leading: Shape,
        pairs: Sequence[Pair],
        corners: bool | None = None,
        spelling: str = "size",
        **details: Any,
    ) -> Case:
        if spelling == "size":
            call = self.call(corners, size=tuple(m for _, m in pairs))
        else:
            scales = tuple(self._scale(n, m, spelling == "whole-scale") for n, m in pairs)
            recompute = spelling == "recompute" or self.draw.pick((None, None, False))
            call = self.call(corners, scale_factor=scales, recompute_scale_factor=recompute)
        return self.draw.case((*leading, *(n for n, _ in pairs)), call, **details)

    def _scale(self, n: int, m: int, whole: bool) -> float:
        if whole:
            return m / n if int(n * (m / n)) == m else math.nextafter(m / n, math.inf)
        return round((m + self.draw.between(2, 8) / 10) / n, len(str(n)) + 1)


def variants(draw: Draw) -> list[Variant]:
    flags = [] if draw.cell.mode == "lanczos" else [False]
    if draw.cell.mode in ANTIALIASED:
        flags.append(True)
    return [Variant(draw, antialias) for antialias in flags]
