"""A verdict, with what a report needs to know about it. verdict.py decides them."""

from dataclasses import dataclass, fields
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from opconform.conformance.cases.case import Case
from opconform.conformance.judging.difference import Difference
from opconform.conformance.judging.reply import Symptom


class Verdict(StrEnum):
    PASS = "pass"
    EXCUSED = "excused"
    FAIL = "fail"
    CRASH = "crash"
    TIMEOUT = "timeout"
    NOT_RUN = "not_run"
    UNSUPPORTED = "unsupported"


class Check(NamedTuple):
    """One of several things that were judged of a case. `label` tells it from the others.

    A measure only adds to the error of a failure that another check has found. A check that
    is `superseded` belongs to its own edition alone.
    """

    label: str
    edition: int
    judgement: "Judgement"
    is_measure: bool = False
    superseded: bool = False

    def is_in(self, edition: int) -> bool:
        return self.edition == edition if self.superseded else self.edition <= edition


@dataclass(slots=True)
class Judgement:
    """`computed` is whether the target returned values for a call that has an answer.

    `identical` is whether those are PyTorch's very bits, or None if PyTorch gave none.
    `departure` says how PyTorch itself left the spec, outside every quirk.
    `cleared_by` is the rule of an allowance that would have excused a failure.
    `excused_by` is the rule that would have excused it, had judging not been strict.
    `memory_format` says how that of an accepted result differs from PyTorch's, which is no fault.
    `likeness`, if it was asked for, is equal only for replies that must get this same judgement.
    `result` is the place of the result that it is about.
    `distance` says in bits how wrong a result is, where no `difference` can.
    `checks` has all that was judged, the first call first, where that was more than one thing.
    `instead` is the case's second call, if only that failed. `declined` says why only that was not
    made.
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
    result: int = 0
    distance: float = 0.0
    checks: tuple[Check, ...] = ()
    instead: Case | None = None
    declined: str = ""
    excused_by: str = ""
    memory_format: str = ""

    def __reduce__(self) -> tuple[type["Judgement"], tuple[object, ...]]:
        """Several times as fast as the default, and each case's is pickled."""
        return Judgement, _FIELDS(self)

    @property
    def fails(self) -> bool:
        return self.verdict not in (Verdict.PASS, Verdict.EXCUSED, Verdict.UNSUPPORTED)


_FIELDS = attrgetter(*(each.name for each in fields(Judgement)))
