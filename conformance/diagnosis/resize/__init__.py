"""The diagnosis of a resize."""

import math
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import ClassVar

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.family import Dial, Family
from opconform.conformance.diagnosis.fill import accepts_uncastable
from opconform.conformance.diagnosis.finding import Picture
from opconform.conformance.diagnosis.gradients import in_backward
from opconform.conformance.diagnosis.lab import Diagnosis, Lab
from opconform.conformance.diagnosis.resize.explain import (
    explain_gradient,
    explain_resize,
    shown_before,
)
from opconform.conformance.diagnosis.resize.lengths import (
    Pair,
    is_by_scale,
    pairs,
    with_lengths,
    with_pairs,
    with_scales,
)
from opconform.conformance.diagnosis.resize.probes import other_sizes, typical
from opconform.conformance.diagnosis.resize.tables import pictured
from opconform.conformance.diagnosis.resize.traits import hidden_by, hiding, traits
from opconform.conformance.diagnosis.variations import shorter, with_arguments, without_leading_axis
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.judgement import Judgement
from opconform.spec.resize.interpolate import ANTIALIASED, MODES, Interpolate

_TINY_PAIRS = ((1, 1), (2, 2), (2, 1), (1, 2), (2, 3), (3, 2), (2, 4), (4, 2), (3, 4), (4, 3))


def _smaller_pairs(n: int, m: int, least: int) -> Iterator[Pair]:
    yield from (pair for pair in _TINY_PAIRS if min(pair) >= least and sum(pair) < n + m)
    # A tie recurs at other multiples of the same ratio.
    common = math.gcd(n, m)
    yield from ((n // common * k, m // common * k) for k in range(least, min(common, 5)))
    if max(n, m) > 4:
        yield max(n // 2, least), max(m // 2, least)
    yield from ((each, m) for each in shorter(n, least))
    yield from ((n, each) for each in shorter(m, least))


class ResizeFamily(Family):
    incidental = ("without", "recompute")
    causes_of_rules: ClassVar[Mapping[str, str]] = {
        "quirk.nearest.1": "index-rounding",
        "quirk.snap.1": "precision",
    }

    def worked_axes(self, case: Case) -> Collection[int]:
        return pairs(case)

    def with_lengths(self, case: Case, lengths: Mapping[int, int]) -> Case:
        return with_lengths(case, lengths)

    def simpler(self, case: Case, least: int) -> Iterator[Case]:
        resized = pairs(case)
        if is_by_scale(case):
            if min(case.forward_shape) > 0:
                yield with_pairs(case, {})
                if least == 1:
                    # The scale may fail where its own sizes pass, though other sizes fail too.
                    yield with_pairs(case, dict.fromkeys(resized, (2, 1)))
            yield from self.shorter_axes(case, range(len(case.shape)), least)
        else:
            yield from self.shorter_axes(case, self.plain_axes(case), least)
            for at, (n, m) in resized.items():
                yield from (with_pairs(case, {at: pair}) for pair in _smaller_pairs(n, m, least))
        if not resized:
            yield from without_leading_axis(case)
        if isinstance(case.call, Interpolate) and case.call.align_corners is False:
            yield with_arguments(case, align_corners=None)

    def typical(self, case: Case) -> list[Case]:
        return typical(case) if pairs(case) else []

    def dials(self, case: Case) -> list[Dial]:
        resized = pairs(case)
        if is_by_scale(case):
            return super().dials(case)

        def turned(position: int, side: int, length: int) -> Case:
            n, m = resized[position]
            return with_pairs(case, {position: (n, length) if side else (length, m)})

        def kept(position: int, length: int) -> Case:
            return with_pairs(case, {position: (length, length)})

        dials = [dial for dial in super().dials(case) if dial.axis not in resized]
        for at, (n, m) in resized.items():
            # The least lengths differ, or the call would become a copy.
            dials.append(Dial(at, n, 3, partial(turned, at, 0)))
            dials.append(Dial(at, m, 2, partial(turned, at, 1)))
            dials.append(Dial(at, n if n == m else 0, 3, partial(kept, at), is_joint=True))
        return dials

    def small_twin(self, case: Case) -> Case:
        resized = {at: (7, 13) if n < m else (13, 7) for at, (n, m) in pairs(case).items()}
        small = super().small_twin(case)
        return with_pairs(small, resized) if resized else small

    def narrowed(self, case: Case, position: int) -> Case:
        resized = pairs(case)
        case = with_lengths(case, {at: 1 for at in self.plain_axes(case) if at != position})
        others = {at: (3, 5) for at in resized if at != position}
        return with_pairs(case, others) if resized else case

    def with_result_length(self, case: Case, position: int, length: int) -> Case:
        if position not in (resized := pairs(case)):
            return super().with_result_length(case, position, length)
        n, m = resized[position][:: -1 if case.operator.backward else 1]
        other = length if n == m else max(length * 3 // 5 if n < m else length * 7 // 5, 2) | 1
        pair = (length, other) if case.operator.backward else (other, length)
        return with_pairs(case, {position: pair})

    def traits(self, case: Case) -> Mapping[str, object]:
        return traits(case)

    def other_options(self, case: Case) -> Iterator[Case]:
        call = case.call
        if not isinstance(call, Interpolate):
            return
        cornered = with_arguments(case, align_corners=not call.align_corners or None)
        yield cornered
        for each in (case, cornered):
            yield with_arguments(each, antialias=not call.antialias)
        if is_by_scale(case):
            yield with_pairs(case, {})
            yield with_arguments(case, recompute_scale_factor=not call.recompute_scale_factor)
        else:
            yield with_scales(case, tuple(m / n for n, m in pairs(case).values()))

    def other_sizes(self, case: Case) -> Iterator[Case]:
        return other_sizes(case) if pairs(case) else iter(())

    def in_mode(self, case: Case, mode: str) -> Case:
        if not isinstance(case.call, Interpolate) or mode not in MODES:
            return case
        corners = case.call.align_corners if MODES[mode].interpolates else None
        antialias = mode == "lanczos" or (case.call.antialias and mode in ANTIALIASED)
        return with_arguments(case, mode=mode, align_corners=corners, antialias=antialias)

    def hiding(self, case: Case) -> set[str]:
        return hiding(case)

    def hidden_by(self, cause: str, spared: set[str]) -> list[str]:
        return hidden_by(cause, spared)

    def picture(self, lab: Lab, case: Case) -> Picture | None:
        failing = filter(lab.fails, [] if case.operator.backward else self.typical(case))
        return next((pictured(lab, each) for each in failing), None)

    def fit(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        return shown_before(lab, trial)

    def explain(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        return explain_resize(lab, trial)

    def explain_backward(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        found = explain_gradient(lab, trial)
        return found and in_backward(found)

    def follows(self, case: Case, judgement: Judgement) -> tuple[str, ...]:
        causes = {"output-size": is_by_scale(case), "value-cast": accepts_uncastable(judgement)}
        return tuple(cause for cause, can in causes.items() if can)


FAMILY = ResizeFamily()
