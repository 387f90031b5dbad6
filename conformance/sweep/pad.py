"""The sweep of a pad: every length with every amount."""

from dataclasses import dataclass, replace

from opconform.conformance.cases.case import Case
from opconform.conformance.sweep.mode import PLAIN, Pairing, SweepMode, Variant
from opconform.spec.answers import Standing
from opconform.spec.pad.call import MODES, Pad


@dataclass(frozen=True)
class PadMode(SweepMode):
    """(1, 2, length), padded by the amount before, and then after.

    The other side gets 1 where it can, since a crop matters most to what is read beside it. Any
    further spatial axis has length 2, and is padded by nothing.
    """

    mode: str
    variant: Variant = PLAIN
    op = "pad"
    pairing = Pairing("amount", " by ", signed=True)

    def _case(self, n: int, sides: tuple[int, int], data: str = "noise") -> Case:
        variant, dims = self.variant, self.variant.dims or 1
        amounts = sum(reversed(variant.along(dims, sides, (0, 0))), tuple[int, ...]())
        shape = (1, 2, *variant.along(dims, n, 2))
        return Case(self.op, variant.dtype, shape, Pad(amounts, self.mode), data=data)

    def _other_side(self, n: int, amount: int) -> int | None:
        """None for an amount that has no answer."""
        for other in (1, 0) if n > 1 else (0,):
            standing = self._case(n, (amount, other)).ruling.standing
            if standing in (Standing.VALID, Standing.OPTIONAL):
                return other
        return None

    def cases(self, n: int, amount: int) -> list[Case]:
        if (other := self._other_side(n, amount)) is None:
            return []
        return [
            self._case(n, sides, data)
            for data in self.variant.copied_data
            for sides in ((amount, other), (other, amount))
        ]

    def seconds(self, first: int, limit: int) -> list[int]:
        amounts = range(-first, limit + 1)
        return [amount for amount in amounts if self._other_side(first, amount) is not None]

    def varied(self, variant: Variant) -> SweepMode | None:
        fitted = variant.fitted((1, 2, 3))
        return replace(self, variant=fitted) if fitted else None


def modes() -> dict[str, SweepMode]:
    return {name: PadMode(name) for name in MODES}
