"""Making a failing case as small and as plain as it can be."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.variations import (
    further_operands,
    put,
    shorter,
    strided_operands,
    with_operand,
)


def _smaller_operands(case: Case) -> Iterator[Case]:
    """Each operand after `x` on its own."""
    for name, operand in case.other_operands.items():
        shape = operand.shape
        shapes = [put(shape, {at: n}) for at, own in enumerate(shape) for n in shorter(own, 1)]
        if shape[:1] == (1,):
            shapes.append(shape[1:])
        yield from (with_operand(case, name, shape=each) for each in shapes)


def _simpler(case: Case, least: int) -> Iterator[Case]:
    """The boldest steps first. No axis that the call works along gets shorter than `least`."""
    yield replace(case, out="dense")
    yield replace(case, layout="dense")
    yield from (with_operand(case, name, layout="dense") for name in strided_operands(case))
    yield from family_of(case.op).simpler(case, least)
    yield from _smaller_operands(case)
    for name, operand in further_operands(case).items():
        if operand.data != "noise":
            yield with_operand(case, name, data="noise")
    if case.operator.operands:
        # A ramp is the easiest to read: each result names its source.
        yield replace(case, data="index", seed=0)
    yield replace(case, seed=0)


def shrink(case: Case, still_fails: Callable[[Case], bool], tries: int, least: int = 1) -> Case:
    """Keeps the standing of the call, and for a refused call the rule that it breaks."""
    ruling, seen = case.ruling, {case_id(case)}
    while True:
        for other in _simpler(case, least):
            if (key := case_id(other)) in seen or other.ruling != ruling:
                continue
            seen.add(key)
            if len(seen) > tries:
                return case
            if still_fails(other):
                case = other
                break
        else:
            return case
