"""The diagnosis of a fill, whose own faults are all in the cast of its value."""

from collections.abc import Iterator

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.family import Family
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, wrong_mask
from opconform.conformance.diagnosis.variations import with_arguments, without_leading_axis
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.judging.reply import Symptom
from opconform.conformance.matrix.values import ordinary
from opconform.spec.dtypes import Array, bits


def wrong_constant(lab: Lab, trial: Trial, place: Array) -> Diagnosis | None:
    """For a call that puts one wrong value wherever its `value` belongs, which `place` marks."""
    case, wrong, got = trial.case, wrong_mask(trial), trial.reply.values
    if wrong is None or got is None or not np.array_equal(wrong, place):
        return None
    stored = bits(got[place])
    if not (stored == stored[0]).all():
        return None
    if lab.passes(with_arguments(case, value=ordinary(case.dtype))):
        summary = "some values are cast to the wrong bits"
    else:
        summary = "the value is ignored, or cast to the wrong bits"
    fix = (
        "cast the value straight to the dtype, or through float32 to a narrower float, "
        "and copy those bits (opconform spec fill)"
    )
    follows = () if got.ndim else ("tail",)
    return Diagnosis(Explanation("value-cast", summary, fix, follows=follows), fitted=True)


def accepts_uncastable(judgement: Judgement) -> bool:
    """Whether it accepted a call that a rule of fill refuses. Other families cast by those too."""
    return judgement.symptom is Symptom.ACCEPTS_INVALID and judgement.rule.startswith("fill")


class FillFamily(Family):
    def simpler(self, case: Case, least: int) -> Iterator[Case]:
        """The value stays, since another is no simpler."""
        yield from self.shorter_axes(case, range(len(case.shape)), least)
        yield from without_leading_axis(case)

    def explain(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        return wrong_constant(lab, trial, np.ones(trial.case.result_shape, bool))

    def follows(self, case: Case, judgement: Judgement) -> tuple[str, ...]:
        by_cast = accepts_uncastable(judgement) or judgement.symptom is Symptom.REFUSES_VALID
        return ("value-cast",) if by_cast else ()


FAMILY = FillFamily()
