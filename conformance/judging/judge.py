"""The steps from a case to its verdict: call the target, ask PyTorch, ask the spec, decide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import TypeAlias

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.judging import memory_format, verdict
from opconform.conformance.judging.calls import Inputs, call, call_all, make_inputs, second_call
from opconform.conformance.judging.comparison import admits, expectations
from opconform.conformance.judging.invocation import Caller
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.judging.reply import Reply, Symptom
from opconform.conformance.judging.vast import judge_vast
from opconform.conformance.judging.verdict import Evidence
from opconform.conformance.judging.witness import Witness
from opconform.spec.answers import Answer, Expectation, Ruling, Standing
from opconform.spec.dtypes import Array

# The judgements that other targets got for one case, by the likeness of their replies.
VerdictCache: TypeAlias = Mapping[bytes, Judgement]


@dataclass
class Trial:
    """One call with its judgement, and what went into that.

    `x` is the first operand as it was before the call. Of several results, `answer`, `reply` and
    `pytorch` have only the one that the judgement is about.
    """

    case: Case
    x: Array
    answer: Answer | None
    reply: Reply
    judgement: Judgement
    pytorch: Array | None = None

    @property
    def expected(self) -> Array | None:
        """The values that the judgement's difference was taken from."""
        found = self.judgement.difference
        if found is None or self.answer is None:
            return None
        return self.answer.values if found.expected_by == "spec" else self.pytorch


def _likeness(reply: Reply) -> bytes:
    """For a reply with no fault."""
    if not reply.results:
        return b"declined" if reply.declined else b"refused"
    digest = sha256(str(reply.order).encode())
    for values in reply.results:
        digest.update(f"{values.shape} {values.dtype.type} {values.dtype.str}".encode())
        digest.update(values.tobytes())
    return digest.digest()


@dataclass(slots=True)
class _Pending:
    """One case on its way to a judgement. `values` are its operands as they were made."""

    case: Case
    ruling: Ruling
    inputs: Inputs
    values: dict[str, Array]
    reply: Reply = field(default_factory=Reply)
    # Its second call, if the reply to that was not the same.
    second: tuple[Case, Reply] | None = None
    judgement: Judgement | None = None
    evidence: Sequence[Evidence] = ()

    @property
    def x(self) -> Array:
        return next(iter(self.values.values())) if self.values else np.empty(0)

    @property
    def library_refuses(self) -> bool:
        """Whether a preset gives a meaning to a call that its library does not take."""
        return self.ruling.standing is Standing.OPTIONAL and not self.case.operator.witnessed

    @property
    def is_revised(self) -> bool:
        """Whether the first edition had another reply, or made something else of this one."""
        is_allowed_since = self.library_refuses and not self.reply.results
        return self.case.edition == 1 and (is_allowed_since or self.reply.earlier is not None)

    @property
    def is_cacheable(self) -> bool:
        """Whether the reply's bits alone decide it, and are few enough to be worth a look."""
        is_small = all(values.size <= self.case.elements for values in self.reply.results)
        is_special = self.judgement or self.second or self.reply.is_faulty or self.is_revised
        return is_small and not is_special

    def needs_evidence(self, strict: bool) -> bool:
        if self.judgement is None:
            return True
        return self.second is not None and not verdict.at_once(self.ruling, self.second[1], strict)

    def is_refused_by_both(self, pytorch: Reply | None) -> bool:
        """Whether it is an optional call whose answer nothing would be compared with."""
        if self.ruling.standing is not Standing.OPTIONAL or pytorch is None or self.second:
            return False
        return not (pytorch.results or self.reply.results or self.reply.is_faulty)

    def intact_inputs(self) -> Inputs:
        """Those of a call that works in place hold its result, so they never serve twice."""
        is_spent = self.case.operator.in_place
        if not is_spent and all(each.is_intact for each in self.inputs.values()):
            return self.inputs
        return make_inputs(self.case, self.x)


@dataclass(eq=False)
class Judge:
    """Holds a target to the spec and to PyTorch.

    With `is_witness`, the target is that very PyTorch. `allowed` has the rules of the allowances
    that the user gave. With `strict`, whatever would be excused fails.
    """

    target: Caller
    witness: Witness
    is_witness: bool = False
    allowed: frozenset[str] = frozenset()
    strict: bool = False

    def _pending(self, case: Case, x: Array | None = None) -> _Pending:
        inputs, ruling = make_inputs(case, x), case.ruling
        newer = self.witness.installed.lacking_modes.get((case.op, case.call.mode))
        if newer and ruling.standing is Standing.VALID:
            ruling = Ruling(Standing.OPTIONAL, newer)
        return _Pending(case, ruling, inputs, {n: each.view.copy() for n, each in inputs.items()})

    def _look_forward(self, case: Case, inputs: Inputs, reply: Reply) -> None:
        """Gives the reply a fault if its forward result is wrong, but a plain call's is not."""
        if reply.forward is None or reply.is_faulty or case.ruling.standing is not Standing.VALID:
            return
        # It has the operands of the backward case, in place of those that its own id would give.
        forward = replace(case, op=case.operator.gradient_of, layout=case.x_layout, x_data=None)
        given = {name: inputs[name] for name in forward.operator.operands}
        values = {name: each.view.copy() for name, each in given.items()}
        if admits(expectations(forward, values)[0].answer, reply.forward):
            return
        plain = _Pending(forward, forward.ruling, given, values)
        self._call([plain])
        self._gather_evidence([plain])
        is_right = not self._decide(plain).fails and bool(plain.reply.results)
        if is_right and (traced := plain.evidence[0].judge(Reply((reply.forward,)))).fails:
            reply.later_fault = Symptom.TRACED, f"in the forward result, {traced.detail}"

    def _call(self, cases: Sequence[_Pending]) -> None:
        asked = {place: (each.case, each.inputs) for place, each in enumerate(cases)}
        for place, reply in call_all(self.target, asked).items():
            self._look_forward(*asked[place], reply)
            cases[place].reply = reply
            cases[place].judgement = verdict.at_once(cases[place].ruling, reply, self.strict)

    def _call_again(self, cases: Sequence[_Pending]) -> None:
        asked = {}
        for place, each in enumerate(cases):
            if other := second_call(self.target.offer, each.case):
                same_operands = other.x_data == each.case.x_data
                asked[place] = other, each.intact_inputs() if same_operands else make_inputs(other)
        for place, reply in call_all(self.target, asked, is_second=True).items():
            self._look_forward(*asked[place], reply)
            first = cases[place].reply
            if not verdict.are_alike(first, reply):
                cases[place].second = asked[place][0], reply
            elif first.order is None:
                first.order = reply.order

    def _gather_evidence(
        self, cases: Sequence[_Pending], *, sparing: bool = False, is_brief: bool = False
    ) -> None:
        """With `sparing`, the spec's answer is left out where no verdict could depend on it."""
        asked = {
            place: (each.case, each.intact_inputs())
            for place, each in enumerate(cases)
            if each.case.operator.witnessed and (each.reply.declined or not self.is_witness)
        }
        replies = self.witness.ask_all(asked)
        terms = self.witness.installed.gone, self.allowed, self.strict, is_brief
        for place, each in enumerate(cases):
            theirs = replies.get(place, each.reply if self.is_witness else None)
            if each.library_refuses:
                theirs = Reply()
            is_spared = sparing and each.is_refused_by_both(theirs)
            found = (Expectation(None),) if is_spared else expectations(each.case, each.values)
            each.evidence = [
                Evidence(each.ruling, expected, theirs and theirs.only(number), *terms)
                for number, expected in enumerate(found)
            ]

    def _verdict(
        self, each: _Pending, case: Case, reply: Reply, known: Judgement | None
    ) -> Judgement:
        judgement = known or verdict.decide(case, each.evidence, reply, is_witness=self.is_witness)
        if not (known or judgement.fails):
            judgement.memory_format = memory_format.note(case, reply, each.evidence[0].pytorch)
        return verdict.with_later_fault(case, reply, judgement)

    def _in_first_edition(self, each: _Pending) -> Judgement:
        ruling = Ruling(Standing.VALID, each.ruling.rule) if each.library_refuses else each.ruling
        reply = each.reply.earlier or each.reply
        then = _Pending(each.case, ruling, each.inputs, each.values, reply)
        known = verdict.at_once(ruling, reply, self.strict)
        if known is None:
            self._gather_evidence([then])
        return self._verdict(then, each.case, reply, known)

    def _decide(self, each: _Pending) -> Judgement:
        first = self._verdict(each, each.case, each.reply, each.judgement)
        if each.is_revised:
            first = verdict.superseding(each.case, self._in_first_edition(each), first)
        if each.second is None:
            return first
        other, reply = each.second
        second = self._verdict(each, other, reply, verdict.at_once(each.ruling, reply, self.strict))
        return verdict.of_both_calls(each.case, first, other, second)

    def judgements(
        self, cases: Sequence[Case], caches: Sequence[VerdictCache] = ()
    ) -> list[Judgement]:
        """Takes each step for all the cases before the next, so that its code stays in the caches.

        With a cache for each case, a reply that another target gave too is not judged again.
        """
        pending = list(map(self._pending, cases))
        self._call(pending)
        if not self.is_witness:
            self._call_again(pending)
        likenesses = {}
        for place, (each, cache) in enumerate(zip(pending, caches, strict=False)):
            if each.is_cacheable and not self.is_witness:
                likenesses[place] = _likeness(each.reply)
                each.judgement = cache.get(likenesses[place])
        undecided = [each for each in pending if each.needs_evidence(self.strict)]
        self._gather_evidence(undecided, sparing=True)
        judgements = list(map(self._decide, pending))
        for place, likeness in likenesses.items():
            judgements[place].likeness = likeness
        return judgements

    def judgement(self, case: Case) -> Judgement:
        if not case.is_vast:
            return self.judgements([case])[0]
        first, other = self.first_call(case), second_call(self.target.offer, case)
        if other is None:
            return first
        second = judge_vast(self.target, other, is_second=True, strict=self.strict)
        return verdict.of_both_calls(case, first, other, second)

    def first_call(self, case: Case) -> Judgement:
        """The verdict without the case's second call."""
        if case.is_vast:
            return judge_vast(self.target, case, strict=self.strict)
        each = self._pending(case)
        self._call([each])
        if not each.judgement:
            self._gather_evidence([each])
        return self._decide(each)

    def trial(self, case: Case, x: Array | None = None) -> Trial:
        """One call, for an experiment. With `x`, the first operand has these values.

        Its judgement has neither `cleared_by` nor the checks that a baseline pins.
        """
        each = self._pending(case, x)
        self._call([each])
        if each.judgement:
            return Trial(case, each.x, None, each.reply, self._decide(each))
        self._gather_evidence([each], is_brief=True)
        judgement = self._decide(each)
        about, reply = each.evidence[judgement.result], each.reply.only(judgement.result)
        return Trial(case, each.x, about.expectation.answer, reply, judgement, about.theirs)

    def output(self, case: Case, x: Array) -> Array | None:
        """The target's first result for these values of the first operand, unjudged."""
        return call(self.target, case, make_inputs(case, x)).values
