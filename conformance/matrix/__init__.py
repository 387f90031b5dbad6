"""The generated matrix. A cell's cases depend only on the cell, the tier and the seed.

Each family has a module of its name here, with `cells()` and `cases(draw)`. It may also have
`ADDED`, which maps a later edition to a function like `cases`; `LIMITS`, the cases of that tier;
and `CONVENTION_CELLS`, which maps each value of --convention to its cells.
"""

import random
from dataclasses import replace
from functools import lru_cache

from opconform.conformance.cases.case import SECOND_LOOK, Case, Cell
from opconform.conformance.matrix.axes import Draw
from opconform.spec.answers import Standing
from opconform.spec.operators import OPERATORS, family_modules

# The rounds of each tier. The first round is the same in all, so `full` contains `quick`.
TIERS = {"quick": 1, "full": 5}
_FAMILIES = family_modules(f"{__name__}.{{}}")
_BY_CONVENTION: dict[str, list[Cell]] = {
    name: its_cells
    for family in _FAMILIES.values()
    for name, its_cells in getattr(family, "CONVENTION_CELLS", {}).items()
}
CONVENTION_NAMES = (*_BY_CONVENTION, "all")
# The newest edition of the suite. docs/gate.md says what an edition is.
EDITION: int = max(
    SECOND_LOOK,
    *(operator.edition for operator in OPERATORS.values()),
    *(edition for family in _FAMILIES.values() for edition in getattr(family, "ADDED", ())),
)


def cells(convention: str | None = None) -> list[Cell]:
    """Those of PyTorch's functions, or those of one of CONVENTION_NAMES."""
    if convention is None:
        return [cell for family in _FAMILIES.values() for cell in family.cells()]
    names = _BY_CONVENTION if convention == "all" else [convention]
    return [cell for name in names for cell in _BY_CONVENTION[name]]


def _round(cell: Cell, seed: int, round: int) -> list[Case]:
    """Each edition draws after the one before, and so changes none of its cases."""
    operator, rng = OPERATORS[cell.op], random.Random(f"{seed} {round} {' '.join(cell)}")
    family = _FAMILIES[operator.family]
    drawn = list(family.cases(Draw(cell, rng, round, operator.edition)))
    for edition, added in sorted(getattr(family, "ADDED", {}).items()):
        drawn += added(Draw(cell, rng, round, max(edition, operator.edition)))
    # Backward is only ever reached through a forward call that has an answer.
    answered = (Standing.VALID, Standing.OPTIONAL)
    return [case for case in drawn if case.ruling.standing in answered or not operator.backward]


@lru_cache(maxsize=len(cells()) + len(cells("all")))
def _first_round(cell: Cell, seed: int) -> list[Case]:
    """Kept, since each target of a run has it. The cache holds one seed's cells and no more."""
    return _round(cell, seed, 0)


def _limits(cell: Cell) -> list[Case]:
    operator = OPERATORS[cell.op]
    return [
        replace(case, edition=max(case.edition, operator.edition))
        for case in getattr(_FAMILIES[operator.family], "LIMITS", ())
        if case.cell == cell
    ]


def cases(cell: Cell, tier: str = "quick", seed: int = 0) -> list[Case]:
    if tier == "limits":
        return _limits(cell)
    later = (case for round in range(1, TIERS[tier]) for case in _round(cell, seed, round))
    return [*_first_round(cell, seed), *later]
