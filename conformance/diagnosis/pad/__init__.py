"""The diagnosis of a pad."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.family import Dial, Family
from opconform.conformance.diagnosis.fill import accepts_uncastable
from opconform.conformance.diagnosis.lab import Diagnosis, Lab
from opconform.conformance.diagnosis.pad.amounts import call_of, pad_axes, with_amounts
from opconform.conformance.diagnosis.pad.explain import (
    explain_pad,
    typical_pad,
    without_special_amounts,
)
from opconform.conformance.diagnosis.variations import shorter, with_arguments, without_leading_axis
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.judging.reply import Symptom
from opconform.conformance.matrix.values import ordinary


def _narrower(amount: int, least: int) -> list[int]:
    """Amounts with the same sign."""
    return [each if amount > 0 else -each for each in shorter(abs(amount), least)]


class PadFamily(Family):
    incidental = ("several", "a value")

    def worked_axes(self, case: Case) -> Collection[int]:
        return pad_axes(case)

    def simpler(self, case: Case, least: int) -> Iterator[Case]:
        padded, amounts = pad_axes(case), call_of(case).pad
        yield from self.shorter_axes(case, range(len(case.shape)), least)
        for at, axis in padded.items():
            for before in _narrower(axis.before, least - 1):
                yield with_amounts(case, {at: (before, axis.after)})
            for after in _narrower(axis.after, least - 1):
                yield with_amounts(case, {at: (axis.before, after)})
        if len(amounts) > 2 and not any(amounts[-2:]):
            yield with_arguments(case, pad=amounts[:-2])
        if len(padded) < len(case.shape):
            yield from without_leading_axis(case)
        yield with_arguments(case, value=None)

    def typical(self, case: Case) -> list[Case]:
        return [typical_pad(case)]

    def dials(self, case: Case) -> list[Dial]:
        axes = pad_axes(case)

        def turned(position: int, side: int, amount: int) -> Case:
            before, after = axes[position].before, axes[position].after
            return with_amounts(case, {position: (before, amount) if side else (amount, after)})

        return super().dials(case) + [
            Dial(at, amount, 1, partial(turned, at, side))
            for at, axis in axes.items()
            for side, amount in enumerate((axis.before, axis.after))
        ]

    def other_options(self, case: Case) -> Iterator[Case]:
        yield with_arguments(
            case, value=ordinary(case.dtype) if call_of(case).value is None else None
        )
        yield from without_special_amounts(case)

    def other_sizes(self, case: Case) -> Iterator[Case]:
        typical = typical_pad(case)
        yield typical
        for sides in ((0, 2), (2, 0), (-1, 2), (2, -1), (15, 2), (2, 15)):
            yield with_amounts(typical, dict.fromkeys(list(pad_axes(case))[:1], sides))

    def narrowed(self, case: Case, position: int) -> Case:
        return with_amounts(super().narrowed(case, position), dict.fromkeys(pad_axes(case), (1, 1)))

    def traits(self, case: Case) -> Mapping[str, object]:
        axes = pad_axes(case).values()
        return {
            "a negative amount": any(min(axis.before, axis.after) < 0 for axis in axes),
            "an amount of the axis's length or more": any(a.widest >= a.in_size for a in axes),
            "a side of width 0": not axes or any(0 in (axis.before, axis.after) for axis in axes),
            "a value given": call_of(case).value is not None,
            "several padded axes": len(axes) > 1,
        }

    def explain(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        return explain_pad(lab, trial)

    def follows(self, case: Case, judgement: Judgement) -> tuple[str, ...]:
        if judgement.symptom is Symptom.ACCEPTS_INVALID:
            by_cast = accepts_uncastable(judgement) or judgement.rule.startswith("pad.value")
        else:
            by_cast = judgement.symptom is Symptom.REFUSES_VALID and call_of(case).value is not None
        return ("value-cast",) if by_cast else ()


FAMILY = PadFamily()
