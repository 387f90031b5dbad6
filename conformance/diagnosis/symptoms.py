"""The explanation of a failure that speaks for itself, or that no experiment accounts for."""

import re
from dataclasses import replace

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import fingerprint
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.judging.reply import Symptom
from opconform.spec.dtypes import DTYPES

# A wrong index is as likely to raise as to give a wrong value.
_WRONG_INDEX = (
    "coordinate",
    "border",
    "index-rounding",
    "scale",
    "axes-mixed",
    "unit-axis",
    "wrap",
    "negative-pad",
)

_WANTS_TENSORS = r"'numpy.ndarray' object has no|not numpy.ndarray|got \(numpy.ndarray"
# These leave memory unwritten or read it astray, so their results may well vary.
MAY_VARY = ("tail", "launch-limit", "border", "strides", "wrap", "negative-pad", "unit-axis")
AFTER_A_CALL = Explanation(
    "stale-state",
    "its result depends on the call before",
    "key every cache by all the arguments, and clear buffers before use",
    "call.result.1",
)
AFTER_OTHER_CASES = replace(
    AFTER_A_CALL,
    summary="it fails after other cases but passes alone, or answers differently each time",
    follows=(*MAY_VARY, "gradient"),
)

STRAY_READ = Explanation(
    "stray-read",
    "it reads outside its view, and is right only while that memory can be read",
    "read only the elements of the view: take the first and the last ones singly, not in a vector",
    "call.memory.1",
    follows=("strides", "stray-write"),
)
# What differs between two cases that meet the same error.
_PARTICULARS = re.compile(
    "|".join([r"[(\[][-\d\s,.]*[)\]]", r"0x[0-9a-f]+", r"-?\d[\d.,e+-]*", r"'[^']*'", *DTYPES])
)

_AS_SEEN = {
    None: Explanation("unexplained", "given up after too many crashes or timeouts"),
    Symptom.VALUES: Explanation(
        "unexplained", "wrong values, of no kind that the experiments know"
    ),
    Symptom.NO_ARRAY: Explanation("unexplained", "it gives no usable result", mechanism="type"),
    Symptom.DTYPE: Explanation(
        "value-cast",
        "the result has another dtype",
        "return the dtype of the input",
        mechanism="dtype",
    ),
    Symptom.SHAPE: Explanation("output-size", "the result has the wrong shape"),
    Symptom.STRAY_WRITE: Explanation(
        "stray-write", "it writes outside its view", "write only to the elements of the result"
    ),
    Symptom.INPUT_MODIFIED: Explanation(
        "input-modified", "it changes its input", "work on a copy, or write only to the result"
    ),
    Symptom.ALIASING: Explanation(
        "aliasing",
        "the result shares memory with the input",
        "return a copy, even if nothing changes",
    ),
    Symptom.REUSED: Explanation(
        "stale-state",
        "a call overwrites the result of the call before",
        "give each result its own memory",
    ),
    Symptom.SHARED: Explanation(
        "stale-state",
        "two calls return the same memory, so writing to one result changes the other",
        "give each result its own memory",
        mechanism="shared",
    ),
    Symptom.RETURNED: Explanation(
        "aliasing",
        "it writes the result in one place, and returns another array",
        "return the array that was written, or nothing",
        mechanism="returned",
    ),
    Symptom.TRACED: Explanation(
        "gradient",
        "under automatic differentiation the forward result is wrong, though a plain call is right",
        "mend the forward pass of the custom gradient",
        mechanism="forward",
    ),
    Symptom.ACCEPTS_INVALID: Explanation(
        "accepts-invalid",
        "it accepts a call that has no meaning",
        "raise an error for it, as PyTorch does",
    ),
    Symptom.REFUSES_VALID: Explanation(
        "refuses-valid",
        "it raises on a valid call",
        "compute it, or raise NotImplementedError to say that it is not supported",
    ),
    Symptom.CRASH: Explanation("crash", "the process dies"),
    Symptom.TIMEOUT: Explanation("timeout", "it hangs, or is slower than --timeout allows"),
}


def kind_of_error(judgement: Judgement) -> str:
    """Equal for exceptions or crashes that say the same thing, whatever numbers they give."""
    if judgement.symptom is Symptom.CRASH:
        said = " ".join([judgement.detail.partition(";")[0], *judgement.stderr[:1]])
    elif judgement.symptom is Symptom.REFUSES_VALID:
        said = judgement.detail
    else:
        return ""
    general = re.sub(r"[# ]+", " ", _PARTICULARS.sub("#", said))
    return f"{fingerprint(ascii(general)) % 2**32:08x}"


def _only_if_strict(case: Case, judgement: Judgement) -> Explanation:
    rule = judgement.excused_by
    cause = family_of(case.op).causes_of_rules.get(rule, _AS_SEEN[judgement.symptom].cause)
    summary = "it differs from the PyTorch that ran, in a way that is excused without --strict"
    return Explanation(cause, summary, rule=rule, mechanism=rule)


def as_seen(case: Case, judgement: Judgement) -> Explanation:
    why, symptom = _AS_SEEN[judgement.symptom], judgement.symptom
    if symptom is None and judgement.detail:
        return Explanation("unexplained", "too little memory is free", mechanism="memory")
    if judgement.excused_by:
        return _only_if_strict(case, judgement)
    family = family_of(case.op)
    if symptom is Symptom.CRASH and judgement.needs_earlier:
        return replace(
            why,
            summary="the process dies, but only after earlier cases",
            follows=("crash",),
            mechanism="later",
        )
    if kind := kind_of_error(judgement):
        why = replace(why, mechanism=kind)
    if symptom is Symptom.REFUSES_VALID and re.search(_WANTS_TENSORS, judgement.detail):
        why = replace(why, fix="it was handed a NumPy array: for tensors, add --array torch")
    if symptom not in (Symptom.ACCEPTS_INVALID, Symptom.REFUSES_VALID, Symptom.SHAPE):
        return why
    follows = family.follows(case, judgement)
    if symptom is Symptom.SHAPE:
        follows += ("wrap", "negative-pad", "axes-mixed", "unit-axis")
    elif symptom is Symptom.REFUSES_VALID and judgement.detail.startswith("raised IndexError"):
        follows += _WRONG_INDEX
    return replace(why, follows=follows)
