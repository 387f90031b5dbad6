"""Shapes and dtypes mean the same however they are typed, wherever they are typed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.selection.keywords import Expression
from opconform.conformance.typed import parse_shape

PLAIN = "interpolate:float32:1x3x8x8:mode=nearest:size=4,5"


@pytest.mark.parametrize("dtype", ["f32", "fp32", "Float32", "torch.float32", "np.float32"])
@pytest.mark.parametrize("shape", ["1,3,8,8", "1X3x8x8", "(1, 3, 8, 8)", "[1, 3, 8, 8]"])
def test_in_an_id_and_in_keywords(dtype, shape):
    case = parse_case(f"interpolate: {dtype}:{shape}:size = (4, 5)")
    assert case_id(case) == PLAIN
    assert Expression(f"nearest and {dtype}").matches(case)
    assert not Expression(f"not {dtype}").matches(case)


def test_in_translate(cli):
    words = ("--to", "ONNX", "size=4,5", "--max", 2, "--jobs", 1)
    run = cli("translate", *words, "--dtype", "torch.float32", "--shape", "(1, 3, 8, 8)", save=True)
    assert (run.status, run.saved["dtype"], run.saved["given"]) == (0, "float32", "identical")
    assert "did you mean opencv?" in cli("translate", "--to", "opncv", "mode=area").output


@given(
    st.lists(st.integers(0, 10**6), min_size=1, max_size=8),
    st.sampled_from([",", ", ", "x", " x ", " "]),
    st.sampled_from(["{}", "({})", "({},)", "[{}]", "torch.Size([{}])"]),
)
def test_any_shape_reads_back(lengths, between, around):
    assert parse_shape(around.format(between.join(map(str, lengths)))) == tuple(lengths)
