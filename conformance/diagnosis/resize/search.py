"""The search for a known mistake that gives a target's own output."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.lab import Diagnosis, Lab
from opconform.conformance.diagnosis.resize.emulation import Mistake, Observation
from opconform.conformance.diagnosis.resize.lengths import lowered, pairs
from opconform.conformance.diagnosis.resize.probes import probes
from opconform.conformance.diagnosis.resize.slips import known_mistakes
from opconform.conformance.judging.judge import Trial

# Where sums in float16 are allowed, their rounding comes on top of any mistake.
_HALF_SLACK = 2.0**-8
# On a larger plane, only the mistakes that show on no smaller one are tried.
_LARGE = 20_000
_NEAREST_MISSES = 2
# Fewer outputs of one mode can be those of another by chance.
_FEWEST_FOR_A_MODE = 4
# After so many searches of a cell have found nothing, pairs of mistakes are no longer tried.
_MOST_IN_VAIN = 3
_MEASURED = "PyTorch's steps with this mistake give the same output"


def _observed(lab: Lab, trial: Trial) -> Observation | None:
    is_half = "allow.accumulate.1" in lab.judge.allowed
    return Observation.of(trial, _HALF_SLACK if is_half else 0.0)


def _candidates(case: Case) -> list[Mistake]:
    return known_mistakes(case.call.mode.rpartition("/")[2], lowered(case).convention)


def _with_companions(mistakes: Sequence[Mistake]) -> list[tuple[Mistake, ...]]:
    return [tuple(mistakes), *((*mistakes, c) for each in mistakes for c in each.companions)]


def _either_or_both(a: Mistake, b: Mistake) -> list[tuple[Mistake, ...]]:
    return [(a, b), (a,), (b,)]


class Search:
    """For the cases of one cell. A mistake that one case has shown is tried first on the others."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._shown: list[tuple[Mistake, ...]] = []
        self._in_vain = 0

    @classmethod
    def of(cls, lab: Lab) -> "Search":
        search: Search = lab.memory.setdefault(cls, cls(lab))
        return search

    def _observations(self, case: Case) -> Iterator[Observation]:
        for probe in probes(case):
            if self._lab.fails(probe) or self._lab.passes(probe):
                yield from filter(None, [_observed(self._lab, self._lab.trial(probe))])

    def _likeliest(self, case: Case, fitting: list[tuple[Mistake, ...]]) -> tuple[Mistake, ...]:
        """A small case fits many stories. The best also accounts for the probes."""
        seen = list(self._observations(case)) if len(fitting) > 1 else []
        return max(fitting, key=lambda each: sum(probe.agrees(*each) for probe in seen))

    def _pairs(self, seen: Observation, every: list[Mistake]) -> Iterator[tuple[Mistake, ...]]:
        """With a mistake that is known already, the other is the news."""
        known = [each[0] for each in self._shown if each[0] in every]
        # Beside another mistake, rounding can tip a tap over an edge, and so seem to be the rest.
        every = [each for each in every if each.why.cause != "precision"]
        for first in known:
            yield from ((each,) for each in every if seen.shows(_either_or_both(first, each)))
        if known or seen.copies:  # among so many pairs, some picks the same sources by chance
            return
        for first in sorted(every, key=seen.miss)[:_NEAREST_MISSES]:
            others = (each for each in every if each.why.cause != first.why.cause)
            yield from ((first, each) for each in others if seen.agrees(first, each))

    def shown_before(self, trial: Trial) -> Diagnosis | None:
        if not (self._shown and (seen := _observed(self._lab, trial))):
            return None
        every = _candidates(trial.case)
        # Other options make another list of mistakes, in which the same ones are found by name.
        listed = [shown for shown in self._shown if all(each in every for each in shown)]
        for own in dict.fromkeys([*listed, *_counterparts(self._shown, every)]):
            if seen.shows(_with_companions(own), clearly=False):
                if own not in listed and seen.shows([own]):
                    self._shown.append(own)
                return _diagnosis(own)
        return None

    def fit(self, trial: Trial) -> Diagnosis | None:
        if not (seen := _observed(self._lab, trial)) or not seen.error:
            return None
        every = _candidates(trial.case)
        if seen.size > _LARGE:
            every = [each for each in every if each.why.cause in ("precision", "scale")]
        if max(m for _, m in pairs(trial.case).values()) < _FEWEST_FOR_A_MODE:
            every = [each for each in every if each.why.cause != "mode"]
        fitting: list[tuple[Mistake, ...]] = []
        for each in every:
            self._lab.tick()
            if seen.shows([(each,)]):
                fitting.append((each,))
        if not fitting and seen.size <= _LARGE and self._in_vain < _MOST_IN_VAIN:
            fitting = [each for each in self._pairs(seen, every) if _is_clear(seen, each)]
        if not fitting:
            self._in_vain += 1
            return None
        best = self._likeliest(trial.case, fitting)
        self._shown.append(best)
        return _diagnosis(best)


def _is_clear(seen: Observation, mistakes: tuple[Mistake, ...]) -> bool:
    return len(mistakes) == 1 or seen.miss(*mistakes) < seen.error / 10


def _counterparts(shown: Iterable[Sequence[Mistake]], every: list[Mistake]) -> list[tuple[Mistake]]:
    names = {(each.why.cause, each.why.mechanism) for its in shown for each in its}
    return [(each,) for each in every if (each.why.cause, each.why.mechanism) in names]


def _diagnosis(mistakes: Sequence[Mistake]) -> Diagnosis:
    summary = "; and ".join(each.why.summary for each in mistakes)
    fix = "; and ".join(each.why.fix for each in mistakes)
    return Diagnosis(replace(mistakes[0].why, summary=summary, fix=fix), True, measured=_MEASURED)
