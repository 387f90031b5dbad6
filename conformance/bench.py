"""Putting cases to a target and to PyTorch, and having each reply judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TypeAlias

import numpy as np

from opconform.conformance.cases import Case
from opconform.conformance.clock import Clock
from opconform.conformance.judge import Hearing, Judgement, Verdict, expectation, memory_failure
from opconform.conformance.trial import Reply, attempt_in_turn, make_input
from opconform.conformance.witness import Witness
from opconform.implementations.targets import Target
from opconform.spec.answers import Answer, Ruling, Standing
from opconform.spec.dtypes import DTYPES, Array

# A kernel that loops in Python takes seconds over so many elements, and is not hanging.
_LONG, _PATIENCE_IF_LONG = 2**21, 3

# The judgements that other targets got for one case, by the likeness of their replies.
Precedents: TypeAlias = Mapping[bytes, Judgement]
Docket: TypeAlias = tuple[Case, Precedents | None]


@dataclass(eq=False)
class Bench:
    """A loaded target beside the witness. `clock` is held while the target runs.

    `allowed` has the rules of the allowances that the user gave.
    """

    target: Target
    witness: Witness
    clock: Clock = field(default_factory=Clock)
    is_witness: bool = False
    allowed: frozenset[str] = frozenset()


@dataclass
class Trial:
    """A judgement with what went into it. `x` is the input as it was before the call."""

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
    """For a reply with no fault, and with the right shape and dtype if it has values."""
    if reply.values is None:
        return b"declined" if reply.declined else b"refused"
    return sha256(reply.values.tobytes()).digest()


class _Sitting:
    """One case on its way to a judgement. With `values`, these are the input."""

    def __init__(
        self, bench: Bench, case: Case, values: Array | None = None, known: Precedents | None = None
    ) -> None:
        self._bench, self._case, self._ruling = bench, case, case.ruling
        self._known, self._likeness = None if bench.is_witness else known, b""
        self._x = make_input(case, values)
        self._values = self._x.view.copy() if self._x else np.empty(0)
        self._early: Judgement | None = None
        self._pytorch: Reply | None = None

    def put(self) -> None:
        """The target goes first, so that no freed copy of the right answer can fill its gaps."""
        bench, case, standing = self._bench, self._case, self._ruling.standing
        bench.clock.patience = _PATIENCE_IF_LONG if case.elements > _LONG else 1
        self._reply = reply = attempt_in_turn(bench.target, case, self._x, bench.clock)
        got = reply.values
        fits = got is None or (got.shape, got.dtype) == (case.result_shape, DTYPES[case.dtype])
        if got is not None and got.size <= case.elements:
            reply.values = got.copy()  # the target may write to the same buffer again
        if self._known is not None and fits and not reply.fault:
            self._likeness = _likeness(reply)
            self._early = self._known.get(self._likeness)
        if self._early:
            return
        if standing is Standing.UNDEFINED:
            self._early = memory_failure(reply) or Judgement(Verdict.EXCUSED, self._ruling.rule)
        elif standing is Standing.VALID and case.call.mode in bench.witness.installed.lacking_modes:
            self._ruling = Ruling(Standing.OPTIONAL, "resize.mode.1")
        elif standing is Standing.VALID and reply.declined and not reply.fault:
            self._early = Judgement(Verdict.UNSUPPORTED, detail=reply.error)

    def ask(self) -> None:
        case, x = self._case, self._x
        if self._early or not case.operator.witnessed:
            return
        if self._bench.is_witness and not self._reply.declined:  # it has just been asked
            self._pytorch = self._reply
            return
        if x and not x.is_intact:
            x = make_input(case, self._values)
        self._pytorch = self._bench.witness.ask(case, x)

    def expect(self) -> None:
        if not self._early:
            self._expectation = expectation(self._case, self._values)

    def conclude(self) -> Trial:
        bench, case, reply = self._bench, self._case, self._reply
        if self._early:
            return Trial(case, self._values, None, reply, self._early)
        gone = bench.witness.installed.gone
        hearing = Hearing(self._ruling, self._expectation, self._pytorch, gone, bench.allowed)
        judgement = hearing.judge(reply, is_witness=bench.is_witness)
        judgement.likeness = self._likeness
        return Trial(case, self._values, self._expectation.answer, reply, judgement, hearing.theirs)


def _in_step(bench: Bench, sittings: Sequence[_Sitting]) -> list[Trial]:
    for step in (_Sitting.put, _Sitting.ask, _Sitting.expect):
        for place, sitting in enumerate(sittings):
            bench.clock.place = place
            step(sitting)
    return [sitting.conclude() for sitting in sittings]


def try_case(bench: Bench, case: Case, values: Array | None = None) -> Trial:
    """With `values`, these are the input instead of the case's own data."""
    return _in_step(bench, [_Sitting(bench, case, values)])[0]


def judge(bench: Bench, case: Case) -> Judgement:
    return try_case(bench, case).judgement


def judge_together(bench: Bench, cases: Sequence[Docket]) -> list[Judgement]:
    """Takes each step for all the cases before the next, so that its code stays in the caches."""
    sittings = [_Sitting(bench, case, known=known) for case, known in cases]
    return [trial.judgement for trial in _in_step(bench, sittings)]
