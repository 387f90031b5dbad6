"""No false passes, and the right name for each fault."""

import runpy
import shlex

import pytest

from kernels import confined, fast_paths, misleading, wrong  # noqa: F401
from kernels.catalogue import WRONG
from opconform.conformance.cases.ids import parse_case

CAUSES = {
    *("coordinate", "index-rounding", "axes-mixed", "unit-axis", "scale", "output-size", "filter"),
    *("border", "mode", "strides", "tail", "launch-limit", "precision", "integer-rounding"),
    *("non-finite", "wrap", "negative-pad", "value-cast", "stray-write", "input-modified"),
    *("aliasing", "stale-state", "gradient", "accepts-invalid", "refuses-valid"),
    *("dropped-taps", "overflow"),
}
# The wrong kernels among the fast tests: cheap ones, of several causes and of every family.
FAST = {
    *("int16_rounds_its_value", "fill_writes_whole_vectors", "resize_has_narrow_strides"),
    *("a_frame_of_one_is_replicated", "halving_channels_last_ignores_corners"),
    *("scale_is_rounded_to_a_whole_number", "half_area_sums_in_half", "reflect_crops_first"),
}


def test_every_kind_of_fault_has_a_wrong_kernel():
    assert {each.cause for each in WRONG.values()} == CAUSES
    assert WRONG.keys() >= FAST


def fast_or_slow(name):
    return name if name in FAST else pytest.param(name, marks=pytest.mark.slow)


@pytest.mark.parametrize("name", list(map(fast_or_slow, WRONG)))
def test_quick_catches_it_with_one_finding_of_the_right_cause(cli, catalogued, name):
    path = catalogued(f"WRONG[{name!r}].make()")
    # The other modules add no kind of fault, so they add nothing to a test of the scripts.
    scripts = ("--repro", "out") if hasattr(wrong, name) else ()
    run = cli("check", path, "-k", WRONG[name].select, "--jobs", 1, *scripts, save=True)
    assert run.status == 1
    assert run.causes == [WRONG[name].cause], run.output
    assert run.findings[0]["cases"] == run.counts["fail"] + run.counts["crash"]
    if scripts and "passes alone" not in run.findings[0]["summary"]:
        assert cli(*shlex.split(run.findings[0]["replay"])[1:]).status == 1
        assert_script_fails_until_mended(path)


def assert_script_fails_until_mended(path):
    (script,) = path.parent.glob("out/*.py")
    assert "opconform import" not in script.read_text()
    with pytest.raises((AssertionError, ValueError)):
        runpy.run_path(str(script))
    path.write_text("from opconform.reference import *")
    runpy.run_path(str(script))


def test_a_finding_reads_as_it_should(cli, catalogued):
    path = catalogued("WRONG['nearest_exact_lacks_the_offset'].make()")
    run = cli("check", path, "-k", "nearest-exact and float32 and forward and 3d", save=True)
    (finding,) = run.findings
    assert (
        finding["summary"] == "nearest-exact behaves as nearest: the half-pixel offset is missing"
    )
    assert finding["rule"] == "resize.nearest.2"
    assert finding["fix"] == "source = floor((i + 0.5) * in / out)"
    assert finding["hidden_by"] == ["whole-number enlargements"]
    case, example = parse_case(finding["smallest"]), finding["example"]
    assert (case.shape, case.call.size) == ((1, 1, 2), (1,))
    assert (example["given"], example["expected"], example["got"]) == ("[0, 1]", "[1]", "[0]")
    assert example["taps"]["expected"] != example["taps"]["got"]


@pytest.mark.slow
def test_a_finding_gives_the_conditions_that_its_failures_share(cli, catalogued):
    path = catalogued("WRONG['channels_last_drops_channels_past_a_vector'].make()")
    keywords = "nearest and float32 and forward and (dense or channels-last)"
    (finding,) = cli("check", path, "-k", keywords, save=True).findings
    assert {"layout channels-last", "C > 4"} <= set(finding["conditions"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "keywords"),
    [
        (
            "nearest_exact_lacks_the_offset",
            "cubic_is_catmull_rom",
            "forward and (nearest-exact or bicubic) and 4d and not antialias",
        ),
        ("linear_lacks_the_offset_both_ways", "resize_ignores_strides", "forward and linear"),
        ("linear_lacks_the_offset_both_ways", "gradients_overwrite", "linear"),
        ("wraps_only_once", "pad_ignores_strides", "forward and circular"),
        ("scale_is_always_recomputed", "corners_divide_by_zero", "forward and linear"),
    ],
)
def test_two_faults_give_two_findings(cli, catalogued, first, second, keywords):
    path = catalogued(f"both({first!r}, {second!r})")
    run = cli("check", path, "-k", f"float32 and {keywords}", save=True)
    assert sorted(run.causes) == sorted(WRONG[name].cause for name in (first, second)), run.output


@pytest.mark.slow
def test_a_kernel_that_answers_at_random_is_said_to(cli, kernel):
    path = kernel("""
        def interpolate(x, size, mode):
            y = reference.interpolate(x, size, mode=mode)
            return y + np.random.default_rng().normal(0, 0.1, y.shape).astype(y.dtype)
    """)
    run = cli("check", path, "-k", "linear and float32 and valid and dense", save=True)
    assert run.causes == ["stale-state"]
    assert "answers differently each time" in run.findings[0]["summary"]


@pytest.mark.slow
def test_nonsense_is_unexplained(cli, kernel):
    path = kernel("""
        def interpolate(x, size, mode):
            return np.sin(50 * reference.interpolate(x, size, mode=mode) ** 2 + 1)
    """)
    assert (
        cli("check", path, "-k", "linear and float32 and valid", save=True).causes[0]
        == "unexplained"
    )


HALF_SUMS = """
    def interpolate(x, size, mode, align_corners=None):
        y = reference.interpolate(x, size, mode=mode, align_corners=align_corners)
        return SHIFT(y).astype(np.float16).astype(x.dtype)
"""
ROUNDED = """
    def interpolate(x, size, mode, align_corners=None):
        real = x.astype(np.float32)
        y = reference.interpolate(real, size, mode=mode, align_corners=align_corners)
        return np.rint(SHIFT(y)).clip(0, 255).astype(x.dtype)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "keywords", "allowance", "cause"),
    [
        (HALF_SUMS, "linear and float32", "accumulate=float16", "precision"),
        (ROUNDED, "bicubic and uint8", "integer=rounded", "integer-rounding"),
    ],
    ids=["accumulate", "integer"],
)
def test_an_allowance_excuses_its_arithmetic_but_no_shift(
    cli, kernel, code, keywords, allowance, cause
):
    selection = ("-k", f"{keywords} and valid and not antialias", "--jobs", 1)
    path = kernel(code.replace("SHIFT", ""))
    strict = cli("check", path, *selection, save=True)
    assert strict.causes == [cause]
    assert strict.findings[0]["allow"] == f"--allow {allowance} would excuse all of these"
    allowed = cli("check", path, *selection, "--allow", allowance, save=True)
    assert allowed.status == 0
    assert allowed.counts["excused"] >= strict.counts["fail"]
    shifted = code.replace("align_corners=align_corners", "align_corners=True").replace("SHIFT", "")
    run = cli("check", kernel(shifted, "shifted.py"), *selection, "--allow", allowance, save=True)
    assert run.causes == ["coordinate"]
    assert f"--allow {allowance}" in run.findings[0]["replay"]
