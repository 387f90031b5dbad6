"""The adapters, against live PyTorch and against the presets."""

import numpy as np
import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import load


def diverging(cli, target, *options):
    modes = cli("sweep", target, *options, "--jobs", 1, save=True).saved["modes"]
    return {key: mode["diverging"] for key, mode in modes.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "mode", "count", "pair"),
    [
        ("onnxruntime", "nearest", 132, [14, 2]),
        ("onnxruntime", "nearest-exact", 92, [14, 23]),
        ("opencv", "nearest", 109, [14, 18]),
        ("opencv", "nearest-exact", 650, [2, 7]),
        ("pillow", "nearest-exact", 650, [2, 7]),
        ("scipy", "nearest-exact", 92, [14, 23]),
    ],
)
def test_nearest_diverges_where_the_library_rounds_otherwise(cli, target, mode, count, pair):
    pairs = diverging(cli, target, "--mode", mode)[mode]
    assert pair in pairs
    # Without fused multiply-add, PyTorch's own nearest-exact moves at a few pairs.
    assert abs(len(pairs) - count) <= (0 if mode == "nearest" else 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "keywords"),
    [
        ("onnxruntime", "(bilinear or bicubic) and not scale and not (antialias and corners)"),
        ("onnxruntime", "constant or full"),
        ("opencv", "bilinear or bicubic or reflect or replicate or circular"),
        ("pillow", "bilinear or bicubic or lanczos"),
        ("scipy", "linear or bilinear or trilinear"),
        ("numpy", "reflect or replicate or circular"),
    ],
)
def test_the_closest_settings_give_pytorchs_result(cli, target, keywords):
    chosen = f"({keywords}) and float32 and valid"
    outcome = cli("check", target, "-k", chosen, "--sample", 150, "--jobs", 1, save=True)
    assert outcome.status == 0, outcome.output
    assert outcome.counts["pass"] >= 25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "convention", "sample"),
    [
        ("onnxruntime", "onnx", 600),
        ("opencv", "opencv", 600),
        ("pillow", "pillow", 600),
        ("jax.image", "jax.image", 12),
    ],
)
def test_each_preset_is_what_its_library_does(cli, target, convention, sample):
    chosen = ("--convention", convention, "--sample", sample)
    outcome = cli("check", target, *chosen, "--jobs", 1, save=True)
    assert outcome.status == 0, outcome.output
    assert outcome.counts["pass"] > sample / 2


def test_onnx_runtime_takes_a_hair_off_one_half_for_a_tie(cli):
    case = "resize:float32:1x1x14:convention=onnx:mode=nearest:nearest_mode=round_prefer_ceil"
    outcome = cli("check", "onnxruntime", "--case", f"{case}:to=1,1,1:data=index", save=True)
    assert outcome.counts["pass"] == 1


@pytest.mark.parametrize(
    ("case", "verdict", "detail"),
    [
        ("pad:bfloat16:2x3x4:mode=constant:pad=2,1:value=1.5:layout=transposed", "pass", ""),
        ("full:bfloat16:2x3:value=-0.3", "pass", ""),
        ("full:bfloat16:2x0:value=1", "pass", ""),
        ("interpolate:bfloat16:1x1x2:mode=nearest:size=3", "unsupported", "no kernel"),
        ("pad:complex64:3:mode=constant:pad=1,1", "unsupported", "no tensors"),
        ("full:float8_e5m2:3:value=1", "unsupported", "no kernel"),
    ],
)
def test_onnx_runtime_is_asked_which_dtypes_it_has(judge_of, case, verdict, detail):
    judgement = judge_of("onnxruntime").judgement(parse_case(case))
    assert (judgement.verdict, detail in judgement.detail) == (verdict, True)
    first_edition = [each.judgement.verdict for each in judgement.checks if each.is_in(1)]
    assert (first_edition or [verdict]) == ["unsupported"]


def test_a_finding_gives_the_version_and_the_call(cli):
    import cv2

    outcome = cli("check", "opencv", "--case", "interpolate:float32:1x1x1x3:mode=area:size=1,2")
    assert outcome.status == 1
    assert f"OpenCV {cv2.__version__}" in outcome.output
    assert "cv2.resize(x, (2, 1), interpolation=cv2.INTER_AREA)" in outcome.output


@pytest.mark.parametrize(
    ("target", "case"),
    [
        ("opencv", "interpolate:float32:1x1x3x3:mode=bilinear:size=5,5:corners=true"),
        ("opencv", "interpolate:float32:1x1x3x3:mode=nearest:scale=1.6,1.6"),
        ("pillow", "interpolate:float32:1x1x5x5:mode=bilinear:size=3,3"),
        ("numpy", "pad:float32:4:mode=constant:pad=-1,1"),
    ],
)
def test_what_a_library_cannot_express_is_unsupported(cli, target, case):
    outcome = cli("check", target, "--case", case, save=True)
    assert (outcome.status, outcome.counts["unsupported"]) == (1, 1)


def test_opencv_declines_more_channels_than_an_image_holds(judge_of):
    case = parse_case("resize:float32:2x2x1031:convention=opencv:mode=linear:to=3,3,1031")
    judge = judge_of(Source("opencv").module())
    assert judge.trial(case).judgement.verdict == "unsupported"


def test_numpy_gets_its_value_uncast():
    full = load(Source("numpy")).functions["full"]
    assert full([(2,), 127.5, np.dtype(np.int8)], {}).tolist() == [127, 127]


def test_any_torch_device_can_be_named(cli):
    chosen = ("-k", "float32 and not (pool or grid)", "--sample", 40)
    outcome = cli("check", "torch:cpu", *chosen, "--jobs", 1, save=True)
    assert outcome.status == 0
    assert len({cell["op"] for cell in outcome.saved["targets"][0]["cells"]}) == 7


def test_a_missing_torch_device_is_a_usage_error(cli):
    outcome = cli("check", "torch:nowhere", "--jobs", 1)
    assert outcome.status == 2
    assert "cannot use device nowhere" in outcome.output


def test_a_folder_without_ggml_is_a_usage_error(cli):
    outcome = cli("check", "ggml", "--ggml-lib", ".", "--jobs", 1)
    assert outcome.status == 2
    assert "has no libggml-base.so" in outcome.output


def test_the_opencv_preset_leaves_out_only_the_areas_that_slip(cli):
    chosen = ("--convention", "opencv", "--mode", "area", "--max", 18, "--jobs", 1)
    swept = cli("sweep", "opencv", *chosen, save=True).saved["modes"]["area"]
    assert (swept["diverging"], swept["unsupported"]) == ([], 1)


def test_an_adapter_takes_no_other_arrays(cli):
    outcome = cli("check", "opencv", "--array", "torch")
    assert outcome.status == 2
    assert "--array is for Python kernels" in outcome.output
