"""--dtype, --scales, --axis, --dims and --strict."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from opconform.conformance.cases.data import generate
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.sweep.choosing import asked
from opconform.conformance.sweep.mode import Variant
from opconform.spec.dtypes import DTYPES


@pytest.fixture
def sweep(cli, kernel):
    return lambda code, *words: cli("sweep", kernel(code), "--jobs", 1, *words, save=True)


def test_a_fault_of_bytes_alone_needs_that_dtype(cli, sweep):
    code = """
        def interpolate(x, size, mode):
            y = reference.interpolate(x, size, mode=mode)
            if x.dtype == np.uint8 and (x.shape[-1], size[-1]) == (3, 5):
                y[..., 2] = y[..., 1]
            return y
    """
    assert sweep(code, "--max", 5, "--mode", "nearest").status == 0
    run = sweep(code, "--max", 5, "--mode", "nearest", "--dtype", "u8")
    assert (run.status, run.saved["modes"]["nearest"]["diverging"]) == (1, [[3, 5]])
    assert "uint8" in run.output.splitlines()[0]
    Path("s.json").write_text(json.dumps(run.saved))
    assert cli("report", "s.json").output == run.output


@pytest.mark.parametrize("dtype", ["uint8", "int8", "float16", "bfloat16"])
def test_the_data_of_a_copy_tells_all_sources_apart(dtype):
    mode = asked(["nearest"], None, Variant(dtype=dtype)).modes["nearest"]
    cases = mode.cases(1000, 7)
    rows = [generate(c.data, c.shape, DTYPES[dtype], c.seed).reshape(-1, 1000) for c in cases]
    assert len({column.tobytes() for column in np.concatenate(rows).T}) == 1000


def test_a_fixed_point_step_shows_beyond_256_sources(judge_of):
    def interpolate(x, size, mode):
        step = (x.shape[-1] << 16) // size[-1] + 1
        return x[..., np.arange(size[-1]) * step >> 16]

    judge = judge_of(SimpleNamespace(interpolate=interpolate))
    mode = asked(["nearest"], None, Variant(dtype="uint8")).modes["nearest"]
    assert all(judge.judgement(case).fails for case in mode.cases(256, 273))
    assert not any(judge.judgement(case).fails for case in mode.cases(256, 512))


@pytest.mark.parametrize("refusal", ["NotImplementedError", "ValueError"])
def test_a_target_that_takes_no_size_is_told_of_scales(sweep, refusal):
    code = f"""
        def interpolate(x, size=None, scale_factor=None, mode="nearest"):
            if size is not None:
                raise {refusal}("no size")
            return reference.interpolate(x, None, scale_factor, mode)
    """
    run = sweep(code, "--max", 3, "--mode", "nearest")
    assert (run.status, "add --scales" in run.output) == (1, True)
    assert sweep(code, "--max", 3, "--mode", "nearest", "--scales").status == 0


def test_scales_are_not_suggested_where_they_would_not_help(sweep):
    code = "def interpolate(x, size=None, scale_factor=None): raise NotImplementedError('never')"
    run = sweep(code, "--max", 2, "--mode", "nearest")
    assert (run.status, "--scales" in run.output, "never" in run.output) == (1, False, True)


def test_a_target_that_declines_one_of_the_two_scales_is_checked_in_part(sweep):
    code = """
        def interpolate(x, scale_factor, mode):
            if x.shape[-1] * scale_factor[-1] % 1:
                raise NotImplementedError
            return reference.interpolate(x, None, scale_factor, mode)
    """
    run = sweep(code, "--max", 2, "--mode", "area", "--scales")
    assert (run.status, run.saved["modes"]["area"]["partly"]) == (0, 4)


@pytest.mark.parametrize("mode", ["linear", "nearest"])
def test_scales_show_a_step_that_is_taken_from_the_lengths(sweep, mode):
    code = """
        def interpolate(x, scale_factor, mode):
            size = [int(n * scale) for n, scale in zip(x.shape[2:], scale_factor)]
            return reference.interpolate(x, size, mode=mode)
    """
    run = sweep(code, "--max", 4, "--mode", mode, "--scales")
    # From 4 to 2, the step is 2 by the lengths, and 1.6 by the scale 2.5 / 4.
    assert [4, 2] in run.saved["modes"][mode]["diverging"]
    assert "scale=" in run.saved["modes"][mode]["example"]


@pytest.mark.parametrize(
    ("words", "shapes"),
    [
        ((), ("1x1x2x5", "1x2x5")),
        (("--axis", "height"), ("1x1x5x2", "1x2x5x2")),
        (("--axis", "depth"), ("1x1x5x2x2", "1x2x5x2x2")),
        (("--dims", 1), ("1x1x5", "1x2x5")),
        (("--dims", 3, "--axis", "height"), ("1x1x2x5x2", "1x2x2x5x2")),
    ],
)
def test_each_axis_of_each_rank_can_be_swept(sweep, words, shapes):
    code = """
        def interpolate(x, size, mode):
            return reference.interpolate(x, size, mode=mode) + (5 in x.shape and 3 in size)

        def pad(x, pad, mode):
            y = reference.pad(x, pad, mode)
            return y + (5 in x.shape and 3 in pad and 9 in y.shape)
    """
    run = sweep(code, "--max", 5, "--mode", "area", "--mode", "replicate", *words)
    modes = run.saved["modes"].values()
    assert [mode["diverging"] for mode in modes] == [[[5, 3]], [[5, 3]]]
    assert sorted(mode["example"].split(":")[2] for mode in modes) == list(shapes)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--mode", "linear", "--axis", "height"), "--mode linear has no call with --axis height"),
        (("--dims", 1, "--axis", "depth"), "no mode has a call"),
        (("--mode", "reflect", "--scales"), "pad cannot be given a scale factor"),
        (("--dtype", "flaot32"), "did you mean float32"),
    ],
)
def test_a_form_that_does_not_exist_is_refused(cli, words, message):
    run = cli("sweep", "reference", "--max", 2, "--jobs", 1, *words)
    assert (run.status, message in run.output) == (2, True)


def test_a_dtype_that_both_refuse_is_no_pass(sweep):
    code = "def interpolate(x, size, mode): raise TypeError"
    run = sweep(code, "--max", 2, "--mode", "area", "--dtype", "int32")
    assert (run.status, "computed no pair at all" in run.output) == (1, True)


def test_strict_fails_what_a_quirk_excuses(sweep):
    code = """
        def interpolate(x, size):
            rows, columns = (np.arange(m) * n // m for n, m in zip(x.shape[2:], size))
            return x[:, :, rows][..., columns]
    """
    excused = sweep(code, "--max", 26, "--mode", "nearest").saved["modes"]["nearest"]["excused"]
    run = sweep(code, "--max", 26, "--mode", "nearest", "--strict")
    nearest = run.saved["modes"]["nearest"]
    assert [26, 22] in excused
    assert (run.status, nearest["diverging"], nearest["excused"]) == (1, excused, [])
    assert f"--strict --case {nearest['example']}" in run.output


@pytest.mark.parametrize("convention", [None, "onnx", "acl-neon"])
@pytest.mark.parametrize(
    "variant", [Variant(scales=True, axis="height"), Variant(dtype="uint8"), Variant(dims=2)]
)
def test_the_id_of_each_case_gives_it_back(convention, variant):
    for mode in asked([], convention, variant).modes.values():
        for case in mode.cases(5, mode.seconds(5, 5)[-1]):
            again = parse_case(case_id(case))
            assert (again.call, again.shape, again.seed) == (case.call, case.shape, case.seed)
