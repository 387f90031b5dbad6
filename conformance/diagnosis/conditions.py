"""When a fault shows, and when it never does. Each claim is tried on variations of a failure."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from opconform.conformance import matrix
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.layouts import LAYOUTS
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.lab import Lab
from opconform.conformance.diagnosis.traits import CHANNELS, LADDERS, LENGTH, traits, worded
from opconform.conformance.diagnosis.variations import further_operands, with_operand

# Passing cases are evidence once chance would spare them all less often than this.
_CHANCE = 0.001
# A case of up to so many elements is tried in every layout.
_SMALL = 5000


class Facts(NamedTuple):
    traits: frozenset[str]
    hiding: frozenset[str]

    @classmethod
    def of(cls, case: Case) -> "Facts":
        return cls(frozenset(traits(case)), frozenset(family_of(case.op).hiding(case)))


@dataclass(frozen=True)
class Variation:
    """One that was computed. If it `is_close`, it differs from a failure in a single respect."""

    facts: Facts
    fails: bool
    is_close: bool


class Conditions(NamedTuple):
    """The fields of a Part."""

    shared: list[str]
    telling: list[str]
    seen: list[str]
    spared: list[str]


def _rung_below(ladder: str, value: int) -> int:
    return max((rung for rung in LADDERS[ladder] if rung < value), default=value)


def _close(case: Case) -> Iterator[Case]:
    yield from (replace(case, layout="dense"), replace(case, out="dense"))
    yield from (replace(case, data=data) for data in ("noise", "index"))
    yield replace(case, x_data=None)
    for name in further_operands(case):
        yield from (
            with_operand(case, name, layout="dense"),
            with_operand(case, name, data="noise"),
        )
    family = family_of(case.op)
    for at in family.plain_axes(case):
        for length in {1, _rung_below(CHANNELS, case.shape[at])}:
            yield family.with_lengths(case, {at: length})
    rung, shorter = _rung_below(LENGTH, max(case.shape + case.forward_shape, default=0)), case
    for place in range(len(family.dials(case))):
        if (dial := family.dials(shorter)[place]).value > rung:
            shorter = dial.turned(rung)
    yield shorter
    yield from family.other_options(case)


def variations(lab: Lab, case: Case) -> list[Variation]:
    case = replace(case, after=None, page=None)
    if 0 in case.shape + case.forward_shape or not lab.fails(case):
        return []
    others = [(each, True) for each in _close(case)]
    others += [(each, False) for each in family_of(case.op).other_sizes(case)]
    if case.layout != "dense" and case.elements <= _SMALL:
        others += [(replace(case, layout=layout), False) for layout in LAYOUTS]
    return [
        Variation(Facts.of(each), lab.fails(each), is_close)
        for each, is_close in others
        if lab.fails(each) or lab.passes(each)
    ]


def elsewhere(lab: Lab, case: Case) -> list[tuple[str, str]]:
    """The mode and dtype of each neighbouring cell in which the same call fails."""
    own, family = case.cell, family_of(case.op)
    cells = [cell for cell in matrix.cells() if cell.op == own.op]
    others = [replace(case, dtype=cell.dtype) for cell in cells if cell.mode == own.mode]
    others += [family.in_mode(case, cell.mode) for cell in cells if cell.dtype == own.dtype]
    failing = (each.cell for each in others if each.cell != own and lab.fails(each))
    return sorted({(cell.mode, cell.dtype) for cell in failing})


def _is_no_chance(failed: int, passed: int, spared: int) -> bool:
    """Fisher's test: of some cases so many failed and passed, and of others all were spared."""
    return (
        math.comb(failed + passed, failed) / math.comb(failed + passed + spared, failed) < _CHANCE
    )


def _telling(
    shared: frozenset[str], passing: Sequence[Facts], close: Iterable[Facts], failed: int
) -> set[str]:
    """The traits that passing cases lack alone, or only with others that always go with them."""
    lacked = Counter(shared - each.traits for each in passing)
    alone = (worded(shared - each.traits) for each in close)
    found = {words[0] for words in alone if len(words) == 1}
    for missing, count in lacked.items():
        words = set(worded(missing))
        go_together = all(words <= other or not words & other for other in lacked)
        if go_together and _is_no_chance(failed, lacked[frozenset()], count):
            found |= words
    return found


def conditions(
    failing: Sequence[Facts], passing: Sequence[Facts], tried: Sequence[Variation]
) -> Conditions:
    """`failing` and `passing` are cases of one cell, and `tried` the variations of a failure."""
    refuting = [*failing, *(each.facts for each in tried if each.fails)]
    shared = frozenset.intersection(*(each.traits for each in refuting))
    passing = [*passing, *(each.facts for each in tried if not each.fails)]
    close = [each.facts for each in tried if each.is_close and not each.fails]
    telling = _telling(shared, passing, close, len(failing))
    seen = frozenset.union(*(each.hiding for each in refuting))
    exposed = [each for each in passing if telling <= each.traits]
    hidden = Counter(fact for each in exposed for fact in each.hiding - seen)
    spared = {f for f, n in hidden.items() if _is_no_chance(len(failing), len(exposed) - n, n)}
    return Conditions(*map(sorted, (shared, telling, seen, spared)))
