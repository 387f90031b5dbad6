"""Cases beside a given one: its plainer twins, and the forward case of a backward one."""

from collections.abc import Iterator
from dataclasses import replace

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.variations import forward_twin
from opconform.conformance.judging.calls import SEEDS_APART


def plainer_values(case: Case, kinds: tuple[str, ...] = ("noise",)) -> Iterator[Case]:
    """In float32, and with the first of these kinds of data that will do."""
    yield replace(case, dtype="float32")
    has_x = case.operator.backward and "x" in case.operator.operands
    own = (case.x_data or "noise") if has_x else case.data
    if has_x:
        yield replace(case, data="noise")
    for kind in kinds[: kinds.index(own)] if own in kinds else kinds:
        yield replace(case, x_data=kind) if has_x else replace(case, data=kind)


def at_same_operands(case: Case) -> Case:
    """The forward case whose operands are the very arrays that this backward one is given."""
    x = case.operands()["x"]
    return replace(forward_twin(case), layout=x.layout, data=x.data, seed=case.seed + SEEDS_APART)
