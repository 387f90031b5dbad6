"""What can be measured of a grid_sample, where no known mistake fits.

The points that are wrong are moved, to find what it is about their places that the fault needs.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis import gradients
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.fitting.twins import at_same_operands
from opconform.conformance.diagnosis.grid import calls
from opconform.conformance.diagnosis.grid.inner import explain_inner
from opconform.conformance.diagnosis.grid.mistakes import (
    AXIS_NAMES,
    HUGE_FIX,
    PADDING_FIXES,
    TIE_FIX,
)
from opconform.conformance.diagnosis.grid.model import call_of
from opconform.conformance.diagnosis.grid.probes import Probe
from opconform.conformance.diagnosis.lab import Diagnosis, Lab
from opconform.conformance.diagnosis.planes import mixed_planes
from opconform.conformance.judging.comparison import expectations
from opconform.conformance.judging.reply import Symptom
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, float_info

_ROOMY = (6, 7, 10)
_POINTS = (2, 6, 8)
# In pixels: far enough to overflow a small integer, and how far a point is moved off a tie.
_HUGE, _NUDGE = 2.0**14, 1 / 16
# What is wrong inside the input is mostly wrong at its border too.
_INSIDE = ("coordinate", "filter", "axes-mixed", "mode", "index-rounding")


def _with_room(case: Case) -> Case:
    """With inner points on every axis, and enough of them."""
    lengths = tuple(map(max, case.shape[2:], _ROOMY[2 - len(case.shape) :]))
    return calls.with_sizes(replace(case, seed=0), lengths, _POINTS)


def _remedies(probe: Probe) -> Iterator[tuple[Array, Array, Explanation]]:
    """The coordinates that have some property, others without it, and what it then means."""
    at, n, call = probe.coordinates, probe.lengths, call_of(probe.case)
    summary = "a NaN or Inf in the grid spoils other points"
    why = Explanation("non-finite", summary, "sample each point on its own", "grid.finite.1")
    yield ~np.isfinite(at), probe.inner_points(), why
    summary = "a huge coordinate gives a wrong value, though one that is merely outside does not"
    why = Explanation(
        "overflow", summary, HUGE_FIX, "grid.finite.1", follows=("overflow", "border")
    )
    yield np.abs(at) > _HUGE, np.sign(at) * (3 * n + 0.3), why
    reach = _NUDGE + (call.mode == "bicubic")
    yield (at < reach) | (at > n - 1 - reach), probe.inner_points(), _border(probe.lab, probe.case)
    is_nearest = call.mode == "nearest"
    summary = f"it is wrong only where a coordinate is {'a tie' if is_nearest else 'whole'}"
    fix = TIE_FIX if is_nearest else "at a whole c, the cell is from c to c + 1, and t is 0"
    why = Explanation("index-rounding", summary, fix, f"grid.{call.mode}.1", follows=_INSIDE)
    off = (at - 0.5 * is_nearest + 0.5) % 1 - 0.5
    yield np.abs(off) < _NUDGE / 64, at + np.where(at < (n - 1) / 2, _NUDGE, -_NUDGE), why


def _border(lab: Lab, case: Case) -> Explanation:
    """With the paddings that fail."""
    tried = (call_of(each).padding_mode for each in (case, *calls.panel(case)) if lab.fails(each))
    failing = {call_of(case).padding_mode, *tried}
    paddings = [each for each in PADDING_FIXES if each in failing]
    summary = f"it is wrong at the border with {' or '.join(paddings)} padding"
    fix = ". ".join(f"{each}: {PADDING_FIXES[each]}" for each in paddings)
    return Explanation("border", summary, fix, "grid.padding.1", follows=(*_INSIDE, "border"))


def _by_moving(probe: Probe) -> Diagnosis | None:
    wrong, at = probe.wrong_points(), probe.coordinates
    if not wrong.any():
        return None
    batch, point = np.argwhere(wrong)[0]
    places = reversed(list(enumerate(at[batch, :, point], -at.shape[1])))
    named = ", ".join(f"{AXIS_NAMES[place]} = {c:.6g}" for place, c in places)
    for marked, others, why in _remedies(probe):
        if marked.any() and not probe.at(np.where(marked, others, at)).wrong_points().any():
            return Diagnosis(why, measured=f"it is wrong at {named}, and right once that is moved")
    return None


def _unit_axis(lab: Lab, case: Case) -> Diagnosis | None:
    units = [at for at, n in enumerate(case.shape) if at > 1 and n == 1]
    longer = [calls.with_lengths(case, dict.fromkeys(units, n)) for n in (2, 3, 4, 5)]
    if not units or not lab.passes(*longer):
        return None
    summary = "it is wrong where an axis of the input has length 1, and right on longer ones"
    fix = "on such an axis n - 1 is 0: do not divide by it, or reflect with a period of 0"
    return Diagnosis(Explanation("unit-axis", summary, fix, "grid.padding.2", follows=("border",)))


@np.errstate(all="ignore")
def by_probes(lab: Lab, case: Case) -> Diagnosis | None:
    """For wrong values in forward."""
    # One point may be right by chance, so a single plane is tried on many.
    many = calls.longer(case)[0]
    if lab.fails(many) and (found := mixed_planes(lab, lab.trial(many))):
        return found
    roomy = Probe.of(lab, _with_room(case))
    inner = roomy.at(roomy.inner_points())
    if inner.wrong_points().any():
        return explain_inner(inner)
    return _unit_axis(lab, case) or _by_moving(roomy) or _by_moving(Probe.of(lab, case))


@np.errstate(all="ignore")
def followed(lab: Lab, case: Case) -> Case | None:
    """The forward case, if it fails, and the gradient of the input is its transpose."""
    trial, twin = lab.trial(case), at_same_operands(case)
    if not lab.fails(twin):
        return None
    forward, results = lab.trial(twin), lab.reply(trial.case).results
    if forward.judgement.symptom is not Symptom.VALUES or not results:
        return twin if forward.judgement.symptom is trial.judgement.symptom else None
    if results[0].shape != forward.x.shape:
        return None
    left, right = (
        widen(forward.reply.results[0]) * widen(trial.x),
        widen(results[0]) * widen(forward.x),
    )
    if not (np.isfinite(left).all() and np.isfinite(right).all()):
        return None if np.isfinite(left).all() else twin
    rounding = max(float(float_info(trial.x.dtype).eps), 1e-6)
    slack = 8 * rounding * (np.abs(left).sum() + np.abs(right).sum())
    return twin if abs(left.sum() - right.sum()) <= slack else None


def _factors(probe: Probe) -> Diagnosis | None:
    """If each component of the grid's gradient is the right one times some number."""
    got, answer = probe.result(1), expectations(probe.case, probe.operands)[1].answer
    if got is None or answer is None:
        return None
    got, right = (each.reshape(-1, got.shape[-1]) for each in (got, widen(answer.values)))
    factors = (got * right).sum(axis=0) / (right * right).sum(axis=0)
    if not np.abs(got - factors * right).max() <= 1e-2 * np.abs((factors - 1) * right).max():
        return None
    summary = "the grid's gradient is off by a constant factor"
    fix = "multiply by n / 2, or by (n - 1) / 2 with align_corners, each axis by its own n"
    why = Explanation("gradient", summary, fix, "grid.backward.2", "grad_grid")
    named = " and ".join(f"{each:.5g} for {AXIS_NAMES[-1 - k]}" for k, each in enumerate(factors))
    return Diagnosis(why, measured=f"on {probe.case.shape[2:]} pixels, it is {named}")


@np.errstate(all="ignore")
def grid_gradient(lab: Lab, case: Case) -> Diagnosis | None:
    """For a wrong gradient of the grid, beside a right one of the input."""
    roomy = Probe.of(lab, _with_room(case))
    inner = roomy.at(roomy.inner_points())
    if inner.wrong_points().any():
        return _factors(inner)
    if not (found := _by_moving(roomy) or _by_moving(Probe.of(lab, case))):
        return None
    found = gradients.in_backward(found)
    fix = "it is the slope to the right of the folded coordinate, and 0 where that was clamped"
    summary = found.why.summary.replace("in backward, it", "the grid's gradient")
    why = replace(
        found.why, summary=summary, fix=fix, rule="grid.backward.2", mechanism="grad_grid"
    )
    return replace(found, why=replace(why, follows=(*why.follows, "gradient")))
