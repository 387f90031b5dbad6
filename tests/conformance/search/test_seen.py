"""Telling a new fault from one that the matrix has shown, where both have the same cause."""

import pytest

from opconform.conformance.cases.case import Cell
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.diagnosis.finding import Example, Explanation, Part
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.results import tally
from opconform.conformance.search.seen import Faults, Seen

UNEXPLAINED = Explanation("unexplained", "wrong values")


def part(id, cases=1, traits=()):
    return Part(
        **parse_case(id).cell._asdict(),
        verdict="fail",
        explanation=UNEXPLAINED,
        cases=cases,
        shared=list(traits),
        telling=list(traits),
        seen=[],
        spared=[],
        largest_error=1.0,
        of_bound=0.0,
        cleared={},
        example=Example(id=id, elements=1, detail=""),
    )


def passed(dtype):
    case = parse_case(f"pad:{dtype}:1x2x3:mode=reflect:pad=1,1")
    judged = [(case, Judgement(Verdict.PASS, computed=True))] * 200
    return tally.searched(None, Cell("pad", "reflect", dtype), judged, [])


@pytest.mark.parametrize(
    ("id", "is_known"),
    [
        ("pad:int16:9x9x9:mode=reflect:pad=1,1", True),
        ("pad:int64:9x9x9:mode=reflect:pad=1,1", True),  # the matrix did not try this dtype
        ("pad:uint8:9x9x9:mode=reflect:pad=1,1", False),  # it tried this one, and saw no failure
        ("pad:int16:9x9:mode=reflect:pad=1,1", False),
        ("pad:int16:9x9x9:mode=circular:pad=1,1", False),
    ],
)
def test_an_unexplained_failure_is_known_only_where_the_matrix_showed_that_fault(id, is_known):
    known = part("pad:int16:1x1x2:mode=reflect:pad=0,1", cases=50, traits=["3-D"])
    faults = Faults([Seen(known, frozenset(), False)], [passed("int16"), passed("uint8")])
    fresh = part(id)
    same = faults.same_fault(fresh)
    assert (bool(same) and faults.could_be_of(same, fresh, parse_case(id))) == is_known
