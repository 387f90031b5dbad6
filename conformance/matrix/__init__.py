"""The generated matrix. A cell's cases depend only on the cell, the tier and the seed."""

import random

from opconform.conformance.cases import Case, Cell
from opconform.conformance.matrix import fill, pad, resize
from opconform.conformance.matrix.axes import Draw
from opconform.conformance.operators import OPERATORS
from opconform.spec.answers import Standing

# The rounds of each tier. The first round is the same in all, so `full` contains `quick`.
TIERS = {"quick": 1, "full": 5}
_FAMILIES = {"interpolate": resize, "pad": pad, "fill": fill}


def cells() -> list[Cell]:
    return [cell for family in _FAMILIES.values() for cell in family.cells()]


def cases(cell: Cell, tier: str = "quick", seed: int = 0) -> list[Case]:
    operator, drawn = OPERATORS[cell.op], []
    for round in range(TIERS[tier]):
        rng = random.Random(f"{seed} {round} {' '.join(cell)}")
        drawn += _FAMILIES[operator.family].cases(Draw(cell, rng, round))
    if operator.backward:
        # Backward is only ever reached through a forward call that has an answer.
        answered = (Standing.VALID, Standing.OPTIONAL)
        return [case for case in drawn if case.ruling.standing in answered]
    return drawn
