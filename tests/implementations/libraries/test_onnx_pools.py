"""ONNX Runtime's pools and GridSample, against live PyTorch."""

import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.discrepancies import standalone
from opconform.conformance.judging.calls import library_call

INDICES = "max_pool2d:float32:2x3x7x8:kernel_size=3,2:padding=1,0:dilation=1,2:return_indices=true"
GRID = "grid_sample:float32:2x2x3x4x5:mode=bilinear:grid=2x2x3x2x3:padding_mode=border"


@pytest.fixture(scope="module")
def judge(judge_of):
    return judge_of("onnxruntime")


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        (INDICES, "pass"),
        (GRID, "pass"),
        ("adaptive_max_pool1d:float32:3x8:output_size=2:return_indices=true", "pass"),
        ("avg_pool3d:float32:1x2x5x6x7:kernel_size=3:padding=1:count_include_pad=false", "pass"),
        ("adaptive_avg_pool2d:float32:2x3x5x7:output_size=1", "pass"),
        ("adaptive_avg_pool2d:float32:2x3x5x7:output_size=2", "unsupported"),
        ("avg_pool2d:float32:1x1x4x4:kernel_size=2:divisor_override=3", "unsupported"),
        ("avg_pool2d:int64:1x1x4x4:kernel_size=2", "unsupported"),
    ],
)
def test_a_call_gets_its_closest_node_or_is_declined(judge, case, verdict):
    assert judge.trial(parse_case(case)).judgement.verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "old", "new", "outcome"),
    [
        (INDICES, "", "", "agrees"),
        (INDICES, "outputs=2", "outputs=2, storage_order=1", "differs"),
        (GRID, "", "", "agrees"),
        (GRID, "align_corners=0", "align_corners=1", "differs"),
    ],
)
def test_a_script_takes_every_operand_and_compares_every_result(judge, case, old, new, outcome):
    case = parse_case(case)
    call = library_call(judge.target, case).replace(old, new)
    assert standalone.outcome(standalone.script("onnxruntime", case, call), case) == outcome
