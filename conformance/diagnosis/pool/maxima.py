"""What can be measured of a max pool whose windows are right, where no known mistake fits."""

import math
from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.fitting.sums import add_up
from opconform.conformance.diagnosis.fitting.twins import at_same_operands
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, wrong_mask
from opconform.conformance.diagnosis.pool import calls
from opconform.conformance.diagnosis.pool.fitting import MODEL
from opconform.conformance.diagnosis.pool.model import Steps, axes_of, call_of, table_of
from opconform.conformance.diagnosis.pool.value_mistakes import (
    INDEX_FIX,
    NAN_FIX,
    START_FIX,
    TIE_FIX,
)
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.reply import Symptom
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, float_info

_MOST_TAPS = 300_000
# Any of these moves an index too, where the values stay right by chance.
_OF_THE_VALUES = (
    "window",
    "border",
    "non-finite",
    "axes-mixed",
    "dropped-taps",
    "precision",
    "index",
)


def _rows(case: Case, values: Array) -> Array:
    """One for each plane."""
    return values.reshape(-1, math.prod(values.shape[-call_of(case).rank :]))


def _equal(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | ((a != a) & (b != b)))


def wrong_winners(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For wrong indices beside right values, and for values that are lesser taps."""
    case, wrong, got = trial.case, wrong_mask(trial), trial.reply.values
    table = table_of(axes_of(case), Steps()) if MODEL.cost(case) <= _MOST_TAPS else None
    if wrong is None or got is None or table is None or trial.answer is None:
        return None
    x, got, right = (_rows(case, each) for each in (trial.x, got, trial.answer.values))
    plane, output = np.nonzero(_rows(case, wrong))
    got, right, taps, read = (
        got[plane, output],
        right[plane, output],
        table.index[output],
        table.read[output],
    )
    if not trial.judgement.result:
        lost = (right != right) & (got == got)
        if lost.any() and lab.passes(replace(case, data="noise")):
            summary = "a NaN does not always win its window"
            why = Explanation("non-finite", summary, NAN_FIX, "pool.max.2", "nan")
            return Diagnosis(why, measured=f"it gives {got[lost][0]!s} where the window has a NaN")
        if (
            (widen(right) == -np.inf).all()
            and len(np.unique(widen(got))) == 1
            and np.isfinite(widen(got)[0])
        ):
            summary = "a window that has only -inf gives a finite value"
            why = Explanation("non-finite", summary, START_FIX, "pool.max.1", "initial")
            return Diagnosis(why, measured=f"it gives {got[0]!s} for -inf")
        if not (read & _equal(x[plane[:, None], taps], got[:, None])).any(axis=1).all():
            return None
        summary = "it does not always pick the greatest value of a window"
        fix = "compare every tap of the window, by its value in its own type"
        why = Explanation("index", summary, fix, "pool.max.1", "values", _OF_THE_VALUES)
        return Diagnosis(why, measured=f"it takes {got[0]!s} over {right[0]!s}")
    is_tap = (read & (taps == got[:, None])).any(axis=1)
    is_equal = is_tap & _equal(x[plane, got.clip(0, x.shape[1] - 1)], x[plane, right])
    if is_equal.all():
        summary = "of equal maxima, or of several NaN, it takes another than PyTorch does"
        why = Explanation("index", summary, TIE_FIX, "pool.max.1", follows=_OF_THE_VALUES)
        return Diagnosis(why, measured=f"it takes index {got[0]}, which ties with {right[0]}")
    at = int(is_equal.argmin())
    summary = "it returns the maxima, but the indices do not point to them"
    why = Explanation("index", summary, INDEX_FIX, "pool.index.1", follows=_OF_THE_VALUES)
    return Diagnosis(why, measured=f"it gives index {got[at]} for the maximum at {right[at]}")


@np.errstate(all="ignore")
def followed(lab: Lab, trial: Trial) -> Case | None:
    """The forward case, if it fails, and the gradient goes just where that one took its values."""
    case, got = trial.case, trial.reply.values
    plain = at_same_operands(case)
    twin = calls.with_options(plain, return_indices=True)
    twin = twin if lab.fails(twin) or lab.passes(twin) else plain
    if not lab.fails(twin):
        return None
    if lab.judgement(twin).symptom is not Symptom.VALUES:
        return (
            twin
            if lab.judgement(twin).symptom in (Symptom.SHAPE, trial.judgement.symptom)
            else None
        )
    results, x = lab.reply(twin).results, _rows(case, widen(lab.trial(twin).x))
    if got is None or got.shape != case.shape or results[0].shape != trial.x.shape:
        return None
    grad, got = (_rows(case, np.nan_to_num(widen(each))) for each in (trial.x, got))
    slack = 8 * float(float_info(trial.x.dtype).eps) * np.abs(grad).sum(axis=1, keepdims=True)
    if len(results) == 1:
        # With no indices to go by, the gradient must weigh the input as the result does.
        y = _rows(case, widen(results[0]))
        is_alike = np.abs((grad * y).sum(axis=1) - (got * x).sum(axis=1)) <= slack.ravel()
        return twin if is_alike.all() else None
    index, size = _rows(case, results[1]).astype(np.int64), x.shape[1]
    # An index that was never set is skipped by some kernels, and counted from the end by others.
    readings = np.where((index >= 0) & (index < size), index, -1), index % size
    is_there = any((np.abs(add_up(at, grad, size) - got) <= slack).all() for at in readings)
    return twin if is_there else None


def misplaced_gradient(lab: Lab, trial: Trial) -> Diagnosis | None:
    """Where the gradient of one output goes, for a few outputs near a wrong gradient."""
    case, wrong = trial.case, wrong_mask(trial)
    table = table_of(axes_of(case), Steps()) if MODEL.cost(case) <= _MOST_TAPS else None
    if wrong is None or table is None:
        return None
    plane, place = np.argwhere(_rows(case, wrong))[0]
    for output in np.flatnonzero((table.read & (table.index == place)).any(axis=1))[:8]:
        grad = np.zeros(trial.x.shape, trial.x.dtype)
        _rows(case, grad)[plane, output] = 1
        alone = lab.judge.trial(case, grad)
        if alone.judgement.symptom is Symptom.VALUES and alone.answer and alone.reply.results:
            got, right = (
                np.flatnonzero(_rows(case, widen(each))[plane]).tolist()
                for each in (alone.reply.results[0], alone.answer.values)
            )
            if got != right and len(got) < 5:
                summary = "the gradient of a window goes elsewhere than to its first maximum"
                fix = "add each gradient at the index that the forward pass reports"
                why = Explanation(
                    "gradient", summary, fix, "pool.backward.2", follows=("gradient",)
                )
                text = f"output {output} sends it to {got or 'no index'}, where {right} is right"
                return Diagnosis(why, measured=text)
    return None
