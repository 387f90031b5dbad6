"""A check with its diagnosis in this process, which spares each kernel the start of workers."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, cast

from benchmarks.mutation.suites import as_judge
from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.diagnosis import merge
from opconform.conformance.diagnosis.cell import diagnose
from opconform.conformance.diagnosis.finding import Finding, Part
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.judging.witness import Witness
from opconform.conformance.workers.worker import Worker


class Local:
    """Stands in for a Worker. `load` gives kernels that remember nothing."""

    load_seconds = 0.0

    def __init__(self, load: Callable[[], Any], witness: Witness) -> None:
        self._load, self._witness = load, witness
        self.refresh()

    def refresh(self) -> None:
        self._judge = as_judge(self._load(), self._witness)

    @property
    def operators(self) -> Collection[str]:
        return self._judge.target.offer.signatures

    def run(
        self, task: Callable[[Judge, Any], Any], items: Sequence[Any], edition: int
    ) -> list[Any]:
        return [task(self._judge, item) for item in items]

    def judge(self, cases: Sequence[Case]) -> list[Judgement]:
        return self._judge.judgements(cases)

    def fails(self, cases: Iterable[Case]) -> Case | None:
        return next((case for case in cases if self._judge.judgement(case).fails), None)

    def findings(self, cells: dict[Cell, list[Case]]) -> list[Finding]:
        parts: list[Part] = []
        computed = []
        for cell, cases in cells.items():
            judgements = self.judge(cases)
            parts += (part for part, _ in diagnose(cast(Worker, self), cases, judgements))
            if any(each.computed or each.fails for each in judgements):
                computed.append(cell)
        return [finding for finding, _ in merge.findings(parts, computed, [])]
