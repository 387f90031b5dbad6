"""The cases that a selection gives one target, cell by cell."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from opconform.conformance import matrix
from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.cases.ids import case_id, fingerprint, parse_case
from opconform.conformance.selection import exportable, samples
from opconform.conformance.selection.sampling import lasting_sample, sample
from opconform.conformance.selection.selection import NO_TIER, Selection
from opconform.conformance.selection.spending import Scout, spend
from opconform.spec.operators import OPERATORS


def _by_cell(cases: Iterable[Case]) -> dict[Cell, list[Case]]:
    cells: dict[Cell, list[Case]] = {}
    for case in cases:
        cells.setdefault(case.cell, []).append(case)
    return cells


@dataclass(frozen=True)
class Batch:
    """The selected cases of a cell, by the name of their lot. A `partial` one lacks some."""

    cell: Cell
    lots: dict[str, list[Case]]
    partial: bool = False

    @property
    def cases(self) -> list[Case]:
        return [case for lot in self.lots.values() for case in lot]

    @cached_property
    def ids(self) -> list[str]:
        return list(map(case_id, self.cases))

    def narrowed(self, keep: Callable[[Case], bool], whole: bool) -> "Batch":
        kept = {name: some for name, lot in self.lots.items() if (some := list(filter(keep, lot)))}
        if whole:
            return Batch(self.cell, {name: self.lots[name] for name in kept})
        shorter = any(len(lot) < len(self.lots[name]) for name, lot in kept.items())
        return Batch(self.cell, kept, self.partial or shorter)


class Plan:
    """The selected cases of the operators that a target offers, cell by cell.

    `stated` is the sample that a target too slow for the matrix runs instead of it. `lacking`
    has the selected operators that it does not offer, and `left_out` the user's own cases of those.
    `record` is what a baseline has of the target, and `scout` finds the cases that it declines.
    `sampled` has the ids of each lot of a sample, also of those that -k or a shard leaves out.
    `searched` has the cells in which to search, which a sample does not narrow. A target that
    `converts` gets only those generated cases that a model could make.
    """

    def __init__(
        self,
        selection: Selection,
        operators: Collection[str],
        stated: int | None = None,
        record: samples.Record | None = None,
        scout: Scout | None = None,
        *,
        converts: bool = False,
    ) -> None:
        self._converts = converts
        self._selection, expression = selection, selection.expression
        self._given, self._own = _by_cell(selection.cases), _by_cell(selection.own)
        self._matrix = matrix.cells(
            selection.convention or ("all" if selection.by_convention else None)
        )
        if converts:
            self._matrix = [cell for cell in self._matrix if exportable.has_dtype(cell, expression)]
        self._fixed: dict[Cell, Batch] = {}
        self.sampled_from: int | None = None
        self.sampled: dict[str, list[str]] = {}
        own = [c for c in self._own if OPERATORS[c.op].witnessed != selection.by_convention]
        self.cells = [
            cell
            for cell in self._given or dict.fromkeys([*self._matrix, *own])
            if expression is None or expression.may_match(cell)
        ]
        self.lacking = sorted({cell.op for cell in self.cells} - set(operators))
        self.cells = [cell for cell in self.cells if cell.op in operators]
        self.searched = [cell for cell in self.cells if selection.search and cell in self._matrix]
        self.left_out = [case for case in selection.given() if case.op not in operators]
        count = selection.sample or stated
        if selection.cases:
            if selection.sample:
                self._sample(selection.sample)
        elif count and selection.tier != NO_TIER:
            if chosen := samples.choose(selection, count, record):
                self._spend(chosen, count, scout)
            elif stated:
                self._stand_in(count, operators)
            else:
                self._sample(count)

    def _lot(self, cell: Cell, *origin: str) -> str:
        seed = [f"seed {self._selection.seed}"] if self._selection.seed else []
        prefix = ", ".join([*origin, *seed])
        return " ".join(filter(None, [prefix and f"{prefix}:", *cell]))

    def _cases(self, cell: Cell, tier: str) -> list[Case]:
        cases = matrix.cases(cell, tier, self._selection.seed)
        return list(filter(exportable.is_exportable, cases)) if self._converts else cases

    def _drawn(self, cell: Cell) -> dict[str, list[Case]]:
        """What `full` adds is a lot of its own, so that one baseline serves both tiers."""
        tier = self._selection.tier
        if cell not in self._matrix or tier == NO_TIER:
            return {}
        cases = self._cases(cell, tier)
        if tier == "quick":
            return {self._lot(cell): cases}
        if tier != "full":
            return {self._lot(cell, tier): cases}
        quick = len(self._cases(cell, "quick"))
        return {self._lot(cell): cases[:quick], self._lot(cell, tier): cases[quick:]}

    def _replayed(self, cell: Cell) -> dict[str, list[Case]]:
        given = {case_id(case): case for case in self._given[cell]}
        lots = {}
        for name, lot in (self._drawn(cell) if self._selection.whole else {}).items():
            if found := given.keys() & map(case_id, lot):
                lots[name] = lot
                given = {id: case for id, case in given.items() if id not in found}
        return lots | {id: [case] for id, case in given.items()}

    def _matching(self, batch: Batch) -> Batch:
        expression = self._selection.expression
        if expression is None or expression.matches_all(batch.cell):
            return batch.narrowed(lambda case: True, self._selection.whole)
        return batch.narrowed(expression.matches, self._selection.whole)

    def _generated(self, cell: Cell) -> Batch:
        if cell not in self._fixed:
            lots = self._replayed(cell) if self._given else self._drawn(cell)
            return self._matching(Batch(cell, lots))
        return self._fixed[cell]

    def _pick(self, batches: list[Batch], count: int, whole: bool) -> list[Batch]:
        every = [case for batch in batches for case in batch.cases]
        if count >= len(every):
            return batches
        draw = lasting_sample if self._selection.whole else sample
        chosen = set(draw(every, count, self._selection.seed))
        picked = [batch.narrowed(chosen.__contains__, whole) for batch in batches]
        if sum(len(batch.cases) for batch in picked) < len(every):
            self.sampled_from = len(every)
        return picked

    def _fix(self, batches: Iterable[Batch]) -> None:
        self._fixed = {batch.cell: batch for batch in batches}
        self.cells = [cell for cell in self.cells if self.batch(cell).lots]

    def _sample(self, count: int) -> None:
        self._fix(self._pick(list(map(self._generated, self.cells)), count, self._selection.whole))

    def _spend(self, chosen: samples.Sample, count: int, scout: Scout | None) -> None:
        expression = self._selection.expression
        drawn = (case for cell in self.cells for lot in self._drawn(cell).values() for case in lot)
        every = [case for case in drawn if expression is None or expression.matches(case)]
        if chosen.ids:
            cases = list(map(parse_case, chosen.ids))
        elif count < len(every):
            spent = spend(every, count, self._selection.seed, scout)
            cases = [case for case in every if case in spent]
        elif self._selection.whole:
            cases = every
        else:
            return
        self.sampled_from = len(every) if len(cases) < len(every) else None
        batches = {cell: Batch(cell, {}) for cell in self.cells}
        for cell, lot in _by_cell(cases).items():
            name = " ".join(filter(None, [f"{chosen.name}:", *cell]))
            self.sampled[name] = list(map(case_id, lot))
            batches[cell] = self._matching(Batch(cell, {name: lot}))
        self._fix(batches.values())

    def _stand_in(self, count: int, operators: Collection[str]) -> None:
        """The sample that edition 1 pinned. It is the same whatever -k says, which comes second."""
        every = [Batch(cell, self._drawn(cell)) for cell in self._matrix if cell.op in operators]
        origin = f"{count} of {self._selection.tier}"
        self._fix(
            self._matching(Batch(batch.cell, {self._lot(batch.cell, origin): batch.cases}))
            for batch in self._pick(every, count, whole=False)
        )

    def keep_shard(self, index: int, count: int) -> str:
        """Gives a digest of the cases of all shards. The largest cell goes to the emptiest."""
        sizes, digest = {}, 0
        for cell in self.cells:
            ids = self.batch(cell).ids
            sizes[cell] = len(ids)
            digest ^= fingerprint(" ".join(ids))
        loads, mine = [0] * count, set()
        for cell in sorted(filter(sizes.get, sizes), key=lambda cell: (-sizes[cell], cell)):
            emptiest = loads.index(min(loads))
            loads[emptiest] += sizes[cell]
            if emptiest == index - 1:
                mine.add(cell)
        # A cell is searched where its other cases run, since they show what is known of it.
        mine.update([cell for cell in self.searched if not sizes.get(cell)][index - 1 :: count])
        self.cells = [cell for cell in self.cells if cell in mine]
        self.searched = [cell for cell in self.searched if cell in mine]
        return f"{digest:016x}"

    def batch(self, cell: Cell) -> Batch:
        batch = self._generated(cell)
        own = {case_id(case): [case] for case in self._own.get(cell, ())}
        return Batch(cell, batch.lots | self._matching(Batch(cell, own)).lots, batch.partial)

    def names(self, operator: str) -> bool:
        """Whether the user asked for this very operator or its forward one, by -k or by an id."""
        expression, names = self._selection.expression, {operator, OPERATORS[operator].gradient_of}
        if any(case.op == operator for case in self._selection.cases):
            return True
        return expression is not None and any(map(expression.names, names))

    def cases(self, cell: Cell) -> list[Case]:
        return self.batch(cell).cases

    def has_cases(self, cell: Cell) -> bool:
        """No cell of PyTorch's functions is empty, so one that is taken whole is not drawn."""
        expression = self._selection.expression
        is_narrowed = self._given or self._converts or cell in self._fixed
        is_whole = not is_narrowed and (expression is None or expression.matches_all(cell))
        is_drawn = self._selection.tier in matrix.TIERS and cell in self._matrix
        if is_whole and is_drawn and OPERATORS[cell.op].witnessed:
            return True
        return bool(self.cases(cell))

    def first_cases(self, operator: str) -> list[Case]:
        """Those of the operator's first cell."""
        return next((self.cases(cell) for cell in self.cells if cell.op == operator), [])

    def batches(self) -> Iterator[list[Case]]:
        return map(self.cases, self.cells)

    def modes(self, operator: str) -> set[str]:
        """Up to two of the modes that have a selected case."""
        found: set[str] = set()
        for cell in self.cells:
            if cell.op == operator and cell.mode not in found and len(found) < 2:
                found |= {cell.mode} if self.has_cases(cell) else set()
        return found
