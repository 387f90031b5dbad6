"""Whether a wrong gradient is a fault of its own, or the forward fault seen from behind."""

import numpy as np

from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Lab, relative_error, wrong_mask
from opconform.conformance.diagnosis.variations import further_operands
from opconform.conformance.judging.comparison import expectation
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.reply import Symptom
from opconform.spec.answers import widen
from opconform.spec.dtypes import float_info, is_integral

_FIX = "zero the result, then add weight * gradient to each source that an output read"
# A smaller relative error is put down to precision.
_ROUNDING = 0.05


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


def wrong_gradient(lab: Lab, trial: Trial) -> Explanation:
    """The wording of a fault in backward alone."""
    case, summary = trial.case, "backward is not the transpose of forward"
    if wrong_mask(trial) is None:
        return Explanation("gradient", f"backward alone is wrong: {trial.judgement.symptom}", _FIX)
    if further_operands(case) and relative_error(trial) >= _ROUNDING:
        name = case.operator.results[trial.judgement.result]
        return Explanation("gradient", f"{name} has wrong values", mechanism=name)
    ones = np.ones(case.input_shape, trial.x.dtype)
    got, expected = lab.output(case, ones), expectation(case, ones).answer
    if relative_error(trial) < _ROUNDING:
        summary = "gradients are summed with too little precision"
        fix = "keep weights and sums in float32 or wider, and round once at the end"
        return Explanation("gradient", summary, fix, "accuracy.bound.2", follows=("precision",))
    if got is not None and expected is not None and got.size:
        total = widen(expected.values.real)
        if (got <= total * 1.02 + 0.02).all() and (got < 0.9 * total).any():
            summary = "part of the gradient is lost: sources are overwritten, or outputs skipped"
    long = max(case.shape + case.forward_shape) > 256
    return Explanation("gradient", summary, _FIX, follows=("precision",) if long else ())
