"""The choices that every family's fresh cases share: lengths, layouts and data."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from opconform.conformance.cases.case import EARLIER_CALLS, PAGES, Case
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw
from opconform.spec.dtypes import Shape
from opconform.spec.operator import Call
from opconform.spec.operators import OPERATORS

T = TypeVar("T")

# Ranges of the base-2 logarithm of a case's room, with their odds. Up to the end of the second, a
# case costs about as much as an empty one. Each later range gets about a quarter of the time.
_ROOMS = {(4, 8): 17, (8, 12): 44, (12, 15): 29, (15, 17.5): 8.5, (17.5, 20): 1.5}
# The odds of the batch, of the channels and of an axis that a call works along to be long.
_BATCH, _CHANNELS, _WORKED = 0.8, 1.5, 2.5
_STRIDED = (*axes.LAYOUTS[2:], *axes.OFFSETS[2:])
_OUTS = (*axes.OUTS, *axes.OFFSETS[2:])
_KINDS = ("index", "constant", "contrast", "sparse", "slope")
_FLOAT_KINDS = ("wide", "signed", "large", "tiny")


def any_room(rng: random.Random) -> int:
    ((low, high),) = rng.choices(list(_ROOMS), list(_ROOMS.values()))
    return int(2 ** rng.uniform(low, high))


@dataclass(frozen=True, kw_only=True)
class Fresh(Draw):
    """The source of one case, whose input and result may each have about `room` elements."""

    room: int

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def weighted(self, odds: Mapping[T, float]) -> T:
        return self.rng.choices(list(odds), list(odds.values()))[0]

    def length(self, most: int, least: int = 1) -> int:
        """On a log scale, and often at or beside a power of two or a multiple of a vector."""
        most = max(most, 1)
        length = int(2 ** self.rng.uniform(math.log2(max(least, 1)), math.log2(most + 1)))
        way = self.rng.random()
        if way < 0.3:
            length = 2 ** round(math.log2(length)) + self.pick((-1, 0, 0, 1, 1, 2))
        elif way < 0.45:
            width = self.pick((2, 3, 4, 4, 8, 8, 10, 16, 32, 64))
            length = (
                length // width * width + self.pick((0, 0, 0, 1, -1)) if length > width else length
            )
        # Just past a power of two is worth a little more than the room.
        return length if 1 <= length <= most + most // 2 else most

    def _all_grown(self, room: int, odds: Sequence[float]) -> Shape:
        """Every axis gets a random share of the room's logarithm."""
        evenness = self.pick((0.5, 1, 2.5))
        shares = [self.rng.gammavariate(each * evenness, 1) + 1e-9 for each in odds]
        aims = (room ** (share / sum(shares)) for share in shares)
        return tuple(self.length(round(1.2 * aim), round(0.7 * aim)) for aim in aims)

    def _few_grown(self, room: int, odds: Sequence[float]) -> Shape:
        """One or two axes get the room, and the others stay short."""
        order = sorted(range(len(odds)), key=lambda at: self.rng.expovariate(odds[at]))
        long, lengths = self.pick((1, 1, 2)), [1] * len(odds)
        for at in order[long:]:
            short = self.weighted({1: 8 / odds[at] ** 2, 2: 6, 3: 5, 4: 2, 5: 1, 7: 0.5})
            lengths[at] = min(short, max(room // 4, 1))
            room //= lengths[at]
        for at in reversed(order[:long]):
            # The last one mostly takes what is left, or a large room would go unused.
            fills = at == order[0] and self.chance(0.8)
            lengths[at] = self.length(room, room // 3 if fills else 1)
            room = max(room // lengths[at], 1)
        return tuple(lengths)

    def lengths(self, count: int, room: int | None = None, odds: Sequence[float] = ()) -> Shape:
        """Their product is about the room. Any of them may be long, or all together.

        `odds` makes some axes likelier than others to be the long ones.
        """
        grown = self._all_grown if self.chance(0.6) else self._few_grown
        return grown(room or self.room, odds or [1] * count)

    def shape(self, leading: int, worked: int) -> Shape:
        """Axes of batch and channels, and then those that the call works along."""
        if not self.chance(0.2):
            odds = [_CHANNELS if at == leading - 1 else _BATCH for at in range(leading)]
            return self.lengths(leading + worked, odds=[*odds, *[_WORKED] * worked])
        # An image, a sound or a volume: few planes, and each of them large.
        planes = [self.pick((1, 1, 2)) for _ in range(leading)]
        if leading:
            planes[-1] = self.pick((1, 2, 3, 3, 4))
        room = max(self.room // math.prod(planes), 4)
        return (*planes, *self._all_grown(room, [4] * worked))

    def layout(self) -> str:
        return self.weighted({"dense": 7, "channels-last": 4, self.pick(_STRIDED): 9})

    def data(self, *more: str) -> str:
        """A kind that has only finite values, or one of `more`, which only floats have."""
        kinds = (*_KINDS, *_FLOAT_KINDS, *more, *more) if self.is_float else _KINDS
        return "noise" if self.chance(0.55) else self.pick(kinds)

    def case(self, shape: Sequence[int], call: Call, **details: Any) -> Case:
        """Draws each of the case's details that is not given."""
        operator, drawn = OPERATORS[self.cell.op], dict[str, str]()
        if operator.operands:
            drawn |= {"layout": self.layout(), "data": self.data()}
        if operator.backward and "x" in operator.operands:
            drawn["x_layout"] = self.layout()
        if not operator.in_place and self.chance(0.5):
            alike = drawn.get("layout") in _OUTS and self.chance(0.5)
            drawn["out"] = drawn["layout"] if alike else self.pick(_OUTS)
        if self.chance(0.1):
            drawn["after"] = self.pick(EARLIER_CALLS)
        case = super().case(shape, call, **(drawn | details))
        if "page" not in details and self.chance(0.1) and all(case.shape + case.forward_shape):
            return replace(case, page=self.pick(PAGES))
        return case
