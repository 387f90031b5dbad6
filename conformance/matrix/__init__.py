"""The generated matrix. A cell's cases depend only on the cell, the tier and the seed."""

import random

from opconform.conformance.cases import Case, Cell
from opconform.conformance.matrix import fill, limits, pad, presets, resize
from opconform.conformance.matrix.axes import Draw
from opconform.conformance.operators import OPERATORS
from opconform.spec.answers import Standing
from opconform.spec.resample import SETTINGS

# The rounds of each tier. The first round is the same in all, so `full` contains `quick`.
TIERS = {"quick": 1, "full": 5}
_FAMILIES = {"interpolate": resize, "pad": pad, "fill": fill, "resize": presets}
CONVENTIONS = (*SETTINGS, "all")


def cells(convention: str | None = None) -> list[Cell]:
    """Those of PyTorch's functions, or those of `resize` under one of CONVENTIONS."""
    if convention is None:
        return [cell for family in (resize, pad, fill) for cell in family.cells()]
    names = SETTINGS if convention == "all" else [convention]
    return [cell for name in names for cell in presets.cells(name)]


def cases(cell: Cell, tier: str = "quick", seed: int = 0) -> list[Case]:
    if tier == "limits":
        return limits.cases(cell)
    operator, drawn = OPERATORS[cell.op], []
    for round in range(TIERS[tier]):
        rng = random.Random(f"{seed} {round} {' '.join(cell)}")
        drawn += _FAMILIES[operator.family].cases(Draw(cell, rng, round))
    if operator.backward:
        # Backward is only ever reached through a forward call that has an answer.
        answered = (Standing.VALID, Standing.OPTIONAL)
        return [case for case in drawn if case.ruling.standing in answered]
    return drawn
