"""The diagnosis of grid_sample: known mistakes are fitted first, and then points are probed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.family import Dial, Family
from opconform.conformance.diagnosis.fitting.plainest import has_values, once, plainest
from opconform.conformance.diagnosis.fitting.search import fit
from opconform.conformance.diagnosis.grid import calls, explain
from opconform.conformance.diagnosis.grid.fitting import MODEL
from opconform.conformance.diagnosis.grid.model import call_of
from opconform.conformance.diagnosis.grid.probes import can_probe
from opconform.conformance.diagnosis.lab import Diagnosis, Lab
from opconform.conformance.diagnosis.variations import with_arguments, with_operand
from opconform.conformance.judging.judge import Trial
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.judging.reply import Symptom
from opconform.spec.grid.call import PADDING_MODES

# A single point shows a fault only with some values, so shrinking tries several.
_SEEDS = 12


def _probed(lab: Lab, trial: Trial) -> Case | None:
    """The case to take measurements on."""
    if trial.judgement.symptom is not Symptom.VALUES or not has_values(lab, trial.case):
        return None
    case = plainest(lab, MODEL, trial.case)
    return case if can_probe(case) else None


class GridFamily(Family):
    incidental = ("an input that is not",)

    def worked_axes(self, case: Case) -> Collection[int]:
        return range(2, len(case.shape))

    def with_lengths(self, case: Case, lengths: Mapping[int, int]) -> Case:
        return calls.with_lengths(case, lengths)

    def simpler(self, case: Case, least: int) -> Iterator[Case]:
        # A single pixel would show nothing of where a point lies.
        if set(case.shape[2:]) == {1}:
            yield self.with_lengths(case, {len(case.shape) - 1: 4})
        yield from self.shorter_axes(case, self.plain_axes(case), least)
        if calls.has_meaning(case) and set(call_of(case).grid.shape[1:-1]) != {1}:
            few = calls.with_sizes(case, points=(1, 1, 1))
            if case.operator.backward:
                few = replace(
                    few, x_data="index" if case.x_data in (None, "noise") else case.x_data
                )
            yield from (replace(few, seed=seed) for seed in range(_SEEDS))
        yield from super().simpler(case, max(least, 2))

    def typical(self, case: Case) -> list[Case]:
        return calls.typical(case)

    def other_options(self, case: Case) -> Iterator[Case]:
        # On the few points of a small example, another option may pass by chance.
        more = calls.longer(case)[0]
        yield from (with_arguments(more, padding_mode=each) for each in PADDING_MODES)
        yield with_arguments(more, align_corners=not call_of(case).align_corners)
        yield from (with_operand(more, "grid", data=each) for each in ("noise", "around", "far"))

    def other_sizes(self, case: Case) -> Iterator[Case]:
        more = calls.longer(case)
        yield from (*more, *(calls.with_sizes(more[0], (n, n, n)) for n in (2, 4, 5)))

    def dials(self, case: Case) -> list[Dial]:
        if not calls.has_meaning(case):
            return []
        points = [(at, case.forward_shape[at]) for at in self.worked_axes(case)]
        own = [Dial(at, n, 3, partial(calls.with_points, case, at)) for at, n in points]
        return [*super().dials(case), *own]

    def small_twin(self, case: Case) -> Case:
        return (*calls.typical(case), case)[0]

    def narrowed(self, case: Case, position: int) -> Case:
        case = super().narrowed(case, position)
        for at in set(self.worked_axes(case)) - {position}:
            case = calls.with_points(case, at, 3)
        return case

    def with_result_length(self, case: Case, position: int, length: int) -> Case:
        if position < 2 or case.operator.backward:
            return self.with_lengths(case, {position: length})
        return calls.with_points(case, position, length)

    def traits(self, case: Case) -> Mapping[str, object]:
        call = call_of(case)
        return {
            f"padding_mode={call.padding_mode}": True,
            "a padding other than zeros": call.padding_mode != "zeros",
            "align_corners": call.align_corners,
            "without align_corners": not call.align_corners,
            "an input axis of length 1": 1 in case.shape[2:],
            "an input that is not square": len(set(case.shape[2:])) > 1,
        }

    def hiding(self, case: Case) -> set[str]:
        facts = {
            "square inputs": len(set(case.shape[2:])) == 1 and 1 not in case.shape[2:],
            "random grids within -1 to 1": call_of(case).grid.data == "noise",
        }
        has_points = 0 not in case.forward_shape
        return {fact for fact, is_true in facts.items() if is_true and has_points}

    def fit(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        return fit(lab, MODEL, trial)

    def explain(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        case = _probed(lab, trial)
        return once(explain.by_probes, lab, case) if case else None

    def followed(self, lab: Lab, trial: Trial) -> Case | None:
        has_forward = trial.case.operator.gradient_of in lab.judge.target.offer.signatures
        if not has_forward or not has_values(lab, trial.case):
            return None
        return once(explain.followed, lab, plainest(lab, MODEL, trial.case))

    def explain_backward(self, lab: Lab, trial: Trial) -> Diagnosis | None:
        case = _probed(lab, trial)
        return (
            once(explain.grid_gradient, lab, case) if case and lab.judgement(case).result else None
        )

    def follows(self, case: Case, judgement: Judgement) -> tuple[str, ...]:
        is_index = judgement.detail.startswith("raised IndexError")
        return ("overflow",) if is_index else ()


FAMILY = GridFamily()
