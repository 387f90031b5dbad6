"""The verdict on one case, from its three witnesses: the spec, live PyTorch and the target."""

from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from operator import attrgetter

import numpy as np

from opconform.conformance.cases import Case
from opconform.conformance.difference import Difference, difference
from opconform.conformance.trial import Reply, Symptom
from opconform.spec.answers import Allowed, Answer, Bits, Comparison, Expectation, Ruling, Standing
from opconform.spec.dtypes import DTYPES, Array
from opconform.spec.rules import Refused


class Verdict(StrEnum):
    PASS = "pass"
    EXCUSED = "excused"
    FAIL = "fail"
    CRASH = "crash"
    TIMEOUT = "timeout"
    NOT_RUN = "not_run"
    UNSUPPORTED = "unsupported"


@dataclass(slots=True)
class Judgement:
    """`computed` is whether the target returned values for a call that has an answer.

    `identical` is whether those are PyTorch's very bits, or None if PyTorch gave none.
    `departure` says how PyTorch itself left the spec, outside every quirk.
    `cleared_by` is the rule of an allowance that would have excused a failure.
    `likeness`, if it was asked for, is equal only for replies that must get this same judgement.
    """

    verdict: Verdict
    rule: str = ""
    symptom: Symptom | None = None
    detail: str = ""
    difference: Difference | None = None
    computed: bool = False
    identical: bool | None = None
    nan_bits_changed: bool = False
    of_bound: float = 0.0
    departure: str = ""
    stderr: tuple[str, ...] = ()
    needs_earlier: bool = False
    cleared_by: str = ""
    likeness: bytes = b""

    def __reduce__(self) -> tuple[type["Judgement"], tuple[object, ...]]:
        """Several times as fast as the default, and each case's is pickled."""
        return Judgement, _FIELDS(self)

    @property
    def fails(self) -> bool:
        return self.verdict not in (Verdict.PASS, Verdict.EXCUSED, Verdict.UNSUPPORTED)


_FIELDS = attrgetter(*(each.name for each in fields(Judgement)))
_MEMORY_RULES = {
    Symptom.NO_ARRAY: "call.result.1",
    Symptom.STRAY_WRITE: "call.memory.1",
    Symptom.INPUT_MODIFIED: "call.memory.1",
    Symptom.ALIASING: "call.memory.2",
    Symptom.REUSED: "call.memory.2",
}
_UNLIKE = Comparison(np.array(True))


def memory_failure(reply: Reply) -> Judgement | None:
    return reply.fault and Judgement(Verdict.FAIL, _MEMORY_RULES[reply.fault[0]], *reply.fault)


def compare(answer: Answer | None, values: Array | None) -> Comparison:
    """None stands for a refusal on either side."""
    if answer is None or values is None:
        return Comparison(None) if answer is None and values is None else _UNLIKE
    if values.shape != answer.shape or values.dtype != answer.dtype:
        return _UNLIKE
    return answer.compare(values)


def admits(answer: Answer | None, values: Array | None) -> bool:
    return compare(answer, values).wrong is None


def same_bits(a: Array, b: Array) -> bool:
    return a is b or (a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes())


@dataclass
class Hearing:
    """What the spec and PyTorch say about one call on one input.

    `pytorch` is None for a call that PyTorch has no say in.
    """

    ruling: Ruling
    expectation: Expectation
    pytorch: Reply | None
    gone: frozenset[str] = frozenset()
    allowed: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        self.theirs = self.pytorch.values if self.pytorch else None
        own = self.expectation.answer
        self._pytorch_against_spec = compare(own, self.theirs) if self.pytorch else Comparison(None)

    @cached_property
    def _others(self) -> list[Allowed]:
        allowed = [each for each in self.expectation.others() if each.rule not in self.gone]
        if self.ruling.standing is Standing.OPTIONAL:
            allowed.insert(0, Allowed(self.ruling.rule, None))
        return allowed

    def _excuse(self, values: Array | None) -> str | None:
        return next((each.rule for each in self._others if admits(each.answer, values)), None)

    @cached_property
    def _pytorch_excuse(self) -> str | None:
        return self._excuse(self.theirs)

    def _is_like_pytorch(self, values: Array | None) -> bool:
        theirs, own = self.theirs, self.expectation.answer
        if theirs is None or values is None:
            return theirs is None and values is None
        fits = own is not None and (own.shape, own.dtype) == (theirs.shape, theirs.dtype)
        return admits(own.around(theirs) if own and fits else Bits(theirs), values)

    def _departure(self) -> str:
        if not self.pytorch or self._pytorch_against_spec.wrong is None or self._pytorch_excuse:
            return ""
        failure = self._failure(self.pytorch, self._pytorch_against_spec)
        return f"{failure.symptom} (rule {failure.rule})"

    def _failure(self, reply: Reply, comparison: Comparison) -> Judgement:
        own, got, rule = self.expectation.answer, reply.values, self.ruling.rule
        if got is None:
            return Judgement(Verdict.FAIL, rule, Symptom.REFUSES_VALID, f"raised {reply.error}")
        if own is None:
            refusal = (
                f"; PyTorch raises {self.pytorch.error}"
                if self.pytorch and self.pytorch.error
                else ""
            )
            detail = f"returned an array of shape {got.shape}{refusal}"
            return Judgement(Verdict.FAIL, rule, Symptom.ACCEPTS_INVALID, detail)
        if got.shape != own.shape:
            detail = f"expected shape {own.shape}, got {got.shape}"
            return Judgement(Verdict.FAIL, "call.result.1", Symptom.SHAPE, detail)
        if got.dtype != own.dtype:
            detail = f"expected {own.dtype}, got {got.dtype}"
            return Judgement(Verdict.FAIL, "call.result.1", Symptom.DTYPE, detail)
        assert comparison.wrong is not None
        theirs = self.theirs if self._pytorch_against_spec.wrong is None else None
        found = difference(own, theirs, got, comparison.wrong)
        return Judgement(Verdict.FAIL, rule, Symptom.VALUES, found.summary, found)

    def _decide(self, reply: Reply, comparison: Comparison, identical: bool) -> Judgement:
        rule, meets_spec = self.ruling.rule, comparison.wrong is None
        if failure := memory_failure(reply):
            return failure
        if reply.declined and self.theirs is not None and self.expectation.answer is not None:
            return Judgement(Verdict.UNSUPPORTED, detail=reply.error)
        if identical:
            return Judgement(Verdict.PASS)
        if self._pytorch_against_spec.wrong is None:
            if meets_spec:
                return Judgement(Verdict.PASS)
        elif self._is_like_pytorch(reply.values):
            return Judgement(Verdict.PASS)
        elif meets_spec:
            return Judgement(Verdict.EXCUSED, self._pytorch_excuse or rule)
        if excuse := self._excuse(reply.values):
            return Judgement(Verdict.EXCUSED, excuse)
        relaxed = self.expectation.relaxed() if reply.values is not None else ()
        clearing = next((each.rule for each in relaxed if admits(each.answer, reply.values)), "")
        if clearing in self.allowed:
            return Judgement(Verdict.EXCUSED, clearing)
        return replace(self._failure(reply, comparison), cleared_by=clearing)

    def judge(self, reply: Reply, *, is_witness: bool = False) -> Judgement:
        """With `is_witness` the target is PyTorch itself, so its departures are failures."""
        got, theirs, own = reply.values, self.theirs, self.expectation.answer
        both = got is not None and theirs is not None
        identical = got is not None and theirs is not None and same_bits(got, theirs)
        comparison = self._pytorch_against_spec if identical else compare(own, got)
        judgement = self._decide(reply, comparison, identical)
        departure = self._departure()
        if departure and is_witness and judgement.verdict is Verdict.PASS:
            judgement = self._failure(reply, comparison)
        judgement.departure = departure
        judgement.computed = got is not None and own is not None
        judgement.identical = identical if both else None
        if comparison.wrong is None or judgement.verdict is Verdict.FAIL:
            judgement.of_bound = comparison.of_bound
        if both and not identical and isinstance(own, Bits) and judgement.verdict is Verdict.PASS:
            judgement.nan_bits_changed = True
        return judgement


def expectation(case: Case, values: Array) -> Expectation:
    try:
        return case.operator.expect(case.call, values, case.shape, DTYPES[case.dtype])
    except Refused:
        return Expectation(None)
