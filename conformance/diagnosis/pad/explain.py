"""Why a pad is wrong."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis import thresholds, values
from opconform.conformance.diagnosis.fill import wrong_constant
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, on_noise, wrong_mask
from opconform.conformance.diagnosis.pad.amounts import call_of, pad_axes, with_amounts
from opconform.conformance.diagnosis.planes import mixed_planes
from opconform.conformance.diagnosis.variations import with_tied_lengths
from opconform.conformance.judging.comparison import admits, expectation
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.reply import Symptom
from opconform.spec.answers import Bits
from opconform.spec.dtypes import Array, bits
from opconform.spec.pad.call import MODES, Pad

# From an amount and the length of its axis to another amount.
Change = Callable[[int, int], int]

# Zero, and the poison around a view.
_MOST_FOREIGN = 2
_FIXES = {
    "constant": "write the value to every output outside the input, the corners too",
    "reflect": "with j = i - before and p = 2 (n - 1), source = min(j mod p, -j mod p)",
    "replicate": "source = clamp(i - before, 0, n - 1)",
    "circular": "crop first; then source = (i - before) mod the length that is kept",
}


def typical_pad(case: Case) -> Case:
    """The same options, with lengths and amounts that all differ and are at no limit."""
    padded = list(pad_axes(case))
    roomy = len(padded) < 4
    lengths = {at: 6 + turn if roomy else 4 for turn, at in enumerate(padded)}
    lengths |= {at: min(max(case.shape[at], 1), 5) for at in range(len(case.shape) - len(padded))}
    amounts = dict(zip(padded, ((2, 3), (4, 1), (1, 2)) if roomy else [(1, 2)] * 8, strict=False))
    return with_amounts(with_tied_lengths(replace(case, data="noise", seed=0), lengths), amounts)


def _mistakes(case: Case) -> Iterator[tuple[Explanation, Case]]:
    """Other calls that the target may be making instead."""
    call = case.call
    assert isinstance(call, Pad)
    order = "the amounts are (before, after) pairs, and the first pair is the last axis"
    pairs = [tuple(call.pad[at : at + 2]) for at in range(0, len(call.pad), 2)]
    for summary, rearranged in (
        ("the two sides of an axis are exchanged", [pair[::-1] for pair in pairs]),
        ("the pairs of amounts go to the axes in reverse order", pairs[::-1]),
        ("the list of amounts is read backward", [pair[::-1] for pair in pairs[::-1]]),
    ):
        other = replace(call, pad=tuple(amount for pair in rearranged for amount in pair))
        yield Explanation("axes-mixed", summary, order, "pad.args.1"), replace(case, call=other)
    for mode in (each for each in MODES if each != call.mode):
        why = Explanation("mode", f"{call.mode} behaves as {mode}", _FIXES[call.mode])
        yield why, replace(case, call=Pad(call.pad, mode))


def _outside(case: Case) -> Array:
    """Marks the outputs that lie outside the input."""
    marked = np.zeros(case.forward_shape, bool)
    for position, axis in pad_axes(case).items():
        j = np.arange(axis.out_size) - axis.before
        np.moveaxis(marked, position, 0)[(j < 0) | (j >= axis.in_size)] = True
    return marked


def _constant(lab: Lab, trial: Trial) -> Diagnosis | None:
    if trial.case.call.mode != "constant":
        return None
    outside = _outside(trial.case)
    if not (found := wrong_constant(lab, trial, outside)):
        return None
    # One element of the input can fill all the padding too, but not whatever the data is.
    others = (lab.trial(replace(trial.case, data="noise", seed=seed)) for seed in (1, 2, 3))
    results = [each.reply.values for each in (trial, *others)]
    stored = {y[outside].tobytes() for y in results if y is not None and y.shape == outside.shape}
    return found if len(stored) == 1 else None


def _is_misplaced(trial: Trial) -> bool:
    """Whether wrong sources can account for the wrong values.

    They give values of the input, or else the one value that lies around it or was there before.
    """
    wrong, got = wrong_mask(trial), trial.reply.values
    if wrong is None or got is None:
        return False
    return len(np.setdiff1d(bits(got[wrong]), bits(np.array(trial.x)))) <= _MOST_FOREIGN


def _analyse(lab: Lab, trial: Trial) -> Diagnosis | None:
    case, got, mode = trial.case, trial.reply.values, trial.case.call.mode
    for why, other in _mistakes(case):
        answer = expectation(other, trial.x).answer
        if got is not None and got.size and admits(answer, got):
            return Diagnosis(why, fitted=True)
    if (wrong := wrong_mask(trial)) is None:
        return None
    if found := _constant(lab, trial) or values.altered_copies(trial):
        return found
    if (wrong & ~_outside(case)).any():
        return mixed_planes(lab, trial) or _shifted(trial)
    if mode != "constant" and not _is_misplaced(on_noise(lab, trial)):
        return mixed_planes(lab, trial)
    summary = "the padding is wrong, though the input within it is intact"
    if mode == "reflect" and not _crops(case):
        axes = pad_axes(case)
        widths = [
            (a.before, a.after) if (a := axes.get(at)) else (0, 0) for at in range(wrong.ndim)
        ]
        if admits(Bits(np.pad(trial.x, widths, "symmetric")), got):
            summary = "reflect repeats the edge element, as NumPy's symmetric mode does"
    cause = "wrap" if mode == "circular" else "border"
    return mixed_planes(lab, trial) or Diagnosis(Explanation(cause, summary, _FIXES[mode]), True)


def _shifted(trial: Trial) -> Diagnosis | None:
    """For an input that is whole in the result, but in the wrong place."""
    case, got = trial.case, trial.reply.values
    for position, axis in pad_axes(case).items():
        for before in range(axis.before + axis.after + 1):
            moved = with_amounts(case, {position: (before, axis.before + axis.after - before)})
            if admits(expectation(moved, trial.x).answer, got):
                summary = f"an amount goes to the wrong side of axis {position - len(case.shape)}"
                fix = "output i reads source i - before, where each pair is (before, after)"
                return Diagnosis(Explanation("axes-mixed", summary, fix, "pad.args.1"), True)
    return None


def _changes(mode: str) -> dict[str, Change]:
    """Each takes away one thing that is special about an amount."""
    return {
        "negative": lambda amount, n: amount if amount >= 0 else int(n > 1 or mode != "reflect"),
        "wide": lambda amount, n: min(amount, max(n - 2, 1)),
        "zero": lambda amount, n: amount or int(n > 1 or mode != "reflect"),
    }


def _changed(case: Case, side: Change) -> Case | None:
    axes = pad_axes(case)
    sides = {at: (side(a.before, a.in_size), side(a.after, a.in_size)) for at, a in axes.items()}
    same = all(sides[at] == (a.before, a.after) for at, a in axes.items())
    return None if same else with_amounts(case, sides)


def without_special_amounts(case: Case) -> Iterator[Case]:
    return filter(None, (_changed(case, each) for each in _changes(case.call.mode).values()))


def _needed(lab: Lab, trial: Trial) -> Diagnosis | None:
    """What is special about the amounts, if the case passes without it."""
    case, mode, axes = trial.case, trial.case.call.mode, pad_axes(trial.case)
    wraps = mode in ("reflect", "circular")
    crops = Explanation(
        "negative-pad", "a negative amount is mishandled", _FIXES[mode], "pad.crop.1"
    )
    if mode == "constant":
        crops = replace(crops, fix="output i reads source i - before, also if before is negative")
    wide = Explanation(
        "wrap" if wraps else "border",
        "an amount as wide as the axis, or wider, is mishandled",
        _FIXES[mode],
    )
    zero = Explanation(
        "wrap" if wraps else "border", "a side of width 0 is mishandled", _FIXES[mode]
    )
    if trial.judgement.symptom is Symptom.REFUSES_VALID:
        zero = Explanation(
            "refuses-valid", "it refuses a side of width 0", follows=("wrap", "border")
        )
    named = {"negative": crops, "wide": wide, "zero": zero}
    units = {at: 5 for at, axis in axes.items() if axis.in_size == 1}
    # An amount is wide beside a length of 1, so the longer twin keeps it as wide.
    wider = {at: (5 * axes[at].before, 5 * axes[at].after) for at in units}
    longer = with_tied_lengths(case, units)
    if units and not _crops(case) and lab.passes(longer, with_amounts(longer, wider)):
        why = Explanation("unit-axis", "an axis of length 1 is mishandled", _FIXES[mode])
        return Diagnosis(replace(why, follows=("wrap", "border")))
    # Each change is kept, so that a case with two special amounts is put down to the last needed.
    for name, change in _changes(mode).items():
        if (other := _changed(case, change)) is not None:
            if lab.passes(other):
                measured = f"it is right with the amounts {call_of(other).pad}"
                return Diagnosis(named[name], measured=measured)
            case = other
    return None


def explain_pad(lab: Lab, trial: Trial) -> Diagnosis | None:
    typical = typical_pad(trial.case)
    if lab.fails(typical):
        probe = lab.trial(typical)
        symptoms = {probe.judgement.symptom, trial.judgement.symptom}
        if len(symptoms) == 1 or symptoms == {Symptom.VALUES, Symptom.SHAPE}:
            return _analyse(lab, probe)
    found = _constant(lab, trial) if not _crops(trial.case) else None
    found = found or _needed(lab, trial) or thresholds.of_any_axis(lab, trial)
    return found or _analyse(lab, trial)


def _crops(case: Case) -> bool:
    return any(min(axis.before, axis.after) < 0 for axis in pad_axes(case).values())
