"""The sweep of a pad: every length with every amount."""

from dataclasses import dataclass

from opconform.conformance.cases.case import Case
from opconform.conformance.sweep.mode import Pairing, SweepMode
from opconform.spec.answers import Standing
from opconform.spec.pad.call import MODES, Pad


@dataclass(frozen=True)
class PadMode(SweepMode):
    """float32 (1, 2, length), padded by the amount before, and then after.

    The other side gets 1 where it can, since a crop matters most to what is read beside it.
    """

    mode: str
    op = "pad"
    pairing = Pairing("amount", " by ", signed=True)

    def cases(self, n: int, amount: int) -> list[Case]:
        """None for an amount that has no answer."""
        for other in (1, 0) if n > 1 else (0,):
            calls = (Pad((amount, other), self.mode), Pad((other, amount), self.mode))
            cases = [Case(self.op, "float32", (1, 2, n), call) for call in calls]
            if cases[0].ruling.standing in (Standing.VALID, Standing.OPTIONAL):
                return cases
        return []

    def seconds(self, first: int, limit: int) -> list[int]:
        return [amount for amount in range(-first, limit + 1) if self.cases(first, amount)]


def modes() -> dict[str, SweepMode]:
    return {name: PadMode(name) for name in MODES}
