import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from kernels.narrow import ChannelsLastIndexWraps, UnsignedIndexWraps
from kernels.plain import functions
from opconform.conformance import matrix
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.cases.layouts import geometry
from opconform.conformance.judging.vast import needed_bytes
from opconform.spec.dtypes import DTYPES


def test_the_tier_passes_2_31_in_elements_and_in_bytes_and_fits_in_24_gib():
    cases = [case for cell in matrix.cells() for case in matrix.cases(cell, "limits")]
    for family in ("fill", "pad", "resize"):
        sizes = [
            (c.elements, DTYPES[c.dtype].itemsize) for c in cases if c.operator.family == family
        ]
        assert any(count > 2**31 for count, _ in sizes)
        assert any(count < 2**31 < count * size for count, size in sizes)
    assert max(map(needed_bytes, cases)) < 17 * 2**30
    assert all(case_id(parse_case(case_id(case))) == case_id(case) for case in cases)


def hit_by(kernels):
    """The cases of the tier at which the kernel's fault fires, found without their memory."""

    def is_hit(case):
        strides = geometry(case.layout, case.shape).strides
        x = as_strided(np.empty(1, np.uint8), case.shape, strides)
        return case.op != "full" and kernels.is_hit(x, math.prod(case.result_shape))

    return [
        case for cell in matrix.cells() for case in matrix.cases(cell, "limits") if is_hit(case)
    ]


def shrunk(case):
    """The same call, layouts and ratios, on a few thousand elements."""
    lengths = (16, 16, 16) if case.op == "interpolate" else (41, 43)
    shape = (*(min(n, 4) for n in case.shape[:2]), *lengths[: len(case.shape) - 2])
    if case.op != "interpolate":
        return replace(case, shape=shape)
    sizes = [16 * m // n for n, m in zip(case.shape[2:], case.result_shape[2:], strict=True)]
    return replace(case, shape=shape, call=replace(case.call, size=tuple(sizes)))


@pytest.mark.parametrize(
    ("wrong", "operators"),
    [
        (ChannelsLastIndexWraps, {"interpolate", "pad", "fill_"}),
        (UnsignedIndexWraps, {"interpolate"}),
    ],
)
def test_the_tier_catches_it_at_a_planted_limit(judge_of, monkeypatch, wrong, operators):
    cases = [shrunk(case) for case in hit_by(wrong()) if case.op in operators]
    assert {case.op for case in cases} == operators
    assert len(cases) > 1
    monkeypatch.setattr("opconform.conformance.cases.case.VAST", 2**10)
    monkeypatch.setattr("opconform.conformance.cases.slabs._ELEMENTS", 2**9)
    for case in cases:
        assert case.is_vast
        for limit, verdict in ((2**11, "fail"), (wrong.limit, "pass")):
            kernels = wrong()
            kernels.limit = limit
            assert (
                judge_of(SimpleNamespace(**functions(kernels))).judgement(case).verdict == verdict
            )
