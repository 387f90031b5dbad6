"""The failures of one cell, in the parent, and the clusters of those that look alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.context import Context
from opconform.conformance.diagnosis.lab import Diagnosis
from opconform.conformance.diagnosis.symptoms import kind_of_error
from opconform.conformance.diagnosis.traits import telling_traits
from opconform.conformance.judging.judgement import Judgement
from opconform.spec.dtypes import DTYPES, is_integral


@dataclass(eq=False)
class Failure:
    """`is_tried` if the experiments ran on this very case, and not only on others like it."""

    place: int
    case: Case
    judgement: Judgement
    where: Context = Context.NONE
    diagnosis: Diagnosis | None = None
    is_tried: bool = False

    @property
    def size(self) -> tuple[bool, int, int]:
        return 0 in self.case.shape + self.case.forward_shape, self.case.elements, self.place

    @property
    def error(self) -> float:
        """The largest, where the data has a known size: about 1, or an integer dtype's range."""
        found = self.judgement.difference
        is_comparable = self.case.data == "noise" or is_integral(DTYPES[self.case.dtype])
        return found.largest_error if found and is_comparable else 0.0

    @property
    def kind(self) -> tuple[object, ...]:
        """Failures of different kinds never share a cluster."""
        judgement = self.judgement
        return judgement.symptom, judgement.result, self.where, kind_of_error(judgement)

    @property
    def looks(self) -> frozenset[str]:
        marks, found = telling_traits(self.case), self.judgement.difference
        if found and 4 * found.wrong < found.size:
            marks.add("few are wrong")
        return frozenset({*marks, self.judgement.cleared_by})


def clusters(failures: Sequence[Failure], most: int) -> list[list[Failure]]:
    """Each in the order of size. Past `most`, a cluster joins the one most like it."""
    alike: dict[tuple[tuple[object, ...], frozenset[str]], list[Failure]] = defaultdict(list)
    for failure in sorted(failures, key=lambda failure: failure.size):
        alike[failure.kind, failure.looks].append(failure)
    kept: dict[tuple[tuple[object, ...], frozenset[str]], list[Failure]] = {}
    covered: set[tuple[object, ...]] = set()
    # The plainest first, since a fault that shows there also shows in the others.
    for (kind, looks), cluster in sorted(alike.items(), key=lambda item: len(item[0][1])):
        news = {(kind, mark) for mark in looks} - covered
        if news or len(kept) < most:
            kept[kind, looks] = cluster
            covered |= news
        else:
            same = (key for key in kept if key[0] == kind)
            kept[max(same, key=lambda key: (key[1] <= looks, len(key[1] & looks)))] += cluster
    return [sorted(cluster, key=lambda failure: failure.size) for cluster in kept.values()]
