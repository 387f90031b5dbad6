import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.discrepancies import standalone

pytestmark = pytest.mark.ggml


def test_nearest_diverges_at_132_pairs(cli):
    outcome = cli("sweep", "ggml", "--max", 64, "--mode", "nearest", save=True)
    pairs = outcome.saved["modes"]["nearest"]["diverging"]
    assert (outcome.status, len(pairs)) == (1, 132)
    assert [14, 2] in pairs


def test_tortoise_tts_is_not_among_them(cli):
    case = "interpolate:float32:1x1024x43:mode=nearest:size=187"
    assert cli("check", "ggml", "--case", case, save=True).counts["pass"] == 1


def test_its_three_faults_are_separate_findings(cli):
    outcome = cli("check", "ggml", "-k", "float32 and (nearest or circular)", save=True)
    assert sorted(outcome.causes) == ["index-rounding", "negative-pad", "wrap"]
    assert outcome.counts["not_run"] == 0


def test_everything_else_agrees_on_views_too(cli):
    keywords = "float32 and not (pool or nearest or circular or dense or (corners and antialias))"
    outcome = cli("check", "ggml", "-k", keywords, save=True)
    assert outcome.status == 0, outcome.output
    assert outcome.counts["pass"] > 400


def test_the_preset_is_what_it_does(cli):
    outcome = cli("check", "ggml", "--convention", "ggml", save=True)
    assert outcome.status == 0, outcome.output
    assert outcome.counts["pass"] > 500


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        ("fill_:float32:2x3:value=1.5:layout=transposed", "unsupported"),
        ("fill_:float16:2x3:value=1.5:layout=offset1", "pass"),
        ("interpolate:float16:1x1x2:mode=nearest:size=3", "unsupported"),
        ("pad:float16:2x3:mode=constant:pad=1,1", "crash"),
    ],
)
def test_only_what_a_constructor_rules_out_is_unsupported(cli, case, verdict):
    assert cli("check", "ggml", "--case", case, save=True).counts[verdict] == 1


def test_a_missing_device_is_never_a_run_on_the_cpu(cli):
    outcome = cli("check", "ggml:cuda")
    assert outcome.status == 2
    assert "has no device cuda. It has: CPU" in outcome.output


def test_a_build_with_the_names_of_macos_is_found_and_so_is_metal(cli):
    """The stand-in for Metal hands out the CPU's registry, whose name is not its file's either."""
    installed = Path(find_spec("ggml").origin).parent
    for part in ("base", "cpu"):
        for version in ("0", "0.15.3"):
            library = next(installed.rglob(f"libggml-{part}.so"))
            Path(f"libggml-{part}.{version}.dylib").symlink_to(library)
    Path("metal.cpp").write_text(
        'extern "C" void *ggml_backend_cpu_reg();\n'
        'extern "C" void *ggml_backend_metal_reg() { return ggml_backend_cpu_reg(); }\n'
    )
    build = ["c++", "-shared", "-fPIC", "metal.cpp", library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run([*build, "-o", "libggml-metal.0.dylib"], check=True)
    case = "interpolate:float32:1x1x2:mode=nearest:size=3"
    assert cli("check", "ggml", "ggml:metal", "--ggml-lib", ".", "--case", case).status == 0


@pytest.mark.parametrize(("length", "outcome"), [(15, "agrees"), (14, "differs")])
def test_its_own_bindings_confirm_the_rounding(length, outcome):
    case = parse_case(f"interpolate:float32:1x2x{length}:mode=nearest:size=2")
    call = "ggml_interpolate(ctx, x, 2, 1, 2, 1, GGML_SCALE_MODE_NEAREST)"
    assert standalone.outcome(standalone.script("ggml", case, call), case) == outcome


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        ("avg_pool1d:float32:2x3x7:kernel_size=3:stride=2:padding=1", "pass"),
        ("avg_pool1d:float32:3x7:kernel_size=3:padding=1:count_include_pad=false", "pass"),
        (
            "max_pool2d:float32:2x3x7x8:kernel_size=3,2:stride=2,1:padding=1,0:layout=cropped",
            "pass",
        ),
        ("adaptive_max_pool1d_backward:float32:2x3x8:output_size=2", "pass"),
        ("avg_pool2d_backward:float32:3x7x8:kernel_size=3,2:stride=2,1:padding=1,0", "pass"),
        ("max_pool2d:float32:1x2x4x4:kernel_size=2:layout=transposed", "fail"),
        ("max_pool2d:float32:1x2x4x4:kernel_size=2:layout=channels-last", "unsupported"),
        ("max_pool2d:float32:1x2x5x5:kernel_size=2:ceil_mode=true", "unsupported"),
        ("max_pool2d:float32:1x2x4x4:kernel_size=2:return_indices=true", "unsupported"),
        ("avg_pool2d:float32:1x4x4:kernel_size=3:padding=1:count_include_pad=false", "unsupported"),
    ],
)
def test_a_pool_gets_its_closest_call_or_is_declined(judge_of, case, verdict):
    assert judge_of("ggml").trial(parse_case(case)).judgement.verdict == verdict


@pytest.mark.parametrize(("strided", "outcome"), [(False, "agrees"), (True, "differs")])
def test_its_own_bindings_confirm_that_a_pool_ignores_a_stride(strided, outcome):
    case = parse_case("max_pool2d:float32:1x2x4x6:kernel_size=2:layout=transposed")
    call = "ggml_pool_2d(ctx, x, GGML_OP_POOL_MAX, 2, 2, 2, 2, 0, 0)"
    text = standalone.script("ggml", case, call, strided=strided)
    assert standalone.outcome(text, case) == outcome
