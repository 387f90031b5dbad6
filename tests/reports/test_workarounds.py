"""Each workaround that is offered to a library's user, carried out on that library."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from click.testing import CliRunner

from opconform.cli import main
from opconform.conformance.cases.ids import parse_case
from opconform.implementations.loading.source import Source
from opconform.reports import workarounds
from opconform.saved import load


def gathering(library):
    def interpolate(x, size=None, scale_factor=None, mode="nearest"):
        for axis in range(2, x.ndim):
            ramp = torch.arange(x.shape[axis]).float()[None, None]
            its = (each and each[axis - 2] for each in (size, scale_factor))
            sources = torch.nn.functional.interpolate(ramp, *its, mode=mode)
            x = x.take(sources.long().ravel().numpy(), axis)
        return x

    return SimpleNamespace(interpolate=interpolate)


def slicing(library):
    def pad(x, pad, mode="constant"):
        pairs = list(zip(pad[::2], pad[1::2], strict=True))[::-1]
        kept = (..., *(slice(max(-before, 0), min(after, 0) or None) for before, after in pairs))
        grow = [max(amount, 0) for amount in pad]
        if mode == "circular":
            return library.pad(x[kept].copy(), grow, mode=mode)
        return library.pad(x, grow, mode=mode)[kept]

    return SimpleNamespace(pad=pad)


NEAREST = "interpolate:float32:1x2x14x30:mode=nearest:size=2,13"
EXACT = "interpolate:float32:1x2x4x30:mode=nearest-exact:size=10,9"
ZEROS = "interpolate:float32:1x1x7:mode=nearest-exact:size=4:data=bits:seed=6917"
CORNERS = "interpolate:float32:1x2x9x7:mode=bilinear:size=4,3:corners=true:antialias=true"
LENGTH = f"interpolate:float32:1x1x11:mode=linear:scale={15 / 11}"
SHORTCUT = "interpolate:float32:1x1x2x2:mode=bicubic:scale=1.3,1.3"
LINEAR = "interpolate:uint8:1x2x9x7:mode=bilinear:size=20,17"
CUBIC = "interpolate:uint8:1x2x9x7:mode=bicubic:size=20,17"
AREA = "interpolate:float32:1x2x12x9:mode=area:size=5,4"
POOL = "adaptive_max_pool1d:float32:1x1:output_size=1:data=lowest:seed=1"
SPREAD = "interpolate:float32:1x2x8:mode=linear:size=1:corners=true:data=nonfinite:seed=3147"
MATRIX = "interpolate:float32:1x1x4x1:mode=bilinear:size=2,1:data=nonfinite"
STEPPED = "avg_pool1d:float32:1x1x4:kernel_size=2:layout=stepped"
ODD, FLOAT = str(2**60 + 2**36 + 1), ("uint8", "float32")
# The workaround, the library, the cause, a case that fails, and the change: either to the id, or
# a kernel that is built around the library.
CARRIED_OUT = [
    ("dense copy", "ggml", "strides", STEPPED, (":layout=stepped", "")),
    ("gather", "onnxruntime", "index-rounding", NEAREST, gathering),
    ("gather", "opencv", "index-rounding", EXACT, gathering),
    ("gather", "scipy", "value-cast", ZEROS, gathering),
    ("no corners", "onnxruntime", "coordinate", CORNERS, (":corners=true", "")),
    ("no corners", "ggml", "filter", CORNERS, (":corners=true", "")),
    ("size", "onnxruntime", "output-size", LENGTH, (f"scale={15 / 11}", "size=14")),
    ("size", "onnxruntime", "scale", SHORTCUT, ("scale=1.3,1.3", "size=2,2")),
    ("float32", "onnxruntime", "integer-rounding", LINEAR, FLOAT),
    ("float32", "onnxruntime", "refuses-valid", CUBIC, FLOAT),
    ("float32", "opencv", "integer-rounding", LINEAR, FLOAT),
    ("float32", "scipy", "integer-rounding", LINEAR, FLOAT),
    ("float32", "pillow", "integer-rounding", f"{CUBIC}:antialias=true", FLOAT),
    ("whole factors", "opencv", "filter", AREA, ("size=5,4", "size=4,3")),
    ("whole factors", "jax.image", "filter", AREA, ("size=5,4", "size=4,3")),
    ("slice", "onnxruntime", "negative-pad", "pad:float32:1x2x4:mode=reflect:pad=-3,2", slicing),
    ("slice", "onnxruntime", "negative-pad", "pad:float32:1x1:mode=replicate:pad=-1,1", slicing),
    ("slice", "ggml", "negative-pad", "pad:float32:1x2x5:mode=circular:pad=-1,2", slicing),
    ("cast", "opencv", "value-cast", "pad:int16:2x2:mode=constant:pad=0,1:value=2.9", ("2.9", "2")),
    ("cast", "numpy", "value-cast", f"full:float32:2:value={ODD}", (ODD, str(2**60))),
    ("finite", "onnxruntime", "non-finite", POOL, ("lowest", "noise")),
    ("finite", "onnxruntime", "non-finite", SPREAD, ("nonfinite", "noise")),
    ("finite", "jax.image", "non-finite", MATRIX, ("nonfinite", "noise")),
    ("finite", "ggml", "non-finite", POOL, ("lowest", "noise")),
]
MARKS = {"ggml": [pytest.mark.ggml], "jax.image": [pytest.mark.slow]}


@pytest.mark.parametrize(
    ("key", "library", "cause", "id", "change"),
    [
        pytest.param(*row, marks=MARKS.get(row[1], []), id=f"{row[0]}-{row[1]}")
        for row in CARRIED_OUT
    ],
)
def test_a_workaround_mends_the_call_for_which_it_is_offered(
    judge_of, key, library, cause, id, change
):
    assert workarounds.fitting(library, cause, id) == key
    judge = judge_of(library)
    assert judge.judgements([parse_case(id)])[0].fails
    if callable(change):
        judge = judge_of(change(Source(library).module()))
    else:
        id = id.replace(*change)
    (mended,) = judge.judgements([parse_case(id)])
    assert (mended.computed, mended.fails) == (True, False)


def test_each_workaround_is_carried_out_on_each_library_that_it_names():
    tried = {row[:2] for row in CARRIED_OUT} | {("pad in float32", "ggml")}
    for key, each in workarounds.WORKAROUNDS.items():
        assert key in dict(tried)
        assert {(key, library) for library in each.libraries} <= tried


@pytest.mark.ggml
def test_ggml_pads_in_float32_what_kills_it_in_float16(cli):
    id = "pad:float16:1x2x3:mode=constant:pad=1,2"
    assert "workaround  pad in float32" in cli("check", "ggml", "--case", id).output
    assert cli("check", "ggml", "--case", id.replace("16", "32")).status == 0


@pytest.mark.parametrize("name", ["terminal", "markdown", "html"])
def test_a_librarys_user_gets_the_workaround_before_the_fix(cli, opencv_run, name):
    said = cli("report", opencv_run, "--format", name).output
    assert 0 < said.index("pick the sources along") < said.index("in opencv itself: source =")
    assert "yours " not in said


@pytest.mark.parametrize(
    ("target", "change", "words"),
    [
        ("onnx/openvino", {}, "opconform audit MODEL --on onnx/openvino --fix"),
        ("ggml:vulkan", {}, "with ggml_get_rows"),
        ("ggml:vulkan", {"cause": "filter", "smallest": CORNERS}, "no setting is known"),
        ("opencv", {"rule": "quirk.nearest.1"}, "no setting is known"),
    ],
)
def test_a_workaround_is_not_offered_beyond_where_it_was_tried(opencv_run, target, change, words):
    finding = replace(load(opencv_run).targets[0].findings[0], **change)
    assert words in workarounds.of(target, finding)


@pytest.mark.parametrize("target", ["opencv.py", "cupy-host", "exec:opencv"])
def test_a_kernels_author_gets_none(opencv_run, target):
    run = replace(load(opencv_run).targets[0], command=["opconform", "check", target])
    assert workarounds.library(run) == ""


@pytest.fixture(scope="module")
def opencv_run(tmp_path_factory):
    path = tmp_path_factory.mktemp("opencv") / "run.json"
    CliRunner().invoke(main, ["check", "opencv", "--case", EXACT, "--json", str(path)])
    return path
