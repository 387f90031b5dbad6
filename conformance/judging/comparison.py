"""What the spec expects of a case, and whether some values meet that."""

from collections.abc import Mapping

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.judging.calls import make_inputs
from opconform.spec.answers import Answer, Comparison, Expectation
from opconform.spec.dtypes import Array
from opconform.spec.rules import Refused

_UNLIKE = Comparison(np.array(True))


def expectations(case: Case, operands: Mapping[str, Array]) -> tuple[Expectation, ...]:
    """One for each result. A call that is refused has only one."""
    operator = case.operator
    given = [operands[n] if n in operator.operands else case.argument(n) for n in operator.given]
    try:
        found = operator.expect(case.call, *given)
    except Refused:
        return (Expectation(None),)
    return found if isinstance(found, tuple) else (found,)


def expectation(case: Case, first: Array | None = None) -> Expectation:
    """That of the first result. With `first`, the first operand has these values, as they are."""
    names = case.operator.operands
    if first is not None and len(names) < 2:
        return expectations(case, dict.fromkeys(names, first))[0]
    operands = {name: each.view.copy() for name, each in make_inputs(case, first).items()}
    return expectations(case, operands)[0]


def compare(answer: Answer | None, values: Array | None) -> Comparison:
    """None stands for a refusal on either side."""
    if answer is None or values is None:
        return Comparison(None) if answer is None and values is None else _UNLIKE
    if values.shape != answer.shape or values.dtype != answer.dtype:
        return _UNLIKE
    return answer.compare(values)


def admits(answer: Answer | None, values: Array | None) -> bool:
    return compare(answer, values).wrong is None
