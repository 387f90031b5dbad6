"""From one failing case to its cause. `unexplained` is better than a wrong name."""

from collections.abc import Callable
from dataclasses import replace

from opconform.conformance.cases.case import NO_OUT, Case
from opconform.conformance.diagnosis import gradients, sums, tails, thresholds, values
from opconform.conformance.diagnosis.context import Context, context, share_differing
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis, Lab, relative_error, wrong_mask
from opconform.conformance.diagnosis.symptoms import AFTER_OTHER_CASES, MAY_VARY, as_seen
from opconform.conformance.diagnosis.variations import (
    dense,
    forward_twin,
    strided_operands,
    with_operand,
)
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.reply import Symptom
from opconform.spec.dtypes import is_integral

Test = Callable[[Lab, Trial], Diagnosis | None]

# The symptoms that more than one cause can have.
_OPEN = (Symptom.VALUES, Symptom.SHAPE, Symptom.REFUSES_VALID)
# These break forward and backward in ways that are not each other's transpose.
_UNLIKE_BEHIND = (
    *("tail", "launch-limit", "precision", "non-finite", "axes-mixed", "strides"),
    *("dropped-taps", "overflow"),
)
_OF_ANY_OPERATOR = (values.special_data, tails.tail, thresholds.limit)


def _first(lab: Lab, trial: Trial, *tests: Test) -> Diagnosis | None:
    return next(filter(None, (test(lab, trial) for test in tests)), None)


def _at_fault(lab: Lab, case: Case) -> tuple[str, str]:
    """The words for the array whose layout the fault needs, and that layout."""
    if case.out not in ("dense", NO_OUT) and lab.passes(replace(case, out="dense")):
        return "destination", case.out
    further = strided_operands(case)
    for name, layout in further.items():
        if lab.passes(with_operand(case, name, layout="dense")):
            return f"operand {name}", layout
    if further and not lab.passes(replace(case, layout="dense")):
        name, layout = next(iter(further.items()))
        return f"operand {name}", layout
    return "input", case.layout


def _strides(lab: Lab, trial: Trial) -> Explanation:
    case, wrong = trial.case, wrong_mask(trial)
    role, layout = _at_fault(lab, case)
    if layout.startswith("offset"):
        if trial.judgement.symptom is Symptom.STRAY_WRITE:
            return replace(as_seen(case, trial.judgement), follows=("strides",))
        if wrong is not None and wrong.mean() < 0.25:
            summary = f"a few elements are wrong where the {role} is not aligned for vectors"
            fix = "handle the unaligned head and the tail element by element"
            return Explanation("tail", summary, fix, "call.result.1", follows=("strides",))
    if lab.fails(dense(case)) and trial.judgement.symptom is Symptom.VALUES:
        summary = f"it ignores the strides or the offset of the {role}, or reads outside its view"
        return Explanation("strides", summary, "", "call.result.1")
    summary = f"it ignores the strides or the offset of the {role}, and needs a dense copy"
    if trial.judgement.symptom is Symptom.REFUSES_VALID:
        summary = f"it raises unless the {role} is dense"
    fix = "address elements as offset + sum(index * stride), or work on a dense copy"
    return Explanation("strides", summary, fix, "call.result.1")


def _in_layout(lab: Lab, trial: Trial, found: Diagnosis | None) -> Diagnosis:
    """A fault may be confined to one layout's own code. Else it is the strides themselves."""
    case, family = trial.case, family_of(trial.case.op)
    if found and found.fitted and found.why.cause in ("coordinate", "mode", "filter"):
        # A wrong stride can look just like these in one layout, and shows as itself in others.
        return replace(found, why=replace(found.why, follows=(*found.why.follows, "strides")))
    if found and found.fitted and found.why.cause != "integer-rounding":
        return found
    if found and found.why.cause != "axes-mixed" and lab.passes(*family.typical(case)):
        return Diagnosis(replace(found.why, follows=("strides",)))
    if (
        found
        and found.why.cause in ("integer-rounding", "precision")
        and relative_error(trial) < 0.05
    ):
        return found
    return Diagnosis(_strides(lab, trial))


def _last_resorts(lab: Lab, trial: Trial) -> Diagnosis | None:
    """For what the family could not explain."""
    tests: list[Test] = [sums.narrow_sums, thresholds.of_any_axis]
    if lab.passes(*family_of(trial.case.op).typical(trial.case)):
        tests.insert(0, sums.dropped_taps)
    return _first(lab, trial, sums.integer_overflow, thresholds.of_planes, *tests)


def _unexplained(lab: Lab, trial: Trial) -> Diagnosis:
    """With what the experiments have ruled out."""
    case, why = trial.case, as_seen(trial.case, trial.judgement)
    if trial.judgement.symptom is not Symptom.VALUES:
        return Diagnosis(why)
    typical = family_of(case.op).typical(case)
    facts = ["it fails alone and on a dense copy, with the same result each time"]
    if any(map(lab.fails, typical)):
        facts.append("it fails at typical sizes too")
    elif lab.passes(*typical):
        facts.append("it is right at typical sizes")
    if relative_error(trial) < 0.25:
        of_integers = ("integer-rounding",) if is_integral(trial.x.dtype) else ()
        why = replace(why, follows=("precision", *of_integers))
    return Diagnosis(why, measured="; ".join(facts))


def _forward(lab: Lab, trial: Trial, where: Context) -> Diagnosis:
    case, symptom, found = trial.case, trial.judgement.symptom, None
    if symptom in _OPEN:
        found = _first(lab, trial, *_OF_ANY_OPERATOR, family_of(case.op).explain)
    if where is Context.LAYOUT and symptom in (*_OPEN, Symptom.STRAY_WRITE):
        return _in_layout(lab, trial, found)
    if symptom is Symptom.VALUES and not (found and found.why.cause in MAY_VARY):
        again = lab.judge.trial(case)
        if share_differing(trial, again):
            summary = "it answers differently each time, for the same input"
            fix = "write every output, and keep nothing from one call to the next"
            why = Explanation("stale-state", summary, fix, "call.result.1", follows=MAY_VARY)
            return thresholds.of_planes(lab, trial) or Diagnosis(why)
    if not found and symptom is Symptom.VALUES:
        # A coarse dtype can blur a fault that float32 shows clearly.
        wide = replace(case, dtype="float32")
        if case.dtype != "float32" and lab.fails(wide) and lab.judgement(wide).symptom is symptom:
            return replace(_forward(lab, lab.trial(wide), where), measured="")
        found = _last_resorts(lab, trial)
    return found or _unexplained(lab, trial)


def _twins(lab: Lab, case: Case) -> tuple[Case, Case] | None:
    """A backward case and its forward twin that both fail: this one, or else a typical one."""
    if case.operator.gradient_of not in lab.judge.target.offer.signatures:
        return None
    for each in (case, *family_of(case.op).typical(case)):
        twin = replace(forward_twin(each), data="noise")
        if lab.fails(twin) and lab.fails(each):
            return each, twin
    return None


def _backward(lab: Lab, trial: Trial, where: Context) -> Diagnosis:
    case, symptom = trial.case, trial.judgement.symptom
    if symptom not in _OPEN and not (symptom is Symptom.STRAY_WRITE and where is Context.LAYOUT):
        return Diagnosis(as_seen(case, trial.judgement))
    family, follows = family_of(case.op), []
    if followed := family.followed(lab, trial):
        return replace(explain(lab, followed, context(lab.judge, followed)), measured="")
    if twins := _twins(lab, case):
        forward = explain(lab, twins[1], context(lab.judge, twins[1]))
        if where is Context.NONE and gradients.mirrors(*map(lab.trial, twins)):
            return replace(forward, measured="")
        if forward.why.cause in _UNLIKE_BEHIND:
            follows.append(forward.why.cause)
    if own := _first(lab, trial, *_OF_ANY_OPERATOR, thresholds.of_planes):
        found = gradients.in_backward(own)
    elif where is Context.LAYOUT:
        found = gradients.in_backward(Diagnosis(_strides(lab, trial)))
    elif symptom is Symptom.REFUSES_VALID:
        found = Diagnosis(as_seen(case, trial.judgement))
    else:
        found = family.explain_backward(lab, trial) or gradients.wrong_gradient(lab, trial)
    return replace(found, why=replace(found.why, follows=(*found.why.follows, *follows)))


def explain(lab: Lab, case: Case, where: Context) -> Diagnosis:
    family = family_of(case.op)
    if case.is_vast:
        smaller = family.small_twin(case)
        if lab.fails(smaller):
            return explain(lab, smaller, context(lab.judge, smaller))
        return Diagnosis(thresholds.VAST, fitted=True)
    trial = lab.trial(replace(case, after=None, page=None))
    if where is Context.NONE and lab.fails(plain := dense(trial.case)):
        trial = lab.trial(plain)
    if not trial.judgement.fails:
        return Diagnosis(AFTER_OTHER_CASES)
    if trial.judgement.symptom in _OPEN and (fitted := family.fit(lab, trial)):
        return fitted
    return (_backward if case.operator.backward else _forward)(lab, trial, where)
