"""The diagnosis of one cell, seen from the parent. It depends on that cell's cases alone."""

from collections import defaultdict
from collections.abc import Sequence

from opconform.conformance.cases import Case
from opconform.conformance.diagnosis.finding import Example, Explanation, Part
from opconform.conformance.diagnosis.traits import traits
from opconform.conformance.ids import case_id
from opconform.conformance.judge import Judgement
from opconform.conformance.pool import Worker


def diagnose(
    worker: Worker, cases: Sequence[Case], judgements: Sequence[Judgement]
) -> list[tuple[Part, list[int]]]:
    """Each cause among the failing cases, with their places in `cases`."""
    groups = defaultdict(list)
    for place, judgement in enumerate(judgements):
        if judgement.fails:
            groups[judgement.verdict.value, judgement.symptom or "given up"].append(place)
    found = []
    for (verdict, symptom), places in groups.items():
        first = min(places, key=lambda place: cases[place].elements)
        case, judgement = cases[first], judgements[first]
        shared = sorted(set.intersection(*(traits(cases[place]) for place in places)))
        example = Example(id=case_id(case), elements=case.elements, detail=judgement.detail)
        why = Explanation("unexplained", str(symptom), mechanism=str(symptom))
        part = Part(
            **case.cell._asdict(),
            verdict=verdict,
            explanation=why,
            cases=len(places),
            shared=shared,
            telling=shared,
            seen=[],
            spared=[],
            largest_error=0.0,
            of_bound=0.0,
            cleared={},
            example=example,
        )
        found.append((part, places))
    return found
