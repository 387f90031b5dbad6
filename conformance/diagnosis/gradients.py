"""Whether a wrong gradient is a fault of its own, or the forward fault seen from behind."""

from dataclasses import replace

import numpy as np

from opconform.conformance.diagnosis import sums
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, relative_error, wrong_mask
from opconform.conformance.diagnosis.variations import further_operands
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.reply import Symptom
from opconform.spec.answers import widen
from opconform.spec.dtypes import float_info, is_integral

_FIX = "zero the result, then add weight * gradient to each source that an output read"
# One wrong way to scatter can look like any of these, according to the ratio.
_OF_TAPS = ("coordinate", "filter", "mode", "border", "scale", "axes-mixed")


@np.errstate(all="ignore")
def mirrors(backward: Trial, forward: Trial) -> bool:
    """Whether the two fail alike. For values: whether one is the other's transpose."""
    if backward.judgement.symptom is not Symptom.VALUES:
        return backward.judgement.symptom is forward.judgement.symptom or (
            forward.judgement.symptom is Symptom.SHAPE
        )
    gradient, y = backward.reply.values, forward.reply.values
    if gradient is None or y is None or y.shape != backward.x.shape:
        return forward.judgement.symptom is Symptom.SHAPE
    if further_operands(backward.case) or forward.judgement.result:
        return False  # only a linear map of `x` alone has a transpose
    if gradient.dtype.kind == "c":
        gradient, y = gradient.real, y.real
    left, right = widen(y) * widen(backward.x.real), widen(gradient) * widen(forward.x.real)
    if not (np.isfinite(left).all() and np.isfinite(right).all()):
        return not (np.isfinite(left).all() or np.isfinite(right).all())
    rounding = 0.0 if is_integral(y.dtype) else float(float_info(y.dtype).eps)
    slack = 8 * max(rounding, 1e-6) * (np.abs(left).sum() + np.abs(right).sum())
    return bool(abs(left.sum() - right.sum()) <= slack)


def in_backward(found: Diagnosis) -> Diagnosis:
    """A fault of any cause that shows in backward, unless forward has it too."""
    inner = found.why
    summary = f"in backward, {inner.summary}"
    mechanism = "" if inner.cause in _OF_TAPS else inner.cause
    why = replace(inner, cause="gradient", summary=summary, mechanism=mechanism)
    if inner.cause == "overflow":
        why = replace(inner, summary=summary)
    return replace(found, why=replace(why, follows=(inner.cause,)))


def wrong_gradient(lab: Lab, trial: Trial) -> Diagnosis:
    """A fault in backward alone."""
    case, family = trial.case, family_of(trial.case.op)
    if wrong_mask(trial) is None:
        summary = f"backward alone is wrong: {trial.judgement.symptom}"
        return Diagnosis(Explanation("gradient", summary))
    if measured := sums.lost_terms(lab, trial):
        if lab.passes(*family.typical(case)):
            summary = f"in backward, {sums.DROPPED.summary}"
            return Diagnosis(replace(sums.DROPPED, summary=summary), True, measured=measured)
        summary = "part of the gradient is lost: sources are overwritten, or outputs skipped"
        return Diagnosis(Explanation("gradient", summary, _FIX), True, measured=measured)
    if found := sums.narrow_sums(lab, trial):
        return in_backward(found)
    if further_operands(case):
        name = case.operator.results[trial.judgement.result]
        return Diagnosis(Explanation("gradient", f"{name} has wrong values", mechanism=name))
    why = Explanation("gradient", "backward is not the transpose of the right forward", _FIX)
    # An error in a weight that passes in forward can be enough to fail a long sum.
    return Diagnosis(replace(why, follows=("precision",)) if relative_error(trial) < 0.05 else why)
