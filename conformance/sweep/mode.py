"""A mode of a sweep: what it runs for one pair of numbers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

from opconform.conformance.cases.case import Case
from opconform.conformance.judging.judge import Judge
from opconform.spec.dtypes import DTYPES

T = TypeVar("T")
Pair: TypeAlias = tuple[int, int]
# Takes a mode, an input length and the limit. Gives the second numbers that must be judged in full.
QuickPass: TypeAlias = Callable[[Judge, tuple[Any, int, int]], list[int]]

# From the last axis of an array inward.
AXES = ("width", "height", "depth")


def smallness(pair: Pair) -> tuple[int, int, int]:
    return max(map(abs, pair)), sum(map(abs, pair)), pair[0]


class Pairing(NamedTuple):
    """How reports show a pair. `second` names its second number, which may be `signed`.

    Where that number is a code, `spell` writes it out, and `legend` says how to read that.
    """

    second: str = "out"
    between: str = " -> "
    signed: bool = False
    spell: Callable[[int], str] = str
    legend: str = ""

    def text(self, pair: Pair) -> str:
        return f"{pair[0]}{self.between}{self.spell(pair[1])}"


@dataclass(frozen=True, kw_only=True)
class Variant:
    """The form of a sweep's calls. `dims` counts their spatial axes, and `axis` is the swept one.

    With `scales`, an output length is asked for by a factor.
    """

    dtype: str = "float32"
    scales: bool = False
    axis: str = AXES[0]
    dims: int | None = None

    @property
    def place(self) -> int:
        """That of the swept axis, counted from the last."""
        return AXES.index(self.axis)

    def fitted(self, possible: Iterable[int], *, has_scales: bool = False) -> "Variant | None":
        """With the first of these numbers of spatial axes that suits it, if any does."""
        for dims in possible:
            if dims > self.place and self.dims in (None, dims):
                return replace(self, dims=dims, scales=self.scales and has_scales)
        return None

    def along(self, dims: int, swept: T, other: T) -> tuple[T, ...]:
        """An entry for each spatial axis."""
        return (*[other] * (dims - 1 - self.place), swept, *[other] * self.place)

    @property
    def copied_data(self) -> tuple[str, ...]:
        """The kinds of data that tell which source a copy has read.

        Noise of few bits has equal neighbours. A ramp never has, but it repeats further on.
        """
        return ("index", "noise") if DTYPES[self.dtype].itemsize <= 2 else ("noise",)

    @property
    def arguments(self) -> list[str]:
        """The words that ask for it on a command line."""
        words = []
        for name in ("dtype", "axis", "dims"):
            if (value := getattr(self, name)) != getattr(PLAIN, name):
                words += [f"--{name}", str(value)]
        return [*words, "--scales"] if self.scales else words


PLAIN = Variant()


class SweepMode:
    """A subclass is a frozen dataclass. The first number of a pair is an input length."""

    pairing: ClassVar[Pairing] = Pairing()
    variant: Variant = PLAIN

    @property
    def op(self) -> str:
        raise NotImplementedError

    @property
    def groups(self) -> tuple[str, ...]:
        """Further names under which --mode selects it."""
        return ()

    def cases(self, first: int, second: int, /) -> list[Case]:
        raise NotImplementedError

    def example(self) -> Case | None:
        """A call that, exported with dynamic lengths, stands for that of any pair."""
        return None

    def seconds(self, first: int, limit: int) -> list[int]:
        """The numbers that are paired with this input length."""
        return list(range(1, limit + 1))

    def varied(self, variant: Variant) -> "SweepMode | None":
        """The mode in that variant, or None if it has no such form."""
        return self if replace(variant, scales=False) == PLAIN else None
