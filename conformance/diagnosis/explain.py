"""From one failing case to its cause. `unexplained` is better than a wrong name."""

from collections.abc import Callable
from dataclasses import replace

from opconform.conformance.cases.case import NO_OUT, Case
from opconform.conformance.diagnosis import gradients, sizes, values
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

Test = Callable[[Lab, Trial], Diagnosis | None]

# The symptoms that more than one cause can have.
_OPEN = (Symptom.VALUES, Symptom.SHAPE, Symptom.REFUSES_VALID)
# These break forward and backward in ways that are not each other's transpose.
_UNLIKE_BEHIND = ("tail", "launch-limit", "precision", "non-finite", "axes-mixed", "strides")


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
    summary = f"it is right on a dense copy, so it ignores strides or the offset of the {role}"
    if trial.judgement.symptom is Symptom.REFUSES_VALID:
        summary = f"it raises unless the {role} is dense"
    fix = "address elements as offset + sum(index * stride), or decline the call as unsupported"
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


def _forward(lab: Lab, trial: Trial, where: Context) -> Diagnosis:
    case, symptom, found = trial.case, trial.judgement.symptom, None
    if symptom in _OPEN:
        own = family_of(case.op).explain
        found = _first(lab, trial, values.special_data, sizes.tail, sizes.launch_limit, own)
    if where is Context.LAYOUT and symptom in (*_OPEN, Symptom.STRAY_WRITE):
        return _in_layout(lab, trial, found)
    if symptom is Symptom.VALUES and not (found and found.why.cause in MAY_VARY):
        again = lab.judge.trial(case)
        if share_differing(trial, again):
            summary = "it answers differently each time, for the same input"
            fix = "write every output, and keep nothing from one call to the next"
            return Diagnosis(
                Explanation("stale-state", summary, fix, "call.result.1", follows=MAY_VARY)
            )
    if not found and symptom is Symptom.VALUES and case.dtype != "float32":
        # A coarse dtype can blur a fault that float32 shows clearly.
        wide = replace(case, dtype="float32")
        if lab.fails(wide):
            return _forward(lab, lab.trial(wide), where)
    why = as_seen(case, trial.judgement)
    if symptom is Symptom.VALUES and relative_error(trial) < 0.25:
        why = replace(why, follows=("precision", "integer-rounding"))
    return found or Diagnosis(why)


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
    follows = []
    if twins := _twins(lab, case):
        forward = explain(lab, twins[1], context(lab.judge, twins[1]))
        if where is Context.NONE and gradients.mirrors(*map(lab.trial, twins)):
            return forward
        if forward.why.cause in _UNLIKE_BEHIND:
            follows.append(forward.why.cause)
    why = gradients.wrong_gradient(lab, trial)
    own = _first(lab, trial, values.special_data, sizes.tail, sizes.launch_limit)
    if own or where is Context.LAYOUT:
        inner = own.why if own else _strides(lab, trial)
        why = Explanation(
            "gradient", f"in backward, {inner.summary}", inner.fix, follows=(inner.cause,)
        )
    elif symptom is Symptom.REFUSES_VALID:
        why = as_seen(case, trial.judgement)
    return Diagnosis(replace(why, follows=(*why.follows, *follows)))


def explain(lab: Lab, case: Case, where: Context) -> Diagnosis:
    if case.is_vast:
        smaller = family_of(case.op).small_twin(case)
        if lab.fails(smaller):
            return explain(lab, smaller, context(lab.judge, smaller))
        return Diagnosis(sizes.OVERFLOW, fitted=True)
    trial = lab.trial(replace(case, after=None))
    if where is Context.NONE and lab.fails(plain := dense(trial.case)):
        trial = lab.trial(plain)
    if not trial.judgement.fails:
        return Diagnosis(AFTER_OTHER_CASES)
    return (_backward if case.operator.backward else _forward)(lab, trial, where)
