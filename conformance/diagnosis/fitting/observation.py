"""One call of the target, and whether a prediction agrees with what it did."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from opconform.conformance.diagnosis.fitting.model import Changes, Model, Prediction
from opconform.conformance.judging.calls import make_inputs
from opconform.conformance.judging.comparison import compare, expectations
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.reply import Symptom
from opconform.spec.answers import Answer, Bits, Near, widen
from opconform.spec.dtypes import Array, float_info, is_integral

# What sums in float32 or wider add to the roundings of a stored type.
_SUMS = 16
# A wrong shape that is predicted counts as so many wrong values.
_SHAPE_SUPPORT = 3


class Match(NamedTuple):
    """A mistake `is_active` on a call if it makes that wrong. It `agrees` if the target did alike.

    `support` counts the values that are clearly wrong, and just as predicted.
    """

    is_active: bool
    agrees: bool
    support: int = 0


def _largest(values: Array) -> float:
    sizes = np.abs(widen(values))
    return float(sizes.max(initial=0.0, where=np.isfinite(sizes)))


def _within(a: Array, b: Array, tolerance: Array | float) -> Array:
    return np.asarray((np.abs(a - b) <= tolerance) | (a == b) | (np.isnan(a) & np.isnan(b)))


def _disallowed(answer: Answer, values: Array) -> Array:
    wrong = compare(answer, values.astype(answer.dtype)).wrong
    return np.broadcast_to(False if wrong is None else wrong, values.shape)


class Observation:
    def __init__(self, model: Model, trial: Trial) -> None:
        self.model, self.trial, self.case = model, trial, trial.case
        self.fails = trial.judgement.fails
        self.operands = {name: each.view.copy() for name, each in make_inputs(self.case).items()}
        found = expectations(self.case, self.operands)
        self.answers = [each.answer for each in found if each.answer is not None]

    @cached_property
    def _tolerance(self) -> Array | float:
        got, answer = self.trial.reply.values, self.trial.answer
        assert got is not None
        rounding = float(float_info(got.dtype).eps)
        share = rounding * self.model.roundings(self.case) + min(rounding, 2**-23) * _SUMS
        tolerance = share * max(_largest(got), min(_largest(self.trial.x), 1.0))
        if isinstance(answer, Near) and answer.shape == got.shape:
            return np.maximum(tolerance, answer.bound)
        return tolerance

    @cached_property
    def _wrong(self) -> tuple[Array, Array]:
        """The values that the spec disallows, and those of them that no rounding accounts for."""
        got, answer = self.trial.reply.values, self.trial.answer
        assert got is not None
        assert answer is not None
        wrong = _disallowed(answer, got)
        if self._is_exact:
            return wrong, wrong
        return wrong, wrong & ~_within(widen(got), widen(answer.values), 4 * self._tolerance)

    @property
    def _is_exact(self) -> bool:
        return isinstance(self.trial.answer, Bits) or is_integral(self.trial.reply.results[0].dtype)

    def _support(self, prediction: Prediction, disallowed: Array) -> int | None:
        """None unless the prediction has the target's values in the result that is wrong."""
        got, answer = self.trial.reply.values, self.trial.answer
        predicted = prediction.results[self.trial.judgement.result]
        if (
            got is None
            or answer is None
            or (got.shape, got.dtype) != (predicted.shape, answer.dtype)
        ):
            return None
        if self._is_exact:
            close = ~_disallowed(Bits(got), predicted)
        else:
            close = _within(widen(got), predicted, self._tolerance)
        is_known = prediction.unread is None or self.case.operator.backward
        unread = np.asarray(False if is_known else prediction.unread)
        if got.shape != answer.shape:
            return _SHAPE_SUPPORT if (close | unread).all() else None
        wrong, clear = self._wrong
        return (
            int((clear & close).sum()) if (close | unread | ~(wrong | disallowed)).all() else None
        )

    @np.errstate(all="ignore")
    def match(self, changes: Changes) -> Match:
        prediction, judgement = (
            self.model.predict(self.case, self.operands, changes),
            self.trial.judgement,
        )
        pairs = zip(self.answers, prediction.results, strict=False)
        disallowed = [_disallowed(answer, values) for answer, values in pairs]
        is_active = not disallowed or any(each.any() for each in disallowed)
        if not (self.fails and is_active):
            return Match(is_active, self.fails == is_active)
        if judgement.symptom is Symptom.REFUSES_VALID:
            return Match(True, not prediction.results or prediction.unread is not None)
        # The results before the one that was judged wrong are right.
        if not disallowed or any(each.any() for each in disallowed[: judgement.result]):
            return Match(True, False)
        is_comparable = judgement.symptom in (Symptom.VALUES, Symptom.SHAPE)
        support = self._support(prediction, disallowed[judgement.result]) if is_comparable else None
        return Match(True, support is not None, support or 0)
