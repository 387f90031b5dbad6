"""The verdict on one case, from its three witnesses: the spec, live PyTorch and the target."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from opconform.conformance.cases import Case
from opconform.conformance.difference import Difference, difference
from opconform.conformance.trial import Reply, Symptom, attempt_in_turn, make_input
from opconform.conformance.witness import Witness
from opconform.implementations.targets import Target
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


@dataclass
class Bench:
    """A loaded target beside the witness. `clock` is held while the target runs."""

    target: Target
    witness: Witness
    clock: AbstractContextManager[Any] | None = None
    is_witness: bool = False


_MEMORY_RULES = {
    Symptom.NO_ARRAY: "call.result.1",
    Symptom.STRAY_WRITE: "call.memory.1",
    Symptom.INPUT_MODIFIED: "call.memory.1",
    Symptom.ALIASING: "call.memory.2",
    Symptom.REUSED: "call.memory.2",
}
_UNLIKE = Comparison(np.array(True))


def _compare(answer: Answer | None, values: Array | None) -> Comparison:
    """None stands for a refusal on either side."""
    if answer is None or values is None:
        return Comparison(None) if answer is None and values is None else _UNLIKE
    if values.shape != answer.shape or values.dtype != answer.dtype:
        return _UNLIKE
    return answer.compare(values)


def _admits(answer: Answer | None, values: Array | None) -> bool:
    return _compare(answer, values).wrong is None


def _same_bits(a: Array, b: Array) -> bool:
    return a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes()


@dataclass
class Hearing:
    """What the spec and PyTorch say about one call on one input."""

    ruling: Ruling
    expectation: Expectation
    pytorch: Reply
    gone: frozenset[str] = field(default=frozenset())

    @cached_property
    def _others(self) -> list[Allowed]:
        allowed = [each for each in self.expectation.others() if each.rule not in self.gone]
        if self.ruling.standing is Standing.OPTIONAL:
            allowed.insert(0, Allowed(self.ruling.rule, None))
        return allowed

    def _excuse(self, values: Array | None) -> str | None:
        return next((each.rule for each in self._others if _admits(each.answer, values)), None)

    @cached_property
    def _pytorch_against_spec(self) -> Comparison:
        return _compare(self.expectation.answer, self.pytorch.values)

    @cached_property
    def _pytorch_excuse(self) -> str | None:
        return self._excuse(self.pytorch.values)

    def _is_like_pytorch(self, values: Array | None) -> bool:
        theirs, own = self.pytorch.values, self.expectation.answer
        if theirs is None or values is None:
            return theirs is None and values is None
        fits = own is not None and (own.shape, own.dtype) == (theirs.shape, theirs.dtype)
        return _admits(own.around(theirs) if own and fits else Bits(theirs), values)

    def _departure(self) -> str:
        if self._pytorch_against_spec.wrong is None or self._pytorch_excuse:
            return ""
        failure = self._failure(self.pytorch, self._pytorch_against_spec)
        return f"{failure.symptom} (rule {failure.rule})"

    def _failure(self, reply: Reply, comparison: Comparison) -> Judgement:
        own, got, rule = self.expectation.answer, reply.values, self.ruling.rule
        if got is None:
            return Judgement(Verdict.FAIL, rule, Symptom.REFUSES_VALID, f"raised {reply.error}")
        if own is None:
            refusal = f"; PyTorch raises {self.pytorch.error}" if self.pytorch.error else ""
            detail = f"returned an array of shape {got.shape}{refusal}"
            return Judgement(Verdict.FAIL, rule, Symptom.ACCEPTS_INVALID, detail)
        if got.shape != own.shape:
            detail = f"expected shape {own.shape}, got {got.shape}"
            return Judgement(Verdict.FAIL, "call.result.1", Symptom.SHAPE, detail)
        if got.dtype != own.dtype:
            detail = f"expected {own.dtype}, got {got.dtype}"
            return Judgement(Verdict.FAIL, "call.result.1", Symptom.DTYPE, detail)
        assert comparison.wrong is not None
        theirs = self.pytorch.values if self._pytorch_against_spec.wrong is None else None
        found = difference(own, theirs, got, comparison.wrong)
        return Judgement(Verdict.FAIL, rule, Symptom.VALUES, found.summary, found)

    def _decide(self, reply: Reply, comparison: Comparison, identical: bool) -> Judgement:
        rule, meets_spec = self.ruling.rule, comparison.wrong is None
        if reply.fault:
            return Judgement(Verdict.FAIL, _MEMORY_RULES[reply.fault[0]], *reply.fault)
        accepted = self.ruling.standing is Standing.VALID or self.pytorch.values is not None
        if reply.declined and accepted and self.expectation.answer is not None:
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
        return self._failure(reply, comparison)

    def judge(self, reply: Reply, *, is_witness: bool = False) -> Judgement:
        """With `is_witness` the target is PyTorch itself, so its departures are failures."""
        got, theirs, own = reply.values, self.pytorch.values, self.expectation.answer
        both = got is not None and theirs is not None
        identical = got is not None and theirs is not None and _same_bits(got, theirs)
        comparison = self._pytorch_against_spec if identical else _compare(own, got)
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


def _expectation(case: Case, values: Array) -> Expectation:
    try:
        return case.operator.expect(case.call, values, case.shape, DTYPES[case.dtype])
    except Refused:
        return Expectation(None)


def judge(bench: Bench, case: Case) -> Judgement:
    ruling, installed, x = case.ruling, bench.witness.installed, make_input(case)
    if ruling.standing is Standing.UNDEFINED:
        reply = attempt_in_turn(bench.target, case, x, bench.clock)
        if reply.fault:
            return Judgement(Verdict.FAIL, _MEMORY_RULES[reply.fault[0]], *reply.fault)
        return Judgement(Verdict.EXCUSED, ruling.rule)
    if ruling.standing is Standing.VALID and case.call.mode in installed.lacking_modes:
        ruling = Ruling(Standing.OPTIONAL, "resize.mode.1")
    expectation = _expectation(case, x.view.copy() if x else np.empty(0))
    hearing = Hearing(ruling, expectation, bench.witness.ask(case, x), installed.gone)
    reply = attempt_in_turn(bench.target, case, x, bench.clock)
    return hearing.judge(reply, is_witness=bench.is_witness)
