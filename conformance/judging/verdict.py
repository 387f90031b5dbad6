"""The one place where verdicts are decided. docs/verdicts.md says the same in words."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from opconform.conformance.cases.case import NO_OUT, SECOND_LOOK, Case
from opconform.conformance.judging.comparison import admits, compare
from opconform.conformance.judging.difference import Difference, difference, distance
from opconform.conformance.judging.judgement import Check, Judgement, Verdict
from opconform.conformance.judging.reply import Fault, Reply, Symptom
from opconform.errors import NotConverted
from opconform.spec.answers import (
    Allowed,
    Answer,
    Bits,
    Comparison,
    Expectation,
    Near,
    Ruling,
    Standing,
    widen,
)
from opconform.spec.dtypes import DTYPES, Array, DType, Shape, is_numeric, same_bits

_RULES_OF_FAULTS = {
    Symptom.NO_ARRAY: "call.result.1",
    Symptom.STRAY_WRITE: "call.memory.1",
    Symptom.INPUT_MODIFIED: "call.memory.1",
    Symptom.ALIASING: "call.memory.2",
    Symptom.REUSED: "call.memory.2",
    Symptom.SHARED: "call.memory.2",
    Symptom.RETURNED: "call.result.1",
    Symptom.TRACED: "call.result.1",
}


def _of_fault(fault: Fault | None) -> Judgement | None:
    return fault and Judgement(Verdict.FAIL, _RULES_OF_FAULTS[fault[0]], *fault)


def _refusal(rule: str, reply: Reply) -> Judgement:
    return Judgement(Verdict.FAIL, rule, Symptom.REFUSES_VALID, f"raised {reply.error}")


def _wrong_form(shape: Shape, dtype: DType, got: Array) -> Judgement | None:
    if got.shape != shape:
        detail = f"expected shape {shape}, got {got.shape}"
        return Judgement(Verdict.FAIL, "call.result.1", Symptom.SHAPE, detail)
    if got.dtype != dtype:
        detail = f"expected {dtype}, got {got.dtype}"
        return Judgement(Verdict.FAIL, "call.result.1", Symptom.DTYPE, detail)
    return None


def at_once(ruling: Ruling, reply: Reply, strict: bool = False) -> Judgement | None:
    """The verdict, if it needs neither the spec's answer nor PyTorch's."""
    if ruling.standing is Standing.UNDEFINED and not strict:
        return _of_fault(reply.fault) or Judgement(Verdict.EXCUSED, ruling.rule)
    if ruling.standing is Standing.VALID and reply.declined and not reply.fault:
        return Judgement(Verdict.UNSUPPORTED, detail=reply.error)
    return None


def are_alike(first: Reply, second: Reply) -> bool:
    """Whether two replies to one case must get the same verdict."""
    if first.is_faulty or second.is_faulty or len(first.results) != len(second.results):
        return False
    return first.declined == second.declined and all(map(same_bits, first.results, second.results))


@dataclass
class Evidence:
    """What the spec and PyTorch say about one result of one call.

    `pytorch` is None for a call that PyTorch has no say in. `gone` has the quirks that excuse
    nothing here, and `allowed` the rules of the allowances that the user gave. With `strict`,
    whatever would be excused fails. `is_brief` spares an experiment what only reports and baselines
    need of a failure: the allowance that would clear it, and its further checks.
    """

    ruling: Ruling
    expectation: Expectation
    pytorch: Reply | None
    gone: frozenset[str] = frozenset()
    allowed: frozenset[str] = frozenset()
    strict: bool = False
    is_brief: bool = False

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

    def _pytorchs_answer(self) -> Answer | None:
        """PyTorch's result, with the spec's bound about it."""
        theirs, own = self.theirs, self.expectation.answer
        if theirs is None:
            return None
        fits = own is not None and (own.shape, own.dtype) == (theirs.shape, theirs.dtype)
        return own.around(theirs) if own and fits else Bits(theirs)

    def _departure(self) -> str:
        if self.ruling.standing is Standing.UNDEFINED:
            return ""
        if not self.pytorch or self._pytorch_against_spec.wrong is None or self._pytorch_excuse:
            return ""
        failure = self._failure(self.pytorch, self._pytorch_against_spec)
        return f"{failure.symptom} (rule {failure.rule})"

    def _failure(self, reply: Reply, comparison: Comparison) -> Judgement:
        theirs = self.theirs if self._pytorch_against_spec.wrong is None else None
        return self._against(self.expectation.answer, theirs, reply, comparison)

    def _unexcused(self, reply: Reply, comparison: Comparison, excuse: str) -> Judgement:
        """The failure that strict judging makes of an excused reply."""
        if self._pytorch_against_spec.wrong is None:
            failure = self._failure(reply, comparison)
        else:
            answer = self._pytorchs_answer()
            failure = self._against(answer, self.theirs, reply, compare(answer, reply.values))
        return replace(failure, rule=excuse, excused_by=excuse)

    def _against(
        self, own: Answer | None, theirs: Array | None, reply: Reply, comparison: Comparison
    ) -> Judgement:
        """The failure of a reply that `own` does not admit. `theirs` is shown in its place."""
        got, rule = reply.values, self.ruling.rule
        if got is None:
            return _refusal(rule, reply)
        if own is None:
            refusal = (
                f"; PyTorch raises {self.pytorch.error}"
                if self.pytorch and self.pytorch.error
                else ""
            )
            detail = f"returned an array of shape {got.shape}{refusal}"
            return Judgement(Verdict.FAIL, rule, Symptom.ACCEPTS_INVALID, detail)
        if failure := _wrong_form(own.shape, own.dtype, got):
            return failure
        assert comparison.wrong is not None
        found = difference(own, theirs, got, comparison.wrong)
        return Judgement(Verdict.FAIL, rule, Symptom.VALUES, found.summary, found)

    def _decide(self, reply: Reply, comparison: Comparison, identical: bool) -> Judgement:
        rule, meets_spec = self.ruling.rule, comparison.wrong is None
        if failure := _of_fault(reply.fault):
            return failure
        if reply.declined and self.theirs is not None and self.expectation.answer is not None:
            return Judgement(Verdict.UNSUPPORTED, detail=reply.error)
        if identical:
            return Judgement(Verdict.PASS)
        if self._pytorch_against_spec.wrong is None:
            if meets_spec:
                return Judgement(Verdict.PASS)
        elif admits(self._pytorchs_answer(), reply.values):
            return Judgement(Verdict.PASS)
        elif meets_spec:
            return Judgement(Verdict.EXCUSED, self._pytorch_excuse or rule)
        if self.ruling.standing is Standing.UNDEFINED:
            return Judgement(Verdict.EXCUSED, rule)
        if excuse := self._excuse(reply.values):
            return Judgement(Verdict.EXCUSED, excuse)
        may_clear = reply.values is not None and (self.allowed or not self.is_brief)
        relaxed = self.expectation.relaxed() if may_clear else ()
        clearing = next((each.rule for each in relaxed if admits(each.answer, reply.values)), "")
        if clearing in self.allowed:
            return Judgement(Verdict.EXCUSED, clearing)
        return replace(self._failure(reply, comparison), cleared_by="" if self.strict else clearing)

    def judge(self, reply: Reply, *, is_witness: bool = False) -> Judgement:
        """With `is_witness` the target is PyTorch itself, so its departures are failures."""
        got, theirs, own = reply.values, self.theirs, self.expectation.answer
        both = got is not None and theirs is not None
        identical = got is not None and theirs is not None and same_bits(got, theirs)
        comparison = self._pytorch_against_spec if identical else compare(own, got)
        judgement = self._decide(reply, comparison, identical)
        if self.strict and judgement.verdict is Verdict.EXCUSED:
            judgement = self._unexcused(reply, comparison, judgement.rule)
        departure = self._departure()
        if departure and is_witness and judgement.verdict is Verdict.PASS:
            judgement = self._failure(reply, comparison)
        judgement.departure = departure
        judgement.computed = got is not None and own is not None
        judgement.identical = identical if both else None
        if comparison.wrong is None or judgement.verdict is Verdict.FAIL:
            judgement.of_bound = comparison.of_bound
        if both and not identical and type(own) is Bits and judgement.verdict is Verdict.PASS:
            judgement.nan_bits_changed = True
        return judgement


def _amount(bits: float) -> Judgement:
    return Judgement(Verdict.FAIL, symptom=Symptom.VALUES, distance=bits)


def _behind(
    evidence: Evidence, reply: Reply, failure: Judgement
) -> Iterator[tuple[str, Judgement]]:
    """What else a baseline must see of a failure, each with a label, or it could worsen unseen."""
    got, own = reply.values, evidence.expectation.answer
    if reply.damage:
        yield "damage", _amount(math.log2(reply.damage))
    if got is None or own is None:
        return
    if failure.symptom is Symptom.VALUES:
        # An error is measured among the finite values.
        if lost := np.count_nonzero(np.isfinite(widen(own.values)) & ~np.isfinite(widen(got))):
            yield "non-finite", _amount(math.log2(lost))
        return
    if failure.symptom in (Symptom.SHAPE, Symptom.DTYPE):
        yield failure.detail, failure
    if got.shape != own.shape or not is_numeric(got.dtype):
        yield "values", _amount(distance(own.values, got))
    else:
        with np.errstate(all="ignore"):
            cast = (got if own.dtype.kind == "c" else got.real).astype(own.dtype)
        yield "values", evidence.judge(Reply((cast,)))


def _gravest(judgements: Sequence[Judgement]) -> Judgement:
    """That of a call with several results."""
    worst = max(judgements, key=lambda each: (each.fails, each.verdict is Verdict.EXCUSED))
    compared = [each.identical for each in judgements if each.identical is not None]
    return replace(
        worst,
        identical=all(compared) if compared else None,
        departure=next((each.departure for each in judgements if each.departure), ""),
    )


def _each_result(
    case: Case, evidence: Sequence[Evidence], reply: Reply, is_witness: bool
) -> Iterator[Judgement]:
    has_answer = evidence[0].expectation.answer is not None
    if has_answer and len(reply.results) not in (0, len(evidence)):
        names = ", ".join(case.operator.results[: len(evidence)])
        detail = f"expected the results ({names}), got {len(reply.results)}"
        yield Judgement(Verdict.FAIL, "call.result.1", Symptom.NO_ARRAY, detail, computed=True)
        return
    for place, each in enumerate(evidence if reply.results else evidence[:1]):
        judgement = each.judge(reply.only(place), is_witness=is_witness)
        if judgement.fails and len(evidence) > 1 and reply.results and not reply.fault:
            judgement.detail = f"in {case.operator.results[place]}, {judgement.detail}"
        judgement.result = place
        yield judgement


def decide(
    case: Case, evidence: Sequence[Evidence], reply: Reply, *, is_witness: bool = False
) -> Judgement:
    """The verdict on one call. `evidence` has an entry for each result."""
    judgements = list(_each_result(case, evidence, reply, is_witness))
    whole = judgements[0] if len(judgements) == 1 else _gravest(judgements)
    if not whole.fails or evidence[0].is_brief:
        return whole
    checks, later = [], max(case.edition, SECOND_LOOK)
    for place, judgement in enumerate(judgements):
        result = case.operator.results[place] if place else ""
        checks.append(Check(result, case.edition, judgement))
        if judgement.fails:
            hidden = _behind(evidence[place], reply.only(place), judgement)
            checks += (Check(f"{result} {label}", later, each) for label, each in hidden)
        own, got = evidence[place].expectation.answer, reply.only(place).values
        if judgement.symptom is Symptom.VALUES and isinstance(own, Near) and got is not None:
            # The largest error alone would hide the other elements going wrong too.
            checks.append(Check(f"{result} extent", later, _amount(own.extent(got)), True))
    return replace(whole, checks=tuple(checks)) if len(checks) > 1 else whole


def with_later_fault(case: Case, reply: Reply, judgement: Judgement) -> Judgement:
    if (failure := _of_fault(reply.later_fault)) is None:
        return judgement
    checks = (*checks_of(case, judgement), Check("fault", max(case.edition, SECOND_LOOK), failure))
    if judgement.fails:
        return replace(judgement, checks=checks)
    return replace(failure, computed=judgement.computed, checks=checks)


def checks_of(case: Case, judgement: Judgement) -> tuple[Check, ...]:
    return judgement.checks or (Check("", case.edition, judgement),)


def superseding(case: Case, earlier: Judgement, judgement: Judgement) -> Judgement:
    """The judgement, but with `earlier` in its place for a baseline of the first edition."""
    old = (each._replace(superseded=True) for each in checks_of(case, earlier) if each.edition == 1)
    new = (each._replace(edition=max(each.edition, 2)) for each in checks_of(case, judgement))
    return replace(judgement, checks=(*old, *new))


def of_both_calls(case: Case, first: Judgement, other: Case, second: Judgement) -> Judgement:
    """A case's second call, `other`, can fail it, but cannot make it pass."""
    later = (check._replace(label=f"second {check.label}") for check in checks_of(other, second))
    checks = (*checks_of(case, first), *later)
    if second.verdict is Verdict.UNSUPPORTED and first.verdict is not Verdict.UNSUPPORTED:
        way = "the same cases without out" if other.out == NO_OUT else "the same at other inputs"
        return replace(first, checks=checks, declined=f"{way}: {second.detail}")
    if first.fails or not second.fails:
        return replace(first, checks=checks)
    return replace(second, checks=checks, instead=other)


def of_vast(
    case: Case, reply: Reply, differences: Iterable[tuple[str, Difference | None]], strict: bool
) -> Judgement:
    """The spec alone judges it. `differences` has one from each result that is allowed.

    Each comes with the rule that allows it, and the spec's own comes first.
    """
    if early := _of_fault(reply.fault) or at_once(case.ruling, reply):
        return early
    if reply.values is None:
        return _refusal(case.ruling.rule, reply)
    if failure := _wrong_form(case.result_shape, DTYPES[case.dtype], reply.values):
        return replace(failure, computed=True)
    own, excuse = None, ""
    for rule, found in differences:
        if found is None and rule and strict:
            excuse = rule
            break
        if found is None:
            return Judgement(Verdict.EXCUSED if rule else Verdict.PASS, rule, computed=True)
        own = own or found
    assert own is not None
    detail = f"the first wrong value is at {list(own.where)}"
    rule = excuse or case.ruling.rule
    failure = Judgement(Verdict.FAIL, rule, Symptom.VALUES, detail, own, computed=True)
    return replace(failure, excused_by=excuse)


def plain_pass() -> Judgement:
    """Stands for the passes that a sweep only counts."""
    return Judgement(Verdict.PASS)


def in_an_audit(judgement: Judgement) -> Judgement:
    """A call that a converter declines fails there, since the model needs it."""
    if judgement.verdict is not Verdict.UNSUPPORTED:
        return judgement
    detail = NotConverted.PREFIX + judgement.detail.removeprefix(NotConverted.PREFIX)
    return replace(judgement, verdict=Verdict.FAIL, symptom=Symptom.REFUSES_VALID, detail=detail)


def of_missing_operator(name: str) -> Judgement:
    return Judgement(Verdict.UNSUPPORTED, detail=f"the target has no {name}")


def of_wrong_model(error: float | None, *, ran: bool) -> Judgement:
    """For a whole model past its tolerance. Outputs that cannot be compared have no error."""
    if not ran:
        return Judgement(Verdict.FAIL, symptom=Symptom.REFUSES_VALID)
    if error is None:
        return Judgement(Verdict.FAIL, symptom=Symptom.SHAPE)
    return Judgement(Verdict.FAIL, symptom=Symptom.VALUES, distance=math.log2(error))


def not_run(detail: str = "") -> Judgement:
    return Judgement(Verdict.NOT_RUN, detail=detail)


def of_hang(how: str, stderr: tuple[str, ...]) -> Judgement:
    return Judgement(Verdict.TIMEOUT, "", Symptom.TIMEOUT, how, stderr=stderr)


def of_crash(how: str, stderr: tuple[str, ...], *, needs_earlier: bool) -> Judgement:
    alone = "confirmed alone in a fresh worker"
    if needs_earlier:
        alone = "it needs earlier cases: alone in a fresh worker it did not crash"
    return Judgement(
        Verdict.CRASH,
        symptom=Symptom.CRASH,
        detail=f"{how}; {alone}",
        stderr=stderr,
        needs_earlier=needs_earlier,
    )
