"""Faults that depend on the values: special data, and copies that are not exact."""

from dataclasses import replace

import numpy as np

from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, wrong_mask
from opconform.conformance.diagnosis.variations import further_operands, with_operand
from opconform.conformance.judging.judge import Trial
from opconform.spec.answers import Bits, widen
from opconform.spec.dtypes import DTYPES, FLOATS, Array, is_integral, saturation

_SPECIAL = ("nonfinite", "bits", "large", "tiny")
_COPY_BITS = "copy the bits, with no arithmetic and no other type in between"


def special_data(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For a case that passes on plain noise."""
    case, wrong, got = trial.case, wrong_mask(trial), trial.reply.values
    further = {n: each.data for n, each in further_operands(case).items() if each.data in _SPECIAL}
    data = next((each for each in (case.data, *further.values()) if each in _SPECIAL), None)
    if data is None or is_integral(DTYPES[case.dtype]):
        return None
    plain = replace(case, data="noise")
    for name in further:
        plain = with_operand(plain, name, data="noise")
    if not lab.passes(*(replace(plain, seed=seed) for seed in (0, 1))):
        return None
    if wrong is None or got is None or trial.answer is None:
        why = Explanation("non-finite", f"it fails on {data} data, and not on plain values")
        return Diagnosis(why) if data in _SPECIAL[:2] else None
    finite = [np.isfinite(widen(each[wrong])) for each in (got, trial.answer.values)]
    if data == "large":
        why = Explanation(
            "overflow",
            "large values overflow on the way, though the result fits",
            "keep products and sums in a wider type, or scale the terms before adding them",
            follows=("precision",),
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
        fix = "keep sums in float32 or wider, and do not flush subnormal values to zero"
        why = Explanation("precision", "tiny values are lost", fix)
    return Diagnosis(why, fitted=True, measured="it is right on plain noise")


@np.errstate(all="ignore")
def _could_be_rounded(right: Array, got: Array) -> bool:
    if is_integral(right.dtype):
        low, high = saturation(right.dtype)
        for rounded in (widen(right.astype(DTYPES[name])) for name in FLOATS):
            # What is rounded out of range comes back as whatever the cast makes of it.
            fits = (low <= rounded) & (rounded <= high)
            if fits.any() and (rounded.astype(right.dtype) == got)[fits].all():
                return True
        return False
    # No float type is coarser than this, or loses larger values.
    return bool(np.isclose(widen(got), widen(right), rtol=2.0**-7, atol=2.0**-14).all())


def altered_copies(trial: Trial) -> Diagnosis | None:
    """For a copy that is close to the right values, but does not have their bits."""
    wrong, got = wrong_mask(trial), trial.reply.values
    if not isinstance(trial.answer, Bits) or wrong is None or got is None or got.itemsize == 1:
        return None
    if not _could_be_rounded(trial.answer.values[wrong], got[wrong]):
        return None
    summary = "values are slightly altered: rounded otherwise, or passed through a narrower type"
    return Diagnosis(Explanation("value-cast", summary, _COPY_BITS, "accuracy.copy.1"), fitted=True)
