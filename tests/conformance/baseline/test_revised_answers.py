"""Since edition 2, dfdx's preset and model refuse to shrink. The pins here are those of 0.1.0."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from opconform import reference
from opconform.conformance import matrix
from opconform.conformance.cases.case import Cell
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.selection.sampling import lasting_sample

ENTRY = """
[[known]]
target = "{target}"
op = "{op}"
verdict = "fail"
cause = "{cause}"
summary = ""
smallest = "{smallest}"
reason = ""
cells = {{ {pin} }}
"""
RECORDED = """
[recorded.{}]
versions = "opconform 0.1.0, PyTorch 2.13.0"
unsupported = {{ {} }}
ran = {{ {} }}
"""
MODEL = "".join(
    ENTRY.format(
        target="dfdx-model",
        op="interpolate",
        cause=cause,
        smallest=f"interpolate:float64:{sizes}:corners=true:data=index",
        pin=f'"interpolate bilinear float64" = {{ {pin} }}',
    )
    for cause, sizes, pin in [
        (
            "precision",
            "1x1x2x2:mode=bilinear:size=2,4",
            'cases = 25, digest = "f1822a69b2abbb20", error = 614.7',
        ),
        ("unit-axis", "1x1x1x1:mode=bilinear:size=1,1", 'cases = 5, digest = "4c8419e21f824830"'),
    ]
) + RECORDED.format(
    "dfdx-model",
    '"interpolate bilinear" = "float64 318 8842de0b"',
    '"interpolate bilinear" = "float64 382 b16f5b4d"',
)
RAN = '"resize dfdx/nearest" = "float64 133 40745332"'
REFUSING = ENTRY.format(
    target="my_kernels",
    op="resize",
    cause="refuses-valid",
    smallest="resize:float64:1x1x1x2:convention=dfdx:mode=nearest:to=1,1,1,1:data=index",
    pin='"resize dfdx/nearest float64" = { cases = 52, digest = "05972962d5a98a84-f7f8" }',
) + RECORDED.format("my_kernels", '"resize dfdx/nearest" = "float64 17 795bcc28"', RAN)
KERNEL = """
def resize(x, shape, convention):
    if shape[-1] < x.shape[-1]:
        raise ValueError
    if shape[-2] < x.shape[-2]:
        raise NotImplementedError
    return reference.resize(x, shape, convention) + {}
"""
PRESET = ("--convention", "dfdx", "-k", "nearest and float64 and forward")
SHRINKS = "resize:float32:1x2x4:convention=dfdx:mode=nearest:to=1,2,3"


@pytest.fixture
def held(cli):
    def run(baseline, *words):
        if baseline:
            Path("known.toml").write_text("format = 1\n" + baseline)
        return cli("check", *words, "--baseline", "known.toml", "--jobs", 1, save=True)

    return run


@pytest.mark.slow
def test_the_models_baseline_stays_green_and_an_update_drops_what_it_now_declines(held):
    words = ("dfdx-model", "-k", "bilinear and float64 and forward")
    run = held(MODEL, *words)
    assert run.status == 0, run.output
    assert "dfdx panics if an axis shrinks" in run.output
    assert held("", *words, "--update-baseline").status == 0
    assert "f1822a69b2abbb20" not in Path("known.toml").read_text()
    assert held("", *words).status == 0


def test_baselines_under_the_preset_stay_green_whatever_a_kernel_makes_of_shrinking(held, kernel):
    baseline = REFUSING + RECORDED.format("dfdx-model", "", RAN)
    baseline += RECORDED.format("reference", "", RAN)
    run = held(baseline, kernel(KERNEL.format(0)), "dfdx-model", "reference", *PRESET)
    assert run.status == 0, run.output
    assert [len(target["findings"]) for target in run.saved["targets"]] == [0, 0, 0]


def test_such_a_baseline_is_still_red_for_a_worse_kernel(held, kernel):
    assert held(REFUSING, kernel(KERNEL.format("(shape[-1] == 7)")), *PRESET).status == 1


def test_a_sample_under_the_preset_is_still_the_one_that_was_pinned():
    drawn = lasting_sample(matrix.cases(Cell("resize", "dfdx/nearest", "float64")), 3, 0)
    assert [case.seed for case in drawn if case.edition == 1] == [8758, 8027, 4344]


@pytest.mark.parametrize(
    ("body", "verdict", "strictly"),
    [
        ("raise ValueError", "pass", "pass"),
        ("raise NotImplementedError", "pass", "pass"),
        ("return reference.resize(x, shape, convention)", "excused", "fail"),
        ("return reference.resize(x, shape, convention) + 1", "fail", "fail"),
    ],
)
def test_a_kernel_may_refuse_to_shrink_as_the_crate_does(judge_of, body, verdict, strictly):
    names = {"reference": reference}
    exec(f"def resize(x, shape, convention): {body}", names)
    target, case = SimpleNamespace(resize=names["resize"]), parse_case(SHRINKS)
    assert judge_of(target).judgement(case).verdict == verdict
    assert judge_of(target, strict=True).judgement(case).verdict == strictly
