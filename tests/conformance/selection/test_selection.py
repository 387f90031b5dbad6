"""Which cases keywords and a sample select."""

from opconform.conformance import matrix
from opconform.conformance.cases.case import Cell
from opconform.conformance.cases.ids import case_id
from opconform.conformance.selection.plan import Plan
from opconform.conformance.selection.selection import Selection
from opconform.implementations.loading.functions import AS_PYTORCH


def selected(keywords=None, sample=None, seed=0):
    plan = Plan(Selection.parse("quick", seed, keywords, (), sample), AS_PYTORCH)
    return [case for batch in plan.batches() for case in batch]


def test_keywords_match_whole_words():
    cases = selected("linear and not (backward or dense) and float16")
    assert {case.cell for case in cases} == {Cell("interpolate", "linear", "float16")}
    assert "dense" not in {case.layout for case in cases}


def test_a_sample_repeats_and_spreads_over_all_kinds():
    cases = selected(sample=300)
    assert len(cases) == 300
    assert list(map(case_id, cases)) == list(map(case_id, selected(sample=300)))
    assert {(c.op, c.call.mode) for c in cases} == {cell[:2] for cell in matrix.cells()}
    assert len({case.layout for case in cases}) >= 12
    assert len({case.dtype for case in cases}) >= 15
