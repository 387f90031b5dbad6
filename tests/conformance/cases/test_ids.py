"""Case ids, written and read back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opconform.conformance import matrix
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.errors import UsageError


@pytest.fixture(scope="module")
def quick():
    return [case for cell in matrix.cells() for case in matrix.cases(cell)]


@pytest.mark.slow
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
