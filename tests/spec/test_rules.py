import re
from pathlib import Path

import pytest

from opconform.conformance import matrix
from opconform.spec.examples import evaluate
from opconform.spec.rules import quirks, rules

ROOT = Path(__file__).parents[2]
RULES = list(rules().values())
PYTORCH_HAS = [rule for rule in RULES if not re.search(r"\bresize(_backward)?\(", rule.example)]
# The quirks of later releases that change the example of another rule.
CHANGED_BY = {
    "fill.integer.2": "quirk.fraction.1",
    "fill.float.1": "quirk.rounding.1",
    "grid.args.1": "quirk.tricubic.1",
}


@pytest.mark.parametrize("rule", PYTORCH_HAS, ids=lambda rule: rule.id)
def test_pytorch_gives_the_example(witness, rule):
    installed = witness.installed
    if "lanczos" in rule.example and installed.lacking_modes:
        pytest.skip("this PyTorch has no lanczos")
    if installed.quirks.get(CHANGED_BY.get(rule.id)):
        pytest.skip(f"this PyTorch has {CHANGED_BY[rule.id]}")
    expected = {rule.pytorch or rule.gives}
    if rule.section == "quirk" and (
        rule.cpu or rule.since or not installed.version.startswith("2.13")
    ):
        expected |= {rule.gives, "refused"}
    assert evaluate(rule, witness.kernels) in expected


def test_every_quirk_has_a_probe():
    assert quirks()
    assert all(rule.pytorch for rule in quirks())


@pytest.mark.slow
def test_every_rule_that_the_code_cites_exists():
    sections = "|".join({rule.section for rule in RULES})
    folders = ("spec", "reference", "implementations", "conformance", "reports")
    sources = [
        path
        for name in folders
        for path in (ROOT / name).rglob("*")
        if path.suffix in (".py", ".cu", ".toml")
    ]
    citation = re.compile(rf"\b(?:{sections})\.[a-z0-9-]+\.\d+\b")
    cited = {id for path in sources for id in citation.findall(path.read_text())}
    # The rulebook names every rule itself, so it cannot show that the code was found.
    code = [path for path in sources if path.suffix != ".toml"]
    assert len({id for path in code for id in citation.findall(path.read_text())}) > 60
    cited |= {
        matrix.cases(cell)[-1].ruling.rule
        for cell in matrix.cells("all")
        if cell.op == "resize" and cell.dtype == "float32"
    }
    assert cited <= rules().keys()
