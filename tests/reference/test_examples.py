import pytest

from opconform import reference
from opconform.spec.examples import evaluate
from opconform.spec.rules import rules

RULES = list(rules().values())


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_the_reference_gives_the_example(rule):
    assert evaluate(rule, reference) == rule.gives
