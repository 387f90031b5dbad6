"""The diagnosis of a pool: known mistakes are fitted first, and then windows are measured."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import ClassVar

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis import gradients
from opconform.conformance.diagnosis.family import Dial, Family
from opconform.conformance.diagnosis.fitting.plainest import has_values, plainest
from opconform.conformance.diagnosis.fitting.search import fit
from opconform.conformance.diagnosis.lab import Diagnosis, Lab
from opconform.conformance.diagnosis.planes import mixed_planes
from opconform.conformance.diagnosis.pool import calls, maxima, traits
from opconform.conformance.diagnosis.pool.fitting import MODEL
from opconform.conformance.diagnosis.pool.impulses import by_impulses
from opconform.conformance.diagnosis.pool.model import Axis, axes_of, call_of
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.judging.reply import Symptom

_OF_THE_SIZE = ("window", "output-size", "axes-mixed")


def _turned(case: Case, place: int, name: str, value: int) -> Case:
    """An input stays long enough for one window."""
    a = axes_of(case)[place]
    least = a.extent - 2 * a.p if a.k else 0
    return calls.with_axis(case, place, **{name: max(value, least)})


def _short(a: Axis) -> Axis:
    return replace(a, n=max(a.extent, 3)) if a.k else replace(a, n=5, m=3)


class PoolFamily(Family):
    incidental = ("no batch", "axes that", "no stride", "windows that", "a last", "more outputs")
    causes_of_rules: ClassVar[Mapping[str, str]] = {
        "pool.zero.1": "value-cast",
        "quirk.pool-index.1": "index",
        "quirk.empty-window.1": "index",
    }

    def worked_axes(self, case: Case) -> Collection[int]:
        return range(len(case.shape))[-call_of(case).rank :]

    def simpler(self, case: Case, least: int) -> Iterator[Case]:
        steps = itertools.chain(
            calls.single_windows(case) if least == 1 else (),
            self.shorter_axes(case, self.plain_axes(case), least),
            calls.smaller(case, least),
            super().simpler(case, least),
        )
        # No batch axis, or a window that misses the input, would only distract from the fault.
        alike = len(case.shape), calls.misses_input(case)
        return (each for each in steps if (len(each.shape), calls.misses_input(each)) == alike)

    def typical(self, case: Case) -> list[Case]:
        return calls.typical(case)

    def other_sizes(self, case: Case) -> Iterator[Case]:
        if not (axes := axes_of(case)):
            return
        yield from (*calls.typical(case), *calls.longer(case))
        for k in (2, 3):
            yield calls.with_axes(
                case, [replace(a, n=3 * k, m=3, k=k, s=k, p=0, d=1) for a in axes]
            )
        yield from (calls.with_axes(case, [a] * len(axes)) for a in axes if a.n < 32 > a.m)

    def dials(self, case: Case) -> list[Dial]:
        dials = [dial for dial in super().dials(case) if dial.axis in self.plain_axes(case)]
        for a in axes_of(case):
            position, turned = len(case.shape) + a.place, partial(_turned, case, a.place)
            dials.append(Dial(position, a.n, max(a.extent, 3), partial(turned, "n")))
            if not a.k:
                dials.append(Dial(position, a.m, 2, partial(turned, "m")))
        return dials

    def small_twin(self, case: Case) -> Case:
        return (*calls.typical(case), case)[0]

    def narrowed(self, case: Case, position: int) -> Case:
        case = self.with_lengths(case, {at: 1 for at in self.plain_axes(case) if at != position})
        place = position - len(case.shape)
        return calls.with_axes(case, [a if a.place == place else _short(a) for a in axes_of(case)])

    def with_result_length(self, case: Case, position: int, length: int) -> Case:
        if position not in self.worked_axes(case):
            return self.with_lengths(case, {position: length})
        a = axes_of(case)[position - len(case.shape)]
        if case.operator.backward:
            return calls.with_axis(case, a.place, n=length, m=length * 3 // 5 | 1)
        n = (length - 1) * a.s + a.extent - 2 * a.p if a.k else length * 7 // 5 | 1
        return calls.with_axis(case, a.place, n=n, m=length)

    def traits(self, case: Case) -> Mapping[str, object]:
        return traits.traits(case)

    def hiding(self, case: Case) -> set[str]:
        return traits.hiding(case)

    def fit(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        return fit(lab, MODEL, trial)

    def explain(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        if trial.judgement.symptom is not Symptom.VALUES or not has_values(lab, trial.case):
            return None
        trial = lab.trial(plainest(lab, MODEL, trial.case))
        found = None if trial.judgement.result else by_impulses(lab, trial.case)
        if not found and call_of(trial.case).is_max:
            found = maxima.wrong_winners(lab, trial)
        # On other data than noise, a single plane may pass by chance.
        return found or (mixed_planes(lab, trial) if trial.case.data == "noise" else None)

    def followed(self, lab: Lab, trial: Trial) -> Case | None:
        has_forward = trial.case.operator.gradient_of in lab.judge.target.offer.signatures
        if call_of(trial.case).is_max and has_forward and has_values(lab, trial.case):
            return maxima.followed(lab, lab.trial(plainest(lab, MODEL, trial.case)))
        return None

    def explain_backward(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        if trial.judgement.symptom is not Symptom.VALUES or not has_values(lab, trial.case):
            return None
        if call_of(trial.case).is_max:
            return maxima.misplaced_gradient(lab, trial)
        if not (found := by_impulses(lab, trial.case)):
            return None
        follows, found = ("gradient", found.why.cause), gradients.in_backward(found)
        return replace(found, why=replace(found.why, mechanism="", follows=follows))

    def follows(self, case: Case, judgement: Judgement) -> tuple[str, ...]:
        if judgement.symptom is Symptom.ACCEPTS_INVALID:
            return _OF_THE_SIZE if judgement.rule == "pool.size.1" else ()
        if judgement.symptom is Symptom.SHAPE or judgement.detail.startswith("raised IndexError"):
            return _OF_THE_SIZE
        return ()


FAMILY = PoolFamily()
