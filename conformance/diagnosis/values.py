"""Faults that depend on the values: special data, and the cast of a constant."""

from dataclasses import replace

import numpy as np

from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, relative_error, wrong_mask
from opconform.conformance.judging.judge import Trial
from opconform.conformance.matrix.values import ordinary
from opconform.spec.answers import Bits, widen
from opconform.spec.dtypes import DTYPES, bits, is_integral
from opconform.spec.fill.call import Fill
from opconform.spec.pad.call import Pad

_SPECIAL = ("nonfinite", "bits", "large", "tiny")
_COPY_BITS = "copy the bits, with no arithmetic and no other type in between"


def special_data(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For a case that passes on plain noise."""
    case, wrong, got = trial.case, wrong_mask(trial), trial.reply.values
    if case.data not in _SPECIAL or is_integral(DTYPES[case.dtype]):
        return None
    if not lab.passes(*(replace(case, data="noise", seed=seed) for seed in (0, 1))):
        return None
    if wrong is None or got is None or trial.answer is None:
        why = Explanation("non-finite", f"it fails on {case.data} data, and not on plain values")
        return Diagnosis(why) if case.data in _SPECIAL[:2] else None
    finite = [np.isfinite(widen(each[wrong])) for each in (got, trial.answer.values)]
    if case.data == "large":
        why = Explanation(
            "precision",
            "large values overflow on the way, though the result fits",
            "keep products and sums in float32 or wider",
        )
    elif (finite[1] & ~finite[0]).any():
        why = Explanation(
            "non-finite",
            "a NaN or Inf reaches outputs that do not read it",
            "read only each output's own taps: 0 * NaN is NaN, so a dense weight matrix spreads it",
            "accuracy.finite.1",
        )
    elif not finite[1].all():
        why = Explanation(
            "non-finite",
            "a NaN or Inf in the input is lost or changed",
            "let them through: no clamp, no nan_to_num",
            "accuracy.finite.1",
        )
    elif isinstance(trial.answer, Bits):
        summary = "special values such as -0.0 and subnormals are not copied intact"
        why = Explanation(
            "value-cast", summary, _COPY_BITS, "accuracy.copy.1", follows=("non-finite",)
        )
    else:
        why = Explanation("precision", "tiny values are lost", "keep sums in float32 or wider")
    return Diagnosis(why, fitted=True)


def altered_copies(trial: Trial) -> Diagnosis | None:
    """For a copy that is close to the right values, but does not have their bits."""
    if not isinstance(trial.answer, Bits) or relative_error(trial) > 2.0**-7:
        return None
    if trial.x.dtype.itemsize == 1:
        return None
    summary = "values are slightly altered: rounded otherwise, or passed through a narrower type"
    return Diagnosis(Explanation("value-cast", summary, _COPY_BITS, "accuracy.copy.1"), fitted=True)


def constant(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For a fill or a pad that puts one wrong value wherever the constant belongs."""
    case, call, wrong, got = trial.case, trial.case.call, wrong_mask(trial), trial.reply.values
    if wrong is None or got is None or not isinstance(call, Fill | Pad):
        return None
    place = np.ones(got.shape, bool)
    if isinstance(call, Pad):
        place = outside(trial) if call.mode == "constant" else ~place
    stored = bits(got[place])
    if not np.array_equal(wrong, place) or not (stored == stored[0]).all():
        return None
    if lab.passes(replace(case, call=replace(call, value=ordinary(case.dtype)))):
        summary = "some values are cast to the wrong bits"
    else:
        summary = "the value is ignored, or cast to the wrong bits"
    fix = "cast the value once, straight to the dtype, and copy those bits (opconform spec fill)"
    return Diagnosis(
        Explanation("value-cast", summary, fix, follows=("tail",) * (not got.ndim)), fitted=True
    )


def outside(trial: Trial) -> np.ndarray:
    """Marks the outputs of a pad that lie outside the input."""
    case = trial.case
    assert isinstance(case.call, Pad)
    marked = np.zeros(case.forward_shape, bool)
    for position, axis in case.call.padding(case.shape).axes:
        j = np.arange(axis.out_size) - axis.before
        np.moveaxis(marked, position, 0)[(j < 0) | (j >= axis.in_size)] = True
    return marked
