"""A mode of a sweep: what it runs for one pair of numbers."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeAlias

from opconform.conformance.cases.case import Case
from opconform.conformance.judging.judge import Judge

# Takes a mode, an input length and the limit. Gives the second numbers that must be judged in full.
QuickPass: TypeAlias = Callable[[Judge, tuple[Any, int, int]], list[int]]


class Pairing(NamedTuple):
    """How reports show a pair. `second` names its second number, which may be `signed`."""

    second: str = "out"
    between: str = " -> "
    signed: bool = False


class SweepMode:
    """A subclass is a frozen dataclass. The first number of a pair is an input length."""

    op: ClassVar[str]
    pairing: ClassVar[Pairing] = Pairing()

    def cases(self, first: int, second: int, /) -> list[Case]:
        raise NotImplementedError

    def seconds(self, first: int, limit: int) -> list[int]:
        """The numbers that are paired with this input length."""
        return list(range(1, limit + 1))
