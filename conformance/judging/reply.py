"""What came back from one call."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeAlias

from opconform.spec.dtypes import Array


class Symptom(StrEnum):
    """What was seen to be wrong, as against why."""

    VALUES = "wrong values"
    SHAPE = "wrong shape"
    DTYPE = "wrong dtype"
    NO_ARRAY = "no array returned"
    STRAY_WRITE = "stray write"
    INPUT_MODIFIED = "input modified"
    ALIASING = "result shares memory with the input"
    REUSED = "an earlier result was overwritten"
    SHARED = "result shares memory with an earlier result"
    RETURNED = "returns another array than it wrote"
    TRACED = "wrong forward result under autodiff"
    ACCEPTS_INVALID = "accepts an invalid call"
    REFUSES_VALID = "refuses a valid call"
    CRASH = "crash"
    TIMEOUT = "timeout"


Fault: TypeAlias = tuple[Symptom, str]


@dataclass(slots=True)
class Reply:
    """Results or an error, `declined` if that was NotImplementedError; and perhaps a fault.

    `later_fault` is one that the first edition did not look for. `damage` counts the elements
    that it changed and should not have. `forward` is the result that a gradient was taken of.
    `order` is that of the first result's axes in memory, if the target chose it. `earlier` is
    what a built-in target replied in the first edition, if that has changed.
    """

    results: tuple[Array, ...] = ()
    error: str = ""
    declined: bool = False
    fault: Fault | None = None
    later_fault: Fault | None = None
    order: tuple[int, ...] | None = None
    damage: int = 0
    forward: Array | None = None
    earlier: "Reply | None" = None

    @property
    def values(self) -> Array | None:
        """The first result."""
        return self.results[0] if self.results else None

    @property
    def is_faulty(self) -> bool:
        return bool(self.fault or self.later_fault)

    def only(self, place: int) -> "Reply":
        """The same reply, as if this result were its only one."""
        if len(self.results) < 2:
            return self
        return replace(self, results=self.results[place : place + 1])
