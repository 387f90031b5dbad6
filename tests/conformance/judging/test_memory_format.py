"""A result in another memory format than PyTorch's passes, with a note."""

from types import SimpleNamespace

import numpy as np
import pytest

from opconform import reference
from opconform.conformance.cases.ids import parse_case

PAD = "pad:float32:2x3x4x5:mode=constant:pad=1,2"


def row_major(x, pad):
    return np.ascontiguousarray(reference.pad(x, pad))


def channels_last(x, pad):
    return np.ascontiguousarray(row_major(x, pad).transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)


def into_out(x, pad, out=None):
    return row_major(x, pad) if out is None else np.copyto(out, row_major(x, pad))


@pytest.mark.parametrize(
    ("pad", "layout", "note"),
    [
        (row_major, "dense", ""),
        (channels_last, "channels-last", ""),
        (row_major, "channels-last", "row-major, where PyTorch's is channels-last"),
        (into_out, "channels-last", "row-major, where PyTorch's is channels-last"),
        (into_out, "dense:out=channels-last", ""),
        (channels_last, "dense", "channels-last, where PyTorch's is row-major"),
    ],
)
def test_only_a_format_that_the_target_chose_otherwise_is_noted(judge_of, pad, layout, note):
    judgement = judge_of(SimpleNamespace(pad=pad)).judgement(parse_case(f"{PAD}:layout={layout}"))
    assert (judgement.verdict, judgement.memory_format) == ("pass", note)


def test_the_format_of_an_axis_of_length_one_means_nothing(judge_of):
    case = parse_case("pad:float32:2x1x4x5:mode=constant:pad=1,2:layout=channels-last")
    assert not judge_of(SimpleNamespace(pad=row_major)).judgement(case).memory_format
