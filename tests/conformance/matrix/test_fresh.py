"""The cases that a search draws."""

from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.conformance import matrix
from opconform.conformance.cases.case import Cell
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.matrix import axes, search
from opconform.conformance.matrix.search import Stream
from opconform.spec.answers import Standing


def drawn(cell, count, seed=0):
    stream = Stream(cell, seed)
    return list(filter(None, (stream.draw() for _ in range(count))))


@settings(max_examples=25)
@given(st.sampled_from(matrix.cells() + matrix.cells("opencv")), st.integers(0, 3))
def test_fresh_cases_are_of_their_cell_repeat_with_their_seed_and_replay_by_id(cell, seed):
    cases = drawn(cell, 25, seed)
    ids = list(map(case_id, cases))
    assert ids == list(map(case_id, drawn(cell, 25, seed)))
    assert [case_id(parse_case(id)) for id in ids] == ids
    assert {case.cell for case in cases} <= {cell}
    assert Standing.UNDEFINED not in {case.ruling.standing for case in cases}


def test_every_axis_gets_long_and_every_option_is_crossed_though_most_cases_are_small():
    cases = drawn(Cell("interpolate", "bilinear", "uint8"), 3000)
    valid = [case for case in cases if case.ruling.standing is Standing.VALID]
    assert len(valid) > 2700
    assert sorted(case.elements for case in valid)[len(valid) // 2] < 2000
    for axis in range(4):
        assert {3, 16, 33} <= {case.shape[axis] for case in valid}
        assert max(case.shape[axis] for case in valid) > 4096
    crossed = {
        (c.layout, bool(c.call.align_corners), c.call.antialias, c.call.size is None) for c in valid
    }
    assert len(crossed) >= 8 * len(axes.LAYOUTS)
    assert {case.after for case in valid} == {None, "data", "options", "same"}
    assert {case.page for case in valid} == {None, "start", "end"}


def test_a_family_with_no_draws_of_its_own_gets_its_matrix_under_other_seeds(monkeypatch):
    monkeypatch.delitem(search._FAMILIES, "pad")
    cell = Cell("pad", "reflect", "int16")
    calls = {(case.shape, case.call) for case in drawn(cell, 700)}
    assert len(calls - {(case.shape, case.call) for case in matrix.cases(cell)}) > 50
