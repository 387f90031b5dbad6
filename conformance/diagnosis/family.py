"""What a diagnosis asks of a family, with answers that suit any operator.

A family that knows better has a module of its name here, whose FAMILY overrides some of them.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import MISSING, fields, replace
from functools import cache, partial
from typing import ClassVar, NamedTuple

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.finding import Picture
from opconform.conformance.diagnosis.lab import Diagnosis, Lab
from opconform.conformance.diagnosis.variations import (
    put,
    shorter,
    with_arguments,
    with_tied_lengths,
    without_leading_axis,
)
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.judgement import Judgement
from opconform.spec.operators import FAMILIES, OPERATORS, family_modules

# Below this, shrinking may try each length.
_EVERY_LENGTH = 100
# No axis of the small twin of a vast case is longer.
_SMALL = 11


def _plainer_arguments(case: Case) -> Iterator[Case]:
    """Each at its default, and each whole number smaller. Another mode would be another cell."""
    for field in fields(case.operator.call):
        value = getattr(case.call, field.name)
        tried = [] if field.default is MISSING or field.name == "mode" else [field.default]
        if type(value) is int:
            tried += shorter(value, 1)
        elif type(value) is tuple and all(type(each) is int for each in value):
            tried += [put(value, {at: n}) for at, own in enumerate(value) for n in shorter(own, 1)]
        yield from (with_arguments(case, **{field.name: each}) for each in tried)


class Dial(NamedTuple):
    """One length of a case, which `turned` sets. `axis` is the axis of `x` that it belongs to.

    A joint one sets several lengths of that axis at once.
    """

    axis: int
    value: int
    least: int
    turned: Callable[[int], Case]
    is_joint: bool = False


class Family:
    """A variation of a case need not be valid: one that has no answer is not evidence."""

    # The starts of those of its traits that do not tell one kind of fault from another.
    incidental: tuple[str, ...] = ()
    # The cause of a difference that a rule excuses, unless the run is strict.
    causes_of_rules: ClassVar[Mapping[str, str]] = {}

    # Variations

    def worked_axes(self, case: Case) -> Collection[int]:
        """The axes of `x` that the call works along. It leaves the others alone."""
        return ()

    def plain_axes(self, case: Case) -> list[int]:
        worked = self.worked_axes(case)
        return [at for at in range(len(case.shape)) if at not in worked]

    def with_lengths(self, case: Case, lengths: Mapping[int, int]) -> Case:
        """The same call on other lengths of these axes of `x`."""
        alone = replace(case, shape=put(case.shape, lengths))
        if not case.other_operands:
            return alone
        tied = with_tied_lengths(case, lengths)
        return tied if tied.ruling == case.ruling else alone

    def shorter_axes(self, case: Case, axes: Collection[int], least: int) -> Iterator[Case]:
        """Each of these axes shorter. No worked axis gets shorter than `least`."""
        worked = self.worked_axes(case)
        for at in axes:
            for length in shorter(case.shape[at], least if at in worked else 1):
                yield self.with_lengths(case, {at: length})

    def simpler(self, case: Case, least: int) -> Iterator[Case]:
        """The steps of shrinking that change the shape of `x` or the call, the boldest first."""
        yield from self.shorter_axes(case, range(len(case.shape)), least)
        for at, length in enumerate(case.shape):
            # Where only some lengths are valid, such as multiples, the bold steps may all miss.
            if length > 1 and self.with_lengths(case, {at: length - 1}).ruling != case.ruling:
                lengths = range(least, min(length, _EVERY_LENGTH))
                yield from (self.with_lengths(case, {at: each}) for each in lengths)
        yield from _plainer_arguments(case)
        yield from without_leading_axis(case)

    def typical(self, case: Case) -> list[Case]:
        """The same options and layout, at sizes that are special in no way."""
        return []

    # Variations for the experiments on sizes

    def dials(self, case: Case) -> list[Dial]:
        """The lengths that can be set one by one, to find where a fault begins."""

        def turned(position: int, length: int) -> Case:
            return self.with_lengths(case, {position: length})

        worked = self.worked_axes(case)
        return [
            Dial(at, n, 3 if at in worked else 1, partial(turned, at))
            for at, n in enumerate(case.shape)
        ]

    def small_twin(self, case: Case) -> Case:
        """A small case with the options of a vast one."""
        return self.with_lengths(case, {at: min(n, _SMALL) for at, n in enumerate(case.shape)})

    def narrowed(self, case: Case, position: int) -> Case:
        """Every other axis short, and of odd length, so that the count of elements is odd too."""
        worked, others = self.worked_axes(case), set(range(len(case.shape))) - {position}
        return self.with_lengths(case, {at: 3 if at in worked else 1 for at in others})

    def with_result_length(self, case: Case, position: int, length: int) -> Case:
        """A case whose result has this length on one axis, and is otherwise much the same."""
        grown = case.result_shape[position] - case.shape[position]
        return self.with_lengths(case, {position: max(length - grown, 1)})

    # Traits

    def traits(self, case: Case) -> Mapping[str, object]:
        """Facts that a finding may give as its conditions, each with whether it is true."""
        return {}

    def other_options(self, case: Case) -> Iterator[Case]:
        """The same lengths with one option changed, on which a finding's conditions are tried."""
        yield from _plainer_arguments(case)
        for field in fields(case.operator.call):
            if type(value := getattr(case.call, field.name)) is bool:
                yield with_arguments(case, **{field.name: not value})

    def other_sizes(self, case: Case) -> Iterator[Case]:
        """The same options at other sizes, with and without each of its traits and hiding facts."""
        yield from self.typical(case)

    def in_mode(self, case: Case, mode: str) -> Case:
        """The nearest call in another mode, if there is one."""
        has_mode = any(field.name == "mode" for field in fields(case.operator.call))
        return with_arguments(case, mode=mode) if has_mode else case

    def hiding(self, case: Case) -> set[str]:
        """The case's facts that users' own tests mostly share, and that can hide a fault."""
        return set()

    def hidden_by(self, cause: str, spared: set[str]) -> list[str]:
        """Which to report of the `hiding` facts that only passing cases had."""
        return sorted(spared)

    # Explanations

    def fit(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        """A mistake that gives the target's own output, forward or backward. It is tried first."""
        return None

    def explain(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        """Its own experiments on a forward case with wrong values or shape, or that raised."""
        return None

    def followed(self, lab: Lab, trial: Trial) -> Case | None:
        """A failing forward case, whose fault this backward case merely follows."""
        return None

    def explain_backward(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        """Its own experiments on a gradient that is wrong on its own."""
        return None

    def picture(self, lab: Lab, case: Case) -> Picture | None:
        """Of what the target does with the options of an example, beside what it should do."""
        return None

    def follows(self, case: Case, judgement: Judgement) -> tuple[str, ...]:
        """The causes that can have this wrong shape, refusal or acceptance as a side effect."""
        return ()


@cache
def families() -> dict[str, Family]:
    own = family_modules("opconform.conformance.diagnosis.{}")
    return {name: own[name].FAMILY if name in own else Family() for name in FAMILIES}


def family_of(op: str) -> Family:
    return families()[OPERATORS[op].family]
