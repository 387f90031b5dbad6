"""What a finding says is true of the kernel."""

import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.diagnosis.traits import telling_traits
from opconform.conformance.workers.last_words import last_words

LONG_SUM = "interpolate_backward:float32:1x1x2x2:mode=bilinear:size=70,70"
RESIZE = "interpolate:float32:{}:mode={}:{}"


@pytest.fixture
def finding(cli, catalogued):
    """The one finding of a wrong kernel on these cases."""

    def check(name, *ids, options=()):
        cases = [word for id in ids for word in ("--case", id)]
        path = catalogued(f"WRONG[{name!r}].make()")
        run = cli("check", path, *cases, *options, "--jobs", 1, save=True)
        assert len(run.findings) == 1, run.output
        return run.findings[0]

    return check


def test_lost_gradients_are_not_put_down_to_precision(finding):
    found = finding("a_source_takes_64_gradients", LONG_SUM)
    assert (found["cause"], found["allow"]) == ("dropped-taps", "")
    assert "takes nothing from" in found["example"]["measured"]


def test_the_allowance_for_half_sums_does_not_excuse_a_lost_gradient(finding):
    sparse = "interpolate_backward:float32:1x1x1x1:mode=bilinear:size=3,3000:data=sparse"
    allowing = ("--allow", "accumulate=float16")
    assert finding("a_source_takes_64_gradients", sparse, options=allowing)["verdict"] == "fail"


def test_a_long_bin_is_not_a_unit_axis(finding):
    found = finding("a_bin_holds_64_sources", RESIZE.format("1x1x90", "area", "size=1"))
    assert found["cause"] == "dropped-taps"


def test_a_limit_on_channels_is_measured(finding):
    found = finding("channels_wrap_after_256", RESIZE.format("1x300x2x2", "nearest", "size=3,3"))
    assert (found["cause"], found["conditions"]) == ("tail", ["C > 256"])
    assert "the first 256 elements on axis -3" in found["summary"]


def test_a_product_that_overflows_is_measured(finding):
    found = finding("bins_in_16_bits", RESIZE.format("1x1x300", "area", "size=290"))
    assert (found["cause"], found["summary"][-4:]) == ("overflow", "2^16")


def test_a_centred_grid_is_one_fault_at_any_scale(finding):
    scales = [("1x1x3", 1.3), ("1x1x3", 0.5), ("1x2x7", 1.5), ("1x1x1", 2.5), ("1x1x9", 0.7)]
    ids = [RESIZE.format(shape, "linear", f"scale={scale},") for shape, scale in scales]
    found = finding("the_grid_is_centred", *ids)
    assert "centres the outputs" in found["summary"]
    assert found["cases"] == 4  # a single source has no grid


def test_a_truncated_coordinate_is_not_told_to_clamp(finding):
    found = finding("the_first_tap_is_truncated", RESIZE.format("1x1x1x2", "bicubic", "size=1,4"))
    assert "floor(coordinate)" in found["fix"]
    assert "clamp" not in found["fix"]


def test_a_fault_of_enlargements_by_scale_is_not_hidden_by_enlargements(finding):
    ids = [RESIZE.format(f"1x1x{n}", "linear", "scale=1.1,") for n in range(2, 10)]
    ids += [RESIZE.format(f"1x1x{n}", "linear", f"size={n + 3}") for n in range(2, 10)]
    found = finding("a_kept_axis_is_resampled", *ids)
    assert "copy an axis whose length does not change" in found["fix"]
    assert "enlargements" not in found["hidden_by"]


def test_the_worst_case_is_shown_beside_the_smallest(cli, kernel):
    path = kernel("""
        def pad(x, pad):
            return reference.pad(x, pad) + np.int16(1 if x.size < 9 else 60)
    """)
    ids = [f"--case=pad:int16:{n}:pad=1,0:data=index" for n in (2, 3, 9)]
    run = cli("check", path, *ids, save=True)
    worst = max((each["worst"] for each in run.findings if each["worst"]), key=lambda w: w["share"])
    assert int(worst["got"]) - int(worst["expected"]) == 60
    assert f"and yours {worst['got']}" in run.output


def test_a_count_of_channels_past_16_tells_faults_apart():
    assert "C > 16" in telling_traits(parse_case(RESIZE.format("1x17x2", "linear", "size=3")))


def test_exceptions_are_shown_whole_and_kept_apart(cli, kernel):
    path = kernel("""
        def full(shape, value, dtype):
            if shape[0] > 5:
                raise ValueError(f"Check failed at node 7:\\n\\nthe length {shape[0]} is too long")
            raise ValueError("Check failed at node 7:\\n\\nno buffer is free")
    """)
    run = cli("check", path, *(f"--case=full:int8:{n}:value=1" for n in (2, 7, 19)), save=True)
    assert sorted(each["cases"] for each in run.findings) == [1, 2]
    assert "is too long" in run.output
    assert "no buffer is free" in run.output


def test_a_panic_is_shown_by_its_message(tmp_path):
    frames = [f"  {n}: core::ops::call\n             at /rustc/src/ops.rs:{n}:5" for n in range(40)]
    said = ["thread 'main' panicked at src/main.rs:4:9:", "cannot shrink an axis"]
    lines = ["loading", *said, "stack backtrace:", *frames, "note: run with RUST_BACKTRACE=full"]
    (path := tmp_path / "stderr").write_text("\n".join(lines))
    assert last_words(path) == tuple(said)


def test_a_discarded_read_is_named(cli, catalogued):
    path = catalogued("narrow.NARROW['packed_rgb_is_loaded_four_bytes_at_a_time'].make()")
    id = "interpolate:uint8:1x3x2x2:mode=nearest:size=3,3:layout=channels-last:page=end"
    assert cli("check", path, "--case", id, save=True).causes == ["stray-read"]


def test_each_mode_of_a_fault_gets_its_own_fix(cli, catalogued):
    path = catalogued("both('nearest_exact_lacks_the_offset', 'linear_lacks_the_offset_both_ways')")
    ids = [RESIZE.format("1x1x5", mode, "size=8") for mode in ("linear", "nearest-exact")]
    (found,) = cli("check", path, *(f"--case={id}" for id in ids), save=True).findings
    assert "For linear: coordinate = (i + 0.5) * in / out - 0.5" in found["fix"]
    assert "For nearest-exact: source = floor((i + 0.5) * in / out)" in found["fix"]


def test_an_accepted_call_with_too_many_scales_is_diagnosed(cli, kernel):
    path = kernel("def interpolate(x, scale_factor, mode): return x.copy()")
    id = RESIZE.format("1x1x5", "nearest", "scale=2.0,2.0")
    assert cli("check", path, "--case", id, save=True).causes == ["accepts-invalid"]


@pytest.mark.parametrize(
    "id",
    [
        "pad:int16:4x5x18:mode=circular:pad=3,-1,-1,4:data=contrast:seed=1829",
        "pad:int16:4x4x10:mode=circular:pad=1,1:data=index",
        "pad:int16:4x4x10:mode=circular:pad=0,0:data=index",
    ],
)
def test_a_flipped_bit_is_no_wrong_source_no_rounding_and_no_refusal(cli, kernel, id):
    path = kernel("""
        def pad(x, pad, mode):
            y = reference.pad(x, pad, mode)
            if min(x.shape[:2]) > 3 and x.shape[-1] > 9:
                y[..., -1] ^= 1  # which raises for floats
            return y
    """)
    assert cli("check", path, "--case", id, save=True).causes in (["tail"], ["unexplained"])


def test_integers_that_pass_through_a_float_are_named(cli, kernel):
    path = kernel("def pad(x, pad): return reference.pad(x.astype('f4'), pad).astype(x.dtype)")
    assert cli("check", path, "--case", "pad:int32:40:pad=1,1", save=True).causes == ["value-cast"]


def test_a_half_that_is_rounded_once_is_told_to_go_through_float32(cli, kernel):
    path = kernel("def full(shape, value, dtype): return np.full(shape, value, dtype)")
    run = cli("check", path, "--case", f"full:float16:2:value={1 + 2**-11 + 2**-30}", save=True)
    assert "through float32" in run.findings[0]["fix"]


def test_opencvs_less_precise_path_for_one_column_is_no_mishandled_axis(cli):
    id = "interpolate:float64:1x1x46351x1:mode=bilinear:size=46399,1:corners=false:seed=13269"
    assert cli("check", "opencv", "--case", id, save=True).causes == ["precision"]


@pytest.mark.parametrize(
    "id",
    [
        "interpolate:uint8:1x1x4097x2:mode=bilinear:size=4096,2:antialias=true:seed=1389",
        "interpolate:uint8:1x1x256x2:mode=bilinear:size=273,2:corners=false:seed=5314",
    ],
)
def test_pillows_finer_weights_are_no_overflow(cli, id):
    assert cli("check", "pillow", "--case", id, save=True).causes == ["integer-rounding"]


def test_a_clamp_at_zero_is_no_wrong_filter(cli):
    """ONNX Runtime saturates antialiased int8 as if it were uint8."""
    id = "interpolate:int8:1x1x9x9:mode=bicubic:size=4,5:antialias=true"
    assert cli("check", "onnxruntime", "--case", id, save=True).causes == ["unexplained"]


def test_a_slight_error_in_floats_is_no_part_of_a_fault_of_integers(cli):
    ids = (
        "interpolate:uint8:1x1x2x2:mode=bilinear:size=3,2:corners=true",
        "interpolate:float32:1x1x2x4097:mode=bilinear:size=2,4096:corners=true:antialias=true"
        ":seed=284",
    )
    run = cli("check", "onnxruntime", "--case", ids[0], "--case", ids[1], save=True)
    assert [each["cases"] for each in run.findings if each["cause"] == "integer-rounding"] == [1]
