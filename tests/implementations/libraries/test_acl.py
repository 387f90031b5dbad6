"""The real NEScale under qemu. .ci/setup-acl builds the program, which must be on PATH."""

import pytest

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.discrepancies import standalone

pytestmark = pytest.mark.acl


def test_it_agrees_with_its_preset(cli):
    outcome = cli("check", "acl", "--convention", "acl-neon", save=True)
    assert outcome.status == 0, outcome.output
    assert outcome.counts["pass"] > 5000


def test_it_agrees_with_its_preset_at_every_size(cli):
    outcome = cli("sweep", "acl", "--convention", "acl-neon", "--max", 32, save=True)
    assert outcome.status == 0, outcome.output
    assert {len(mode["diverging"]) for mode in outcome.saved["modes"].values()} == {0}


def test_it_agrees_with_pytorch_but_for_integers(cli):
    assert cli("check", "acl", "-k", "float32").status == 0
    assert cli("check", "acl", "-k", "uint8", save=True).causes == ["integer-rounding"]


def test_a_program_of_its_own_gives_pytorchs_result_in_float32():
    case = parse_case("interpolate:float32:2x2x3x4:mode=bilinear:size=5,6")
    info = "ScaleKernelInfo(InterpolationPolicy::BILINEAR, BorderMode::REPLICATE)"
    script = standalone.script("acl", case, f"NEScale::configure(&x, &y, {info})")
    assert standalone.outcome(script, case) == "agrees"
