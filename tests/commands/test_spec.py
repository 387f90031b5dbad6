from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_spec_page_is_generated_from_the_rules(cli):
    assert cli("spec", "--markdown").output == (ROOT / "docs/spec.md").read_text()


def test_spec_prints_one_rule_or_a_prefix(cli):
    assert cli("spec", "resize.nearest.2").output.count(">>>") == 1
    assert cli("spec", "resize.nearest").output.count(">>>") == 2
    mistyped = cli("spec", "resize.neerest")
    assert mistyped.status == 2
    assert "did you mean resize.nearest?" in mistyped.output
