"""A mode of a sweep as a cell of a run, so that the gate of `check` can hold it to a baseline."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import xor

from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.cases.ids import case_id, fingerprint
from opconform.conformance.diagnosis.finding import Example, Explanation, Part
from opconform.conformance.judging import verdict as verdicts
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.results import tally
from opconform.conformance.results.pins import Lot
from opconform.conformance.results.record import CellCounts
from opconform.conformance.selection.plan import Batch
from opconform.conformance.sweep.mode import AXES, Pair, SweepMode
from opconform.conformance.sweep.pairs import Judged, Outcome, Result, cases_of
from opconform.conformance.workers.lane import Loss

_SUMMARIES = {
    Verdict.FAIL: "some pairs of {key} diverge",
    Verdict.CRASH: "some pairs of {key} crash",
    Verdict.TIMEOUT: "some pairs of {key} hang",
    Verdict.NOT_RUN: "some pairs of {key} were given up",
}


def recorded_name(target: str, *, strict: bool) -> str:
    """A baseline keeps a target's sweeps apart from its checks, and strict ones from the rest."""
    return f"{target} (strict sweep)" if strict else f"{target} (sweep)"


def _mark(count: int, names: Iterable[str]) -> str:
    return f"{count} {reduce(xor, map(fingerprint, names), 0) % 2**32:08x}"


def _of_loss(loss: Loss | None) -> Judgement:
    if loss is None:
        return verdicts.not_run()
    if loss.hung:
        return verdicts.of_hang(loss.how, ())
    return verdicts.of_crash(loss.how, (), needs_earlier=False)


@dataclass
class Pinned:
    """What a baseline must know of one mode. A case that plainly passes is only counted."""

    key: str
    mode: SweepMode
    limit: int
    convention: str | None
    # The number of pairs, if they are a sample.
    sample: int = 0
    _notable: list[Judged] = field(default_factory=list)
    _unsupported: list[str] = field(default_factory=list)

    def add(self, pair: Pair, result: Result) -> None:
        if isinstance(result, Outcome):
            self._notable += result.notable
            if result.verdict is Verdict.UNSUPPORTED:
                self._unsupported.append(f"{pair} {result.computed}")
            return
        self._notable.append((cases_of(self.mode, pair)[0], _of_loss(result)))

    @property
    def _cell(self) -> Cell:
        return Cell(self.mode.op, self.key, self.mode.variant.dtype)

    @property
    def _lot(self) -> str:
        """Each limit and each form of call has pins of its own."""
        variant = self.mode.variant
        origin = [
            f"sweep to {self.limit}",
            self.convention and f"against {self.convention}",
            variant.dims and f"in {variant.dims}-D",
            variant.axis != AXES[0] and f"along the {variant.axis}",
            variant.scales and "by scales",
            self.sample and f"on {self.sample} pairs",
        ]
        prefix = " ".join(str(word) for word in origin if word)
        return f"{prefix}: {self.mode.op} {self.key} {variant.dtype}"

    def _part(self, verdict: Verdict, cases: list[Case]) -> Part:
        """A sweep runs no diagnosis, so the mode stands where a cause would."""
        smallest = min(cases, key=tally.size)
        summary = _SUMMARIES[verdict].format(key=self.key)
        why = Explanation(self.key, summary, mechanism=self.mode.op)
        example = Example(id=case_id(smallest), elements=smallest.elements, detail="")
        return Part.bare(self._cell, verdict.value, why, len(cases), example)

    def cell(self, pairs: int, computed: int) -> CellCounts:
        """Given the number of the mode's pairs, and of those that the target computed."""
        # One pair stands for all the others: its ids change if what a pair runs ever does.
        first = cases_of(self.mode, (self.limit, self.mode.seconds(self.limit, self.limit)[0]))
        judged = [*self._notable, (replace(first[0]), verdicts.plain_pass())]
        cases, judgements = [case for case, _ in judged], [each for _, each in judged]
        failing = defaultdict(list)
        for place, judgement in enumerate(judgements):
            if judgement.fails:
                failing[judgement.verdict].append(place)
        parts = [(self._part(v, [cases[at] for at in its]), its) for v, its in failing.items()]
        batch = Batch(self._cell, {self._lot: cases})
        cell = tally.cell_run(batch, judgements, parts)

        declined = _mark(len(self._unsupported), self._unsupported) if computed else "all"
        marks = _mark(pairs, map(case_id, first)), declined if self._unsupported else ""

        def of_every_pair(lots: dict[str, Lot]) -> dict[str, Lot]:
            return {n: replace(lot, ran=marks[0], unsupported=marks[1]) for n, lot in lots.items()}

        counts = {verdict.value: len(places) for verdict, places in failing.items()}
        return replace(
            cell,
            counts=counts | {"unsupported": len(self._unsupported)},
            computed=computed,
            lots=of_every_pair(cell.lots),
            earlier=[replace(each, lots=of_every_pair(each.lots)) for each in cell.earlier],
        )
