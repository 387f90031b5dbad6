"""Fresh cases, as many as a search has time for. A cell's depend only on the cell and the seed.

A family has a module of its name here, whose `case(fresh)` draws one case, or gives None for
a cell that has no valid call. A family that has no module gets the calls of its matrix, as other
seeds draw them, in other layouts.
"""

import random
from dataclasses import replace
from functools import cached_property

from opconform.conformance import matrix
from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.matrix.search.fresh import Fresh, any_room
from opconform.spec.answers import Standing
from opconform.spec.operators import OPERATORS, family_modules

_FAMILIES = family_modules(f"{__name__}.{{}}")
# The share of draws that take a call of the matrix, which has the refused ones and the odd ones.
# It takes long to draw a cell of the matrix, so none is borrowed until the search has gone deep.
_BORROWED, _OWN_FIRST = 0.04, 200
# The cases that one seed of the matrix gives a family with no draws of its own.
_BORROWED_A_SEED = 300
# An input and a result may each fill the room, and a call that pads may overshoot it.
_SLACK, _LEAST_ELEMENTS = 4, 2000
_MOST_WORK = 2**23


def has_own_draws(cell: Cell) -> bool:
    return OPERATORS[cell.op].family in _FAMILIES


def _has_answer(case: Case) -> bool:
    return case.ruling.standing in (Standing.VALID, Standing.OPTIONAL)


class Stream:
    """The fresh cases of one cell."""

    def __init__(self, cell: Cell, seed: int) -> None:
        self._cell, self._seed = cell, seed
        self._rng = random.Random(f"search {seed} {' '.join(cell)}")
        self._drawn = 0

    @cached_property
    def _calls(self) -> list[Case]:
        return matrix.cases(self._cell, "quick", self._seed)

    def _borrow(self, fresh: Fresh) -> Case | None:
        if not has_own_draws(self._cell) and self._drawn % _BORROWED_A_SEED == 0:
            self._calls = matrix.cases(self._cell, "quick", self._rng.getrandbits(30))
        if not self._calls:
            return None
        case = fresh.pick(self._calls)
        other = fresh.case(case.shape, case.call, data=case.data, x_data=case.x_data)
        return other if _has_answer(case) else replace(other, after=None, page=None)

    def draw(self) -> Case | None:
        """None where the draw gave nothing that can be judged."""
        fresh = Fresh(self._cell, self._rng, 1, matrix.EDITION, room=any_room(self._rng))
        operator = OPERATORS[self._cell.op]
        self._drawn += 1
        borrows = self._drawn > _OWN_FIRST and fresh.chance(_BORROWED)
        case: Case | None = None
        if has_own_draws(self._cell) and self._cell.mode != "unknown" and not borrows:
            case = _FAMILIES[operator.family].case(fresh)
        case = case or self._borrow(fresh)
        if case is None or case.cell != self._cell:
            return None
        if case.elements > max(_SLACK * fresh.room, _LEAST_ELEMENTS):
            return None
        if operator.work(case.call, case.shape) > _MOST_WORK:
            return None
        # PyTorch has no repeatable answer to an undefined call, and may read astray on it.
        is_refused = case.ruling.standing is Standing.INVALID and not operator.backward
        return case if is_refused or _has_answer(case) else None
