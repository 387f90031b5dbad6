"""The faults that the matrix showed. A search meets them again, and must tell new ones apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.diagnosis import merge
from opconform.conformance.diagnosis.finding import Part
from opconform.conformance.diagnosis.traits import traits
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.judging.reply import Symptom
from opconform.conformance.results.record import CellCounts, is_vague
from opconform.spec.operators import OPERATORS

# What fewer failures than this have in common is mostly chance.
_MANY = 8
# A fault with this many failures in one cell would show in any cell of which this many cases ran.
_COMMON, _WELL_TRIED = 32, 100


@dataclass(frozen=True)
class Seen:
    """A part of the matrix's findings. A broad one fails most cases that have its traits."""

    part: Part
    symptoms: frozenset[Symptom | None]
    is_broad: bool


def seen_in(
    cases: Sequence[Case], judgements: Sequence[Judgement], causes: Iterable[tuple[Part, list[int]]]
) -> list[Seen]:
    """Those of one cell. `causes` has each part with the places of its cases."""
    tried = zip(cases, judgements, strict=True)
    every, found = None, []
    for part, places in causes:
        if every is None:
            every = [traits(j.instead or case) for case, j in tried if j.computed or j.fails]
        alike = sum(its.issuperset(part.shared) for its in every)
        symptoms = frozenset(judgements[place].symptom for place in places)
        found.append(Seen(part, symptoms, len(places) >= max(_MANY, alike / 2)))
    return found


def _cell(part: Part) -> Cell:
    return Cell(part.op, part.mode, part.dtype)


def _family(part: Part) -> str:
    return OPERATORS[part.op].family


class Faults:
    """`cells` are all that ran before the search."""

    def __init__(self, seen: Iterable[Seen], cells: Iterable[CellCounts]) -> None:
        self._tried = {Cell(c.op, c.mode, c.dtype) for c in cells if c.computed >= _WELL_TRIED}
        self._parts: list[Part] = []
        self._broad: dict[Cell, list[Seen]] = {}
        for each in seen:
            part = each.part
            self._parts.append(part)
            if each.is_broad:
                self._broad.setdefault(_cell(part), []).append(each)
        self._parts.sort(key=lambda part: (part.op, part.mode, part.dtype, part.example.id))

    def has_any(self, cell: Cell) -> bool:
        family = OPERATORS[cell.op].family
        return any((_family(part), part.mode) == (family, cell.mode) for part in self._parts)

    def foretelling(self, case: Case, judgement: Judgement) -> Part | None:
        """The part by which this failure was to be expected, so that it needs no diagnosis."""
        for each in self._broad.get(case.cell, ()):
            if judgement.symptom in each.symptoms and traits(case).issuperset(each.part.shared):
                return each.part
        return None

    def same_fault(self, part: Part) -> list[Part]:
        """The parts of the matrix that would be one finding with this one, its own cell's first."""
        family = [each for each in self._parts if _family(each) == _family(part)]
        merged = (parts for _, parts in merge.findings([*family, part], (), ()))
        fault = next(parts for parts in merged if any(each is part for each in parts))
        others = [each for each in fault if each is not part]
        in_mode = [each for each in others if each.mode == part.mode]
        same = in_mode if in_mode or is_vague(part.explanation) else others
        return sorted(same, key=lambda each: (each.op != part.op, each.dtype != part.dtype))

    def could_be_of(self, same: Sequence[Part], part: Part, case: Case) -> bool:
        """Whether a case of `part` lies where the matrix showed the fault of the parts in `same`.

        Two faults that nothing explains have the same cause, so only this tells them apart.
        """
        if not is_vague(part.explanation) or sum(each.cases for each in same) < _MANY:
            return True
        is_common = any(each.cases >= _COMMON for each in same)
        is_spared = case.cell in self._tried and case.cell not in map(_cell, same)
        if is_common and is_spared and not part.explanation.follows:
            return False
        shared = set.intersection(*(set(each.shared) for each in same))
        return shared & {trait for each in same for trait in each.telling} <= traits(case)
