"""Counting one target's verdicts. No case is kept."""

from collections import Counter, defaultdict

from opconform.conformance.cases import Case, Cell
from opconform.conformance.diagnosis.finding import Part
from opconform.conformance.ids import case_id
from opconform.conformance.judge import Judgement, Verdict
from opconform.conformance.record import VERDICTS, CellCounts, Group


def size(case: Case) -> tuple[bool, int, str]:
    """The order in which cases make good examples."""
    return not case.elements or 0 in case.shape, case.elements, case_id(case)


class Groups:
    """A count and the smallest case for each operator and reason."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._smallest: dict[tuple[str, str], tuple[bool, int, str]] = {}

    def add(self, case: Case, reason: str) -> None:
        key, own = (case.op, reason), size(case)
        self._counts[key] += 1
        self._smallest[key] = min(self._smallest.get(key, own), own)

    def listed(self) -> list[Group]:
        return [
            Group(op=op, reason=reason, cases=count, smallest=self._smallest[op, reason][-1])
            for (op, reason), count in sorted(self._counts.items())
        ]


class Tally:
    def __init__(self) -> None:
        self._cells: defaultdict[Cell, Counter[str]] = defaultdict(Counter)
        self.parts: list[Part] = []
        self.computed_in: set[Cell] = set()
        self.excused, self.unsupported, self.departures = Groups(), Groups(), Groups()
        self.computed = self.compared = self.identical = self.nan_bits_changed = 0
        self.worst_of_bound = 0.0

    def add(self, case: Case, judgement: Judgement) -> None:
        verdict = judgement.verdict
        self._cells[case.cell][verdict.value] += 1
        self.computed += judgement.computed
        self.compared += judgement.identical is not None
        self.identical += bool(judgement.identical)
        self.nan_bits_changed += judgement.nan_bits_changed
        self.worst_of_bound = max(self.worst_of_bound, judgement.of_bound)
        if judgement.departure:
            self.departures.add(case, judgement.departure)
        if judgement.computed or judgement.fails:
            self.computed_in.add(case.cell)
        if verdict is Verdict.EXCUSED:
            self.excused.add(case, judgement.rule)
        elif verdict is Verdict.UNSUPPORTED:
            self.unsupported.add(case, judgement.detail)

    @property
    def counts(self) -> dict[str, int]:
        return {
            verdict: sum(cell[verdict] for cell in self._cells.values()) for verdict in VERDICTS
        }

    @property
    def cells(self) -> list[CellCounts]:
        return [
            CellCounts(op=op, mode=mode, dtype=dtype, counts=dict(sorted(counts.items())))
            for (op, mode, dtype), counts in sorted(self._cells.items())
        ]
