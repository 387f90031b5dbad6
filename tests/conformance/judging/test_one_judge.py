from pathlib import Path

from opconform.conformance import judging


def test_one_module_decides_verdicts():
    stages = Path(judging.__file__).parents[1]
    deciding = {
        path.name for path in stages.rglob("*.py") if "Judgement(Verdict." in path.read_text()
    }
    assert deciding == {"verdict.py"}
