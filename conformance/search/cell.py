"""The search of one cell: its fresh cases, and what has come of them so far."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.diagnosis.finding import Part
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.matrix.search import Stream
from opconform.conformance.results import tally
from opconform.conformance.results.record import CellCounts, Share
from opconform.conformance.search.seen import Faults
from opconform.spec.answers import Standing

Judged = tuple[Case, Judgement]
Diagnose = Callable[[Sequence[Case], Sequence[Judgement]], list[tuple[Part, list[int]]]]

# The dtypes for which kernels have code of their own get most of the cases.
_WEIGHTS = {"float32": 4.0, "float16": 2.0, "bfloat16": 2.0, "float64": 1.5, "uint8": 3.0}
# What a call that PyTorch refuses is worth, beside one that it has.
_OPTIONAL_WORTH = 0.4
# A cell that yields nothing keeps this share of its cases, since that may have been chance.
_LEAST_WORTH = 0.02
# A cell that has shown a new fault keeps this share, so that the others get to show theirs.
_WORTH_IF_FOUND = 0.2
# The draws that a case may take before -k and the target's parameters admit one.
_TRIES = 10
# Failures that are likely to be those of a fault already shown are diagnosed this many together.
_BATCH = 40
# The passing cases that a diagnosis gets for comparison.
_PASSING = 60


def weight(cell: Cell) -> float:
    return _WEIGHTS.get(cell.dtype, 1.0)


class CellSearch:
    """`admits` says which fresh cases are selected, and can be put to the target."""

    def __init__(self, cell: Cell, seed: int, admits: Callable[[Case], bool], faults: Faults):
        self._cell, self._admits, self._faults = cell, admits, faults
        self._stream = Stream(cell, seed)
        self._is_suspect = faults.has_any(cell)
        self._asked, self._worth, self._has_found = 0, 0.0, False
        self._failures: list[Judged] = []
        self._passing: deque[Judged] = deque(maxlen=_PASSING)
        self.counts: CellCounts | None = None

    @property
    def weight(self) -> float:
        """Its odds of the next case, by what its cases have been worth so far."""
        worth = max((self._worth + 1) / (self._asked + 1), _LEAST_WORTH)
        return weight(self._cell) * worth * (_WORTH_IF_FOUND if self._has_found else 1)

    def draw(self, count: int, most_elements: int) -> list[Case]:
        """Up to this many."""
        cases: list[Case] = []
        for _ in range(count * _TRIES):
            case = self._stream.draw()
            if case and case.elements <= most_elements and self._admits(case):
                cases.append(case)
            if len(cases) == count:
                break
        self._asked += count
        return cases

    def _count(self, judged: Sequence[Judged], shares: Sequence[Share] = ()) -> None:
        if judged:
            self.counts = tally.searched(self.counts, self._cell, judged, shares)

    def take(self, judged: Sequence[Judged]) -> None:
        """A failure is counted once it is known which fault it is of."""
        for case, judgement in judged:
            if judgement.computed or judgement.fails:
                self._worth += 1 if case.ruling.standing is Standing.VALID else _OPTIONAL_WORTH
        passing = [each for each in judged if not each[1].fails]
        self._passing += passing
        self._count(passing)
        for case, judgement in (each for each in judged if each[1].fails):
            if part := self._faults.foretelling(judgement.instead or case, judgement):
                self._count([(case, judgement)], [_share(part, [case], repeats=True)])
            else:
                self._failures.append((case, judgement))

    def is_due(self, at_end: bool) -> bool:
        """Whether to diagnose now. A first failure does not wait, as the run may be stopped."""
        can_wait = (self._is_suspect or self._has_found) and not at_end
        return len(self._failures) >= (_BATCH if can_wait else 1)

    def _causes(
        self, failures: list[Judged], diagnose: Diagnose
    ) -> list[tuple[Part, list[Judged]]]:
        judged = [*failures, *self._passing]
        causes = diagnose([j.instead or case for case, j in judged], [j for _, j in judged])
        return [(part, [judged[place] for place in places]) for part, places in causes]

    def diagnose(self, diagnose: Diagnose) -> None:
        failures, self._failures = self._failures, []
        apart: list[Judged] = []
        for part, judged in self._causes(failures, diagnose):
            if same := self._faults.same_fault(part):
                alike: list[Judged] = []
                for case, judgement in judged:
                    fits = self._faults.could_be_of(same, part, judgement.instead or case)
                    (alike if fits else apart).append((case, judgement))
                self._count(alike, [_share(same[0], [c for c, _ in alike], repeats=True)])
            else:
                self._has_found = True
                self._count(judged, [_share(part, [c for c, _ in judged])])
        for part, judged in self._causes(apart, diagnose) if apart else ():
            self._has_found = True
            self._count(judged, [_share(part, [c for c, _ in judged], apart=True)])


def _share(part: Part, cases: Sequence[Case], repeats: bool = False, apart: bool = False) -> Share:
    return Share(
        part=replace(part, cases=len(cases)),
        layouts=dict(Counter(case.layout for case in cases)),
        pins={},
        repeats=repeats,
        apart=apart,
    )
