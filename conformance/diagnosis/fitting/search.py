"""The search for the mistake behind a failing case.

A tiny case fits many stories. So a mistake that gives the target's result on the case must then
predict its results on a panel of other calls, those that it passes too.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.fitting.model import Mistake, Model
from opconform.conformance.diagnosis.fitting.observation import Match, Observation
from opconform.conformance.diagnosis.fitting.plainest import HANDY, has_values, plainest
from opconform.conformance.diagnosis.lab import Diagnosis, Lab
from opconform.conformance.judging.judge import Trial

# In taps. Such a case is left to other experiments.
_TOO_COSTLY = 300_000
# The wrong values that a mistake must predict: if it predicts every call, and if it does not.
_ENOUGH, _AMPLE = 3, 8
# Trying every mistake is slow, and what failed for a few cases will fail for others like them.
_FRUITLESS_SEARCHES, _FRUITLESS_PAIRINGS = 2, 1
_MOST_PAIRED = 32


@dataclass(frozen=True)
class _Record:
    """How a mistake fared. It `missed` some failures, and predicted `unseen` ones that were not.

    A missed failure counts `against` it only if it changes that call. Others are another fault's.
    """

    mistake: Mistake
    explained: list[Observation]
    missed: list[Observation]
    against: int
    unseen: int
    support: int

    @property
    def is_perfect(self) -> bool:
        return not (self.missed or self.unseen)

    @property
    def errors(self) -> tuple[int, int]:
        return len(self.missed), self.unseen

    @property
    def convinces(self) -> bool:
        if self.is_perfect:
            return self.support >= _ENOUGH
        # It may be confined to some calls, or have another fault beside it. Both is too easy a fit.
        return self.support >= _AMPLE and not self.against and not (self.missed and self.unseen)


@dataclass
class _Memory:
    """What one cell's searches have found."""

    seen: dict[str, Observation] = field(default_factory=dict)
    matches: dict[tuple[Mistake, Observation], Match] = field(default_factory=dict)
    named: list[tuple[_Record, Explanation]] = field(default_factory=list)
    # By what the cases had in common, or by "pairs".
    fruitless: Counter[object] = field(default_factory=Counter)


class _Search:
    def __init__(self, lab: Lab, model: Model) -> None:
        self.lab, self.model = lab, model
        self.memory: _Memory = lab.memory.setdefault(_Memory, _Memory())

    def observe(self, cases: Iterable[Case]) -> Iterator[Observation]:
        """Those that the target computes or fails."""
        for key, case in {case_id(case): case for case in cases}.items():
            if key not in self.memory.seen and (self.lab.fails(case) or self.lab.passes(case)):
                self.memory.seen[key] = Observation(self.model, self.lab.trial(case))
            if key in self.memory.seen:
                yield self.memory.seen[key]

    def match(self, mistake: Mistake, seen: Observation) -> Match:
        if (mistake, seen) not in self.memory.matches:
            self.lab.tick()
            self.memory.matches[mistake, seen] = seen.match(mistake.changes)
        return self.memory.matches[mistake, seen]

    def record(self, mistake: Mistake, evidence: Sequence[Observation]) -> _Record:
        matches = [(each, self.match(mistake, each)) for each in evidence]
        return _Record(
            mistake,
            explained=[each for each, match in matches if each.fails and match.agrees],
            missed=[each for each, match in matches if each.fails and not match.agrees],
            against=sum(each.fails and m.is_active and not m.agrees for each, m in matches),
            unseen=sum(not (each.fails or match.agrees) for each, match in matches),
            support=sum(match.support for _, match in matches),
        )

    def evidence(self, case: Case) -> list[Observation]:
        reseeded = (replace(case, seed=case.seed + more) for more in (1, 2))
        cases = [*reseeded, *self.model.longer(case), *self.model.panel(case)]
        limit = max(HANDY, 2 * self.model.cost(case))
        return list(self.observe([case, *(c for c in cases if self.model.cost(c) <= limit)]))

    def best(self, tried: Iterable[Mistake], base: Observation) -> _Record | None:
        """Of those that give the result of this failing case."""
        records: list[_Record] = []
        evidence: list[Observation] = []
        for mistake in tried:
            if self.match(mistake, base).agrees:
                evidence = evidence or self.evidence(base.case)
                records.append(self.record(mistake, evidence))
                if records[-1].is_perfect and records[-1].convinces:
                    return records[-1]
        return min(records, key=lambda each: each.errors, default=None)

    def with_second_fault(self, record: _Record, base: Observation) -> _Record:
        """The record of a mistake, once another accounts for the failures that it missed."""
        first, others = record.mistake, self.model.mistakes(base.case)
        pairs = (first.joined(other) for other in others if first.can_join(other))
        fitting = (pair for pair in pairs if self.match(pair, record.missed[0]).agrees)
        both = self.best(fitting, base)
        if both is None or both.missed:
            return record
        return replace(both, mistake=first)

    def pairs(self, active: Sequence[Mistake], base: Observation) -> _Record | None:
        is_spent = self.memory.fruitless["pairs"] >= _FRUITLESS_PAIRINGS
        if is_spent or self.model.cost(base.case) > HANDY:
            return None
        pairs = itertools.combinations(active[:_MOST_PAIRED], 2)
        found = self.best((a.joined(b) for a, b in pairs if a.can_join(b)), base)
        if found is None or found.missed:
            self.memory.fruitless["pairs"] += 1
            return None
        return found

    def mistake(self, base: Observation) -> _Record | None:
        """One mistake, then one on a single axis, then two together."""
        known = self.model.mistakes(base.case)
        found = self.best(known, base)
        if found and found.is_perfect:
            return found
        active = [each for each in known if self.match(each, base).is_active]
        confined = (one for each in active for one in self.model.confined(each, base.case))
        records = filter(None, (found, self.best(confined, base)))
        found = min(records, key=lambda each: each.errors, default=None)
        if found and found.missed:
            found = self.with_second_fault(found, base)
        return found if found and found.convinces else self.pairs(active, base)

    def in_forward(self, record: _Record) -> Explanation | None:
        """The explanation of the forward fault, if the mistake of a backward pass is there too."""
        case = record.explained[0].case
        if case.operator.gradient_of not in self.lab.judge.target.offer.signatures:
            return None
        for backward in record.explained[:4]:
            for seen in self.observe(self.model.forward(backward.case)):
                if seen.fails and self.match(record.mistake, seen).agrees:
                    return self.explanation(seen.case) or record.mistake.why
        return None

    def fits_again(self, earlier: _Record, base: Observation) -> bool:
        """A mistake that has predicted every call needs no more evidence."""
        if not self.match(earlier.mistake, base).agrees:
            return False
        return (
            earlier.is_perfect or self.record(earlier.mistake, self.evidence(base.case)).convinces
        )

    def explanation(self, case: Case) -> Explanation | None:
        case = plainest(self.lab, self.model, case)
        if self.model.cost(case) > _TOO_COSTLY:
            return None
        (base,) = self.observe([case])
        for record, why in self.memory.named:
            if self.fits_again(record, base):
                return why
        judgement = base.trial.judgement
        arrays = ((each.data, each.layout == "dense") for each in case.operands().values())
        kind = judgement.symptom, judgement.result, case.dtype, *arrays
        if self.memory.fruitless[kind] >= _FRUITLESS_SEARCHES:
            return None
        found = self.mistake(base)
        if found is None or not found.convinces:
            self.memory.fruitless[kind] += 1
            return None
        why = found.mistake.why
        if found.unseen:
            why = replace(why, summary=f"in some calls, {why.summary}")
        if case.operator.backward and why.cause != "gradient":
            alone = replace(why, cause="gradient", summary=f"in backward, {why.summary}")
            why = self.in_forward(found) or alone
        self.memory.named.append((found, why))
        return why


def fit(lab: Lab, model: Model, trial: Trial) -> Diagnosis | None:
    why = _Search(lab, model).explanation(trial.case) if has_values(lab, trial.case) else None
    return Diagnosis(why, fitted=True) if why else None
