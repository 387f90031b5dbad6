import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opconform.conformance.translate.call_text import library_settings, pytorch_call
from opconform.errors import UsageError
from opconform.spec.pad.call import Pad
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets import PRESETS


@pytest.fixture
def translate(cli):
    return lambda *words: cli("translate", "--max", 14, "--jobs", 1, *words, save=True)


def test_identical_settings_were_run_on_the_library(translate):
    outcome = translate("--to", "onnxruntime", "nn.UpsamplingBilinear2d(size=(h, w))")
    assert outcome.status == 0
    assert "mode='linear', coordinate_transformation_mode='align_corners'" in outcome.output
    assert "\nidentical\n" in outcome.output
    assert (outcome.saved["ran"], outcome.saved["pairs"]) == ("library", 196)


@pytest.mark.parametrize(
    ("call", "ran", "exported"),
    [
        ("scale_factor=1.5,2.5 mode=bilinear antialias=True", "with scales", "sizes"),
        ("scale_factor=2 mode=bilinear", "with sizes", "scales"),
        ("size=3,3 mode=nearest-exact", "of a Resize", "gathers"),
    ],
)
def test_settings_that_the_exporter_does_not_write_are_not_called_identical(
    translate, call, ran, exported
):
    outcome = translate("--to", "onnxruntime", call, "--shape", "1x1x9x9")
    assert (outcome.status, outcome.saved["exported"]) == (0, exported)
    assert f"these settings, {ran}, agree" in outcome.output
    assert "identical" not in outcome.output
    assert "opconform audit" in outcome.output


@pytest.mark.parametrize(
    ("text", "scale"),
    [
        ("scale_factor=16.1/37", 16.1 / 37),
        ("F.interpolate(x, scale_factor=((16 + 0.1) / 37, 2 * 3))", (16.1 / 37, 6)),
        ("scale_factor=1/2,7//2 mode=nearest", (0.5, 3)),
    ],
)
def test_a_number_may_be_worked_out(text, scale):
    assert pytorch_call(text).scale_factor == scale


def test_a_difference_that_needs_the_height_to_change_is_found(translate):
    outcome = translate("--to", "onnxruntime", "mode=bicubic", "antialias=True")
    assert "cubic_coeff_a=-0.5, exclude_outside=1, antialias=1" in outcome.output
    assert (outcome.status, outcome.saved["fault"]) == (1, "PyTorch")  # quirk.column.1
    assert "every reduction to width 1" in outcome.output


def test_opencv_takes_a_scale_and_rounds_the_length_to_even(translate):
    outcome = translate("--to", "opencv", "scale_factor=0.5 mode=bilinear", "--shape", "1x3x9x9")
    assert "fx=0.5, fy=0.5" in outcome.saved["settings"]
    assert (outcome.status, outcome.saved["differing"]) == (0, [[3, 1], [7, 3], [11, 5]])


def test_the_printed_border_fills_every_channel_of_an_image(translate):
    printed = translate("--to", "opencv", "F.pad(x, (1, 0), value=5.0)").saved["settings"]
    padded = eval(printed, {"cv2": cv2, "x": np.ones((1, 1, 3), np.float32)})
    assert padded.tolist() == [[[5, 5, 5], [1, 1, 1]]]


def test_the_sizes_that_differ_are_listed(translate):
    outcome = translate("--to", "onnxruntime", "F.interpolate(x, size=(h, w))")
    assert outcome.status == 1
    assert "identical except at these sizes (3 of 196):\n  14 -> 2, 4, 8\n" in outcome.output


def test_the_printed_scales_are_what_is_run_at_every_size(cli):
    call = "F.interpolate(x, scale_factor=1.05, mode='bilinear')"
    outcome = cli("translate", "--to", "onnxruntime", call, "--jobs", 1, save=True)
    assert "scales=[1.0, 1.0, 1.05, 1.05]" in outcome.saved["settings"]
    assert outcome.status == 1
    # 60 times the float32 nearest to 1.05 is below 63. And PyTorch copies an axis that stays 10.
    assert [60, 63] in outcome.saved["differing"]
    assert [10, 10] in outcome.saved["differing"]
    assert [40, 42] not in outcome.saved["differing"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "fault"),
    [
        (["--to", "onnxruntime", "mode=nearest"], "library"),
        (["--to", "opencv", "mode=area"], "settings"),
        (["--from", "onnx", "mode=linear coordinate_transformation_mode=asymmetric"], "settings"),
        (["--to", "onnxruntime", "mode=bilinear"], ""),
    ],
)
def test_it_says_whether_the_settings_or_the_library_is_at_fault(translate, words, fault):
    assert translate(*words).saved["fault"] == fault


@pytest.mark.parametrize(("shape", "status"), [("1x3x14x5", 1), ("1x3x15x5", 0)])
def test_the_given_shape_decides(translate, shape, status):
    assert translate("--to", "onnxruntime", "size=2,7", "--shape", shape).status == status


@pytest.mark.parametrize(
    ("call", "ran"), [("mode=area", "library"), ("mode=bilinear align_corners=True", "nothing")]
)
def test_no_equivalent(translate, call, ran):
    outcome = translate("--to", "opencv", call)
    assert (outcome.status, outcome.saved["ran"]) == (1, ran)
    assert "no equivalent" in outcome.output


def test_pad_amounts_come_in_the_librarys_order(translate):
    outcome = translate("--to", "onnxruntime", "F.pad(x, (1, 2, 3, 4), 'replicate')")
    assert outcome.status == 0
    assert "pads=[0, 0, 3, 1, 0, 0, 4, 2], mode='edge'" in outcome.output


def test_from_finds_the_pytorch_call(translate):
    outcome = translate("--from", "pillow", "image.resize(size, Image.BICUBIC)")
    assert outcome.saved["differing"] == [[n, 1] for n in range(2, 15)]  # quirk.column.1
    assert "mode='bicubic', antialias=True" in outcome.saved["pytorch"]


def test_an_absent_library_is_said_to_be_only_a_preset(translate, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    outcome = translate("--from", "acl", "mode=bilinear", "border=constant")
    assert outcome.saved["ran"] == "preset"
    assert "only our preset" in outcome.output
    assert "every enlargement" in outcome.output


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--to", "opencv", "mode=bilinar"], "did you mean bilinear?"),
        (["--to", "opencv", "mode=nearest", "align_corners=True"], "rule resize.args.3"),
        (["--to", "opencv", "F.interpolate(x, "], "cannot read"),
        (["--to", "opencv", "mode=area", "--shape", "1x1x4x4"], "needs a size"),
        (["--to", "opencv", "size=99999,99999", "--shape", "1x1x4x4"], "needs more than"),
        (["--from", "opencv", "interpolation=cv2.INTER_LINEAR_EXACT"], "unknown mode"),
        (["--from", "opencv", "cv2.resize(x, s, cv2.INTER_CUBIC)"], "there as dst"),
        (["--from", "opencv", "cv2.resize(x, None, None, 2, 2, INTER_AREA)"], "sizes only"),
        (["--from", "pillow", "image.resize(s, Image.BICUBIC, (0, 0, 4, 4))"], "by its name"),
        (["--from", "opencv", "cv2.resize(x, None, fx=2, interpolation=INTER_AREA)"], "sizes only"),
        (["--from", "onnxruntime", "model.onnx"], "models are not read"),
        (["--to", "onnxruntime", "scale_factor=1/0"], "cannot work out 1 / 0"),
        (["mode=area"], "either --to"),
    ],
)
def test_a_bad_call_is_a_usage_error(translate, words, said):
    outcome = translate(*words)
    assert outcome.status == 2
    assert said in outcome.output


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("F.interpolate(x, [4, 6], None, 'area')", Interpolate((4, 6), mode="area")),
        ("nn.Upsample(scale_factor=2)", Interpolate(scale_factor=2)),
        ("size = 4, 6, mode=bilinear corners=false", Interpolate((4, 6), None, "bilinear", False)),
        ("F.pad(x, (1, -2), value=float('-inf'))", Pad((1, -2), value=float("-inf"))),
    ],
)
def test_calls_are_read_as_people_write_them(text, call):
    assert pytorch_call(text) == call


_WORDS = "interpolate( pad( x , ) ( = mode size pad value antialias 2 -1.5 'area' True | * A.AREA"
_TEXTS = st.lists(st.sampled_from(_WORDS.split()), max_size=9).map(" ".join) | st.text(max_size=20)


@pytest.mark.slow
@given(_TEXTS)
def test_any_text_is_a_known_mode_or_a_usage_error(text):
    for read in (pytorch_call, lambda text: library_settings(text, PRESETS["opencv"])):
        try:
            mode = read(text).mode
        except UsageError:
            continue
        assert mode in ("nearest", "area", "constant")
