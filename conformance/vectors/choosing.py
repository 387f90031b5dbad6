"""Which cases go into a bundle.

A bundle cannot ask what its reader knows. So a command line that was written for the first
edition's operators goes on exporting only those, and a newer one has to be asked for by name.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from opconform.conformance.cases.case import Case
from opconform.conformance.selection.plan import Plan
from opconform.conformance.selection.selection import Selection
from opconform.spec.operators import OPERATORS

_OLDER = [name for name, operator in OPERATORS.items() if operator.edition == 1]


class Chosen(NamedTuple):
    """`left_out` are the families whose operators were selected, but not named."""

    cases: list[Case]
    sampled_from: int | None
    left_out: list[str]


def _words(names: Iterable[str]) -> set[str]:
    return {w for name in names for w in (name, OPERATORS[name].family, *OPERATORS[name].words)}


def _names_newer(selection: Selection) -> bool:
    expression, newer = selection.expression, _words(OPERATORS) - _words(_OLDER)
    return bool(selection.cases or (expression and any(map(expression.names, newer))))


def choose(selection: Selection) -> Chosen:
    plan = Plan(selection, OPERATORS if _names_newer(selection) else _OLDER)
    cases = [case for batch in plan.batches() for case in batch]
    if not cases and plan.lacking:
        plan = Plan(selection, OPERATORS)
        cases = [case for batch in plan.batches() for case in batch]
    if not selection.cases:
        cases = [replace(case, page=None) for case in cases]
    left_out = list(dict.fromkeys(OPERATORS[name].family for name in plan.lacking))
    return Chosen(cases, plan.sampled_from, left_out)
