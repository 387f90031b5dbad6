import itertools
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opconform.conformance import matrix
from opconform.conformance.cases.case import Cell
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw
from opconform.conformance.matrix.pairwise import pairwise
from opconform.conformance.selection.plan import Plan
from opconform.conformance.selection.selection import Selection
from opconform.errors import UsageError
from opconform.implementations.loading.functions import AS_PYTORCH


@pytest.fixture(scope="module")
def quick():
    return [case for cell in matrix.cells() for case in matrix.cases(cell)]


def missing_pairs(choices, rows):
    return [
        (a, b, pair)
        for a, b in itertools.combinations(choices, 2)
        for pair in set(itertools.product(choices[a], choices[b])) - {(r[a], r[b]) for r in rows}
    ]


@given(st.lists(st.integers(1, 7), min_size=2, max_size=7), st.integers())
def test_pairwise_rows_have_every_pair(sizes, seed):
    choices = {f"axis{at}": range(size) for at, size in enumerate(sizes)}
    assert not missing_pairs(choices, list(pairwise(choices, random.Random(seed))))


def test_every_float32_cell_draws_every_pair_and_other_cells_every_value(monkeypatch):
    drawn, rows = [], Draw.rows

    def spy(draw, choices, one_in):
        drawn.append((draw.cell, choices, list(rows(draw, choices, one_in))))
        return map(dict, drawn[-1][2])

    monkeypatch.setattr(Draw, "rows", spy)
    for cell in matrix.cells():
        matrix.cases(cell, seed=987)  # no other test has drawn these, so none is remembered
    float32 = {
        cell for cell in matrix.cells() if cell.dtype == "float32" and cell.mode != "unknown"
    }
    assert float32 <= {cell for cell, _, _ in drawn}
    for cell, choices, found in drawn:
        assert all({row[name] for row in found} == set(values) for name, values in choices.items())
        assert cell.dtype != "float32" or not missing_pairs(choices, found)


def test_the_cases_themselves_cross_layout_with_mode_rank_dtype_and_direction(quick):
    seen = Counter()
    for case in quick:
        if case.operator.family == "interpolate" and case.ruling.standing == "valid":
            seen[case.cell, case.call.antialias, len(case.shape), case.layout] += 1
    kinds = {key[:3] for key in seen}
    assert len(kinds) > 100
    assert all(seen[(*kind, layout)] for kind in kinds for layout in axes.LAYOUTS)


def test_the_tiers_are_as_large_as_promised(quick):
    assert len({case_id(case) for case in quick}) >= 12_000
    assert sum(len(matrix.cases(cell, "full")) for cell in matrix.cells()) >= 200_000


def test_quick_has_the_resize_of_tortoise_tts(quick):
    wanted = "interpolate:float32:1x1024x43:mode=nearest:size=187"
    assert any(case_id(case).startswith(wanted) for case in quick)


def test_a_seed_repeats_and_another_differs():
    def ids(seed):
        return [case_id(case) for case in matrix.cases(Cell("pad", "reflect", "int8"), seed=seed)]

    assert ids(1) == ids(1) != ids(2)


def test_every_id_is_shell_safe_and_reads_back(quick):
    by_convention = [case for cell in matrix.cells("all") for case in matrix.cases(cell)[::40]]
    for case in quick[::5] + by_convention:
        text = case_id(case)
        assert text.strip("abcdefghijklmnopqrstuvwxyz0123456789:=,.+-_") == ""
        assert case_id(parse_case(text)) == text


ID = "resize:uint8:1x2x5x7:convention=acl-neon:mode=area:scale=0.5:to=1,2,9,4:layout=stepped:seed=3"
OTHER = "interpolate:float32:1x2x5:mode=linear:scale=1.5:corners=true:data=wide:after=options"


@given(
    st.sampled_from([ID, OTHER]),
    st.integers(0, 90),
    st.integers(0, 6),
    st.text(":=,x-.019e", max_size=5),
)
def test_a_damaged_id_is_read_or_refused_but_never_breaks(text, at, cut, inserted):
    try:
        case = parse_case(text[:at] + inserted + text[at + cut :])
    except UsageError as error:
        assert str(error).startswith("bad case id")  # noqa: PT017
    else:
        assert case_id(parse_case(case_id(case))) == case_id(case)
        assert case.ruling.rule


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pad:float32:3", "needs the field pad"),
        ("pad:flaot32:3:pad=1,1", "did you mean float32"),
        ("pad:float32:3:pad=1,1:pad=2,2", "twice"),
        ("full:int8:100000x100000:value=1", "up to 8,589,934,592"),
        ("interpolate:float32:1x1x2:mode=linear:size=100000000", "more than 67,108,864"),
        ("full:int8:" + "1x" * 9 + "1:value=1", "more than 8 axes"),
        ("resize:float32:3:convention=custom:filter=lanczos:lobes=99:to=4", "lobes"),
        ("x" * 2000, "longer than"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_id_names_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_case(text)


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
