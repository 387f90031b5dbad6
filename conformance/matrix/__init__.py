"""The generated matrix. A cell's cases depend only on the cell, the tier and the seed."""

import importlib
import random
from functools import lru_cache

from opconform.conformance.cases import Case, Cell
from opconform.conformance.matrix import limits, resize
from opconform.conformance.matrix.axes import Draw
from opconform.spec.answers import Standing
from opconform.spec.operators import FAMILIES, OPERATORS
from opconform.spec.resample import SETTINGS

# The rounds of each tier. The first round is the same in all, so `full` contains `quick`.
TIERS = {"quick": 1, "full": 5}
# Each family has a module of its name here, with its `cells` and their `cases`.
_FAMILIES = {family: importlib.import_module(f"{__name__}.{family}") for family in FAMILIES}
CONVENTIONS = (*SETTINGS, "all")


def cells(convention: str | None = None) -> list[Cell]:
    """Those of PyTorch's functions, or those of `resize` under one of CONVENTIONS."""
    if convention is None:
        return [cell for family in _FAMILIES.values() for cell in family.cells()]
    names = SETTINGS if convention == "all" else [convention]
    return [cell for name in names for cell in resize.cells(name)]


def _round(cell: Cell, seed: int, round: int) -> list[Case]:
    operator, rng = OPERATORS[cell.op], random.Random(f"{seed} {round} {' '.join(cell)}")
    drawn = _FAMILIES[operator.family].cases(Draw(cell, rng, round))
    # Backward is only ever reached through a forward call that has an answer.
    answered = (Standing.VALID, Standing.OPTIONAL)
    return [case for case in drawn if case.ruling.standing in answered or not operator.backward]


@lru_cache(maxsize=400)
def _first_round(cell: Cell, seed: int) -> list[Case]:
    """Kept, since each target of a run has it. The cache holds the quick tier and no more."""
    return _round(cell, seed, 0)


def cases(cell: Cell, tier: str = "quick", seed: int = 0) -> list[Case]:
    if tier == "limits":
        return limits.cases(cell)
    later = (case for round in range(1, TIERS[tier]) for case in _round(cell, seed, round))
    return [*_first_round(cell, seed), *later]
