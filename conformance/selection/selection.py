"""What the user asked for: a tier and seed or given ids, narrowed by `-k` and a sample."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from opconform.conformance import matrix
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.selection.keywords import Expression
from opconform.conformance.typed import choice
from opconform.errors import UsageError

# The tier of a run that has only the user's own cases, or only a search.
NO_TIER = "none"


@dataclass(frozen=True)
class Selection:
    """`own` are the user's cases, which join the matrix. `shard` is (I, N), counted from 1.

    With `whole`, a cell that has one selected case is run with all of them, as a baseline needs.
    `search` is the seconds for which fresh cases are drawn after the others.
    """

    tier: str = "quick"
    seed: int = 0
    expression: Expression | None = None
    cases: tuple[Case, ...] = ()
    sample: int | None = None
    convention: str | None = None
    own: tuple[Case, ...] = ()
    shard: tuple[int, int] | None = None
    whole: bool = False
    search: float | None = None

    @property
    def by_convention(self) -> bool:
        """Whether targets are asked for `resize`, as against PyTorch's functions."""
        return bool(self.convention) or any(not case.operator.witnessed for case in self.cases)

    def given(self) -> list[Case]:
        """The selected cases that the user named one by one."""
        own = [case for case in self.own if case.operator.witnessed != self.by_convention]
        named = self.cases or own
        return [case for case in named if self.expression is None or self.expression.matches(case)]

    def drawing(self) -> Iterator[object]:
        """Draws, one at a time, the cells that a run is likely to need. The matrix keeps them."""
        is_drawn = self.tier in matrix.TIERS and not self.cases
        for cell in matrix.cells(self.convention) if is_drawn else ():
            if self.expression is None or self.expression.may_match(cell):
                yield matrix.cases(cell, "quick", self.seed)

    @classmethod
    def parse(
        cls,
        tier: str,
        seed: int,
        keywords: str | None,
        ids: Iterable[str],
        sample: int | None,
        convention: str | None = None,
    ) -> Self:
        """Raises UsageError for keywords or an id that is not well formed."""
        expression = Expression(keywords) if keywords and keywords.strip() else None
        cases = tuple(map(parse_case, dict.fromkeys(ids)))
        if convention is not None:
            choice(convention, matrix.CONVENTION_NAMES, "convention")
        kinds = {case.operator.witnessed for case in cases}
        if True in kinds and (convention or False in kinds):
            raise UsageError("resize by a convention and PyTorch's functions need separate runs")
        return cls(tier, seed, expression, cases, sample, convention)
