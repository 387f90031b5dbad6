import re
from pathlib import Path

import numpy as np
import pytest

from opconform import reference
from opconform.conformance import matrix
from opconform.spec.examples import evaluate
from opconform.spec.resize import answers as resize_answers
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.rules import quirks, rules

ROOT = Path(__file__).parents[1]
RULES = list(rules().values())
PYTORCH_HAS = [rule for rule in RULES if not re.search(r"\bresize(_backward)?\(", rule.example)]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_the_reference_gives_the_example(rule):
    assert evaluate(rule, reference) == rule.gives


@pytest.mark.parametrize("rule", PYTORCH_HAS, ids=lambda rule: rule.id)
def test_pytorch_gives_the_example(witness, rule):
    installed = witness.installed
    if "lanczos" in rule.example and installed.lacking_modes:
        pytest.skip("this PyTorch has no lanczos")
    expected = {rule.pytorch or rule.gives}
    if rule.section == "quirk" and (
        rule.cpu or rule.since or not installed.version.startswith("2.13")
    ):
        expected |= {rule.gives, "refused"}
    assert evaluate(rule, witness.kernels) in expected


def test_every_quirk_has_a_probe():
    assert quirks()
    assert all(rule.pytorch for rule in quirks())


def test_every_rule_that_the_code_cites_exists():
    sections = "|".join({rule.section for rule in RULES})
    folders = ("spec", "reference", "implementations", "conformance", "reports")
    sources = [
        path
        for name in folders
        for path in (ROOT / name).rglob("*")
        if path.suffix in (".py", ".cu", ".toml")
    ]
    cited = {
        id
        for path in sources
        for id in re.findall(rf"\b(?:{sections})\.[a-z0-9-]+\.\d+\b", path.read_text())
    }
    cited |= {
        matrix.cases(cell)[-1].ruling.rule
        for cell in matrix.cells("all")
        if cell.op == "resize" and cell.dtype == "float32"
    }
    assert len(cited) > 60
    assert cited <= rules().keys()


def test_the_spec_page_is_generated_from_the_rules(cli):
    assert cli("spec", "--markdown").output == (ROOT / "docs/spec.md").read_text()


def test_spec_prints_one_rule_or_a_prefix(cli):
    assert cli("spec", "resize.nearest.2").output.count(">>>") == 1
    assert cli("spec", "resize.nearest").output.count(">>>") == 2
    mistyped = cli("spec", "resize.neerest")
    assert mistyped.status == 2
    assert "did you mean resize.nearest?" in mistyped.output


def test_the_bound_of_a_mean_of_two_is_worked_out_on_paper():
    # Two terms and two more operations, each off by at most 2^-24 of the mean magnitude of 3.
    x = np.array([[[2, -4]]], np.float32)
    answer = resize_answers.expect(Interpolate(size=1, mode="area"), x).answer
    assert answer.exact.item() == -1
    assert answer.bound.item() == pytest.approx(4 * 3 * 2.0**-24, rel=1e-6)
