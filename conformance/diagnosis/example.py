"""The example of a finding: one case, with its values side by side."""

from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.finding import Example, Picture, Worst
from opconform.conformance.diagnosis.lab import Diagnosis, relative_error, worst_place
from opconform.conformance.diagnosis.pictures import picture
from opconform.conformance.diagnosis.variations import further_operands
from opconform.conformance.judging.calls import library_call, make_inputs
from opconform.conformance.judging.difference import show
from opconform.conformance.judging.invocation import Caller
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.judgement import Judgement
from opconform.spec.dtypes import Array

_WHOLE = 16
# The share that stands for a NaN or Inf, which JSON cannot hold.
_NOT_FINITE = 1e30


def brief(case: Case, judgement: Judgement) -> Example:
    """From the judgement alone."""
    found = judgement.difference
    return Example(
        id=case_id(case),
        elements=0 if 0 in case.shape else case.elements,
        detail=judgement.detail,
        rule=judgement.rule,
        expected=found.expected if found else "",
        expected_by=found.expected_by if found else "",
        got=found.got if found else "",
        stderr=list(judgement.stderr),
    )


def _whole(values: Array) -> str:
    """A small array without its axes of length 1."""
    values = np.atleast_1d(values.squeeze())
    return show(values, most=_WHOLE) if values.ndim == 1 else f"[{', '.join(map(_whole, values))}]"


def _plane(expected: Array, got: Array, where: tuple[int, ...]) -> Picture:
    planes = [np.atleast_2d(each[where[:-2]]) for each in (expected, got)]
    caption = f"The plane at {list(where[:-2])}" if len(where) > 2 else "The result"
    return picture(caption, planes[0], planes[1], (0, 0, *where)[-2:])


def _further(case: Case) -> dict[str, str]:
    inputs = make_inputs(case) if further_operands(case) else {}
    views = {name: inputs[name].view for name in further_operands(case)}
    return {name: _whole(view) for name, view in views.items() if 0 < view.size <= _WHOLE}


def worst(trial: Trial) -> Worst | None:
    where, got, found = worst_place(trial), trial.reply.values, trial.judgement.difference
    if where is None or got is None or found is None or trial.expected is None:
        return None
    expected, yours = (show(np.atleast_1d(each[where]))[1:-1] for each in (trial.expected, got))
    return Worst(
        id=case_id(trial.case),
        where=list(where),
        expected=expected,
        expected_by=found.expected_by,
        got=yours,
        share=min(relative_error(trial), _NOT_FINITE),
    )


def full(target: Caller, trial: Trial, diagnosis: Diagnosis) -> Example:
    case, found, got = trial.case, trial.judgement.difference, trial.reply.values
    example = replace(brief(case, trial.judgement), taps=diagnosis.taps)
    example = replace(example, measured=diagnosis.measured, operands=_further(case))
    if target.offer.signatures[case.op].operator == case.op:
        example = replace(example, call=library_call(target, case))
    if found is None or got is None or trial.expected is None:
        return example
    example = replace(example, outputs=_plane(trial.expected, got, found.where))
    if got.size <= _WHOLE:
        example = replace(example, expected=_whole(trial.expected), got=_whole(got))
    if case.operator.reads_values and 0 < trial.x.size <= _WHOLE:
        example = replace(example, given=_whole(trial.x))
    return example
