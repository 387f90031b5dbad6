"""What a family supplies to have its faults fitted: its operator in steps, and their mistakes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.finding import Explanation
from opconform.spec.dtypes import Array

# By the name of a step, what is done in its place.
Changes: TypeAlias = Mapping[str, Any]


def unchanged(value: Any) -> Any:
    """A step that the spec has no need of."""
    return value


@dataclass(frozen=True, eq=False)
class Mistake:
    why: Explanation
    changes: Changes

    def can_join(self, other: "Mistake") -> bool:
        return not self.changes.keys() & other.changes.keys()

    def joined(self, other: "Mistake") -> "Mistake":
        """Both at once, under the cause of this one."""
        first, second = self.why, other.why
        fix = "; ".join(dict.fromkeys((first.fix, second.fix)))
        why = replace(first, summary=f"{first.summary}; and {second.summary}", fix=fix)
        return Mistake(why, {**self.changes, **other.changes})

    def on_axis(self, place: int, name: str, right: object) -> "Mistake":
        """On one axis alone. Each of its steps takes an axis first, and `right` has them all."""

        def step(name: str, axis: Any, *rest: Any) -> Any:
            is_wrong = axis.place == place
            return (self.changes[name] if is_wrong else getattr(right, name))(axis, *rest)

        why = replace(self.why, summary=f"for {name} alone, {self.why.summary}")
        return Mistake(why, {each: partial(step, each) for each in self.changes})


def mistakes(
    cause: str, mechanism: str, rule: str, fix: str, ways: Iterable[tuple[str, Changes]]
) -> list[Mistake]:
    """The forms of one fault, each with its summary. Of two that fit, the earlier is named."""
    return [Mistake(Explanation(cause, text, fix, rule, mechanism), how) for text, how in ways]


@dataclass(frozen=True)
class Prediction:
    """What a mistaken kernel returns, before the cast to the result's dtype.

    `unread` marks the outputs that it leaves with nothing to read. A real kernel may give anything
    for those, or raise. With no `results`, it can only raise.
    """

    results: tuple[Array, ...] = ()
    unread: Array | None = None


class Model(ABC):
    """An operator in small steps, any of which a mistake can replace."""

    @abstractmethod
    def predict(self, case: Case, operands: Mapping[str, Array], changes: Changes) -> Prediction:
        """With no changes, the spec's results."""

    @abstractmethod
    def mistakes(self, case: Case) -> Sequence[Mistake]:
        """The same objects for all the cases of a cell that have one rank."""

    @abstractmethod
    def cost(self, case: Case) -> int:
        """About how many taps a prediction reads."""

    @abstractmethod
    def plainer(self, case: Case) -> Iterator[Case]:
        """The case without one thing that a fault may not need."""

    @abstractmethod
    def panel(self, case: Case) -> list[Case]:
        """Calls that tell mistakes apart, with the dtype, data, layouts and planes of this one."""

    @abstractmethod
    def longer(self, case: Case) -> list[Case]:
        """The same call on other lengths, where a fault that is confined to it shows again."""

    @abstractmethod
    def forward(self, case: Case) -> list[Case]:
        """Forward cases that share the fault of this backward one, if any do."""

    def confined(self, mistake: Mistake, case: Case) -> Iterable[Mistake]:
        """The same mistake on a single axis."""
        return ()

    def roundings(self, case: Case) -> float:
        """How many roundings of the largest value a kernel may be from its own prediction."""
        return 2
