"""Strict judging accepts only the answer of the PyTorch that ran."""

import pytest

from opconform.conformance.cases.ids import parse_case

# Each with the rule that excuses the reference, and what strict judging then says is wrong.
EXCUSED = [
    ("interpolate:float32:1x1x1x3:mode=nearest:scale=1.0,1.3", "quirk.nearest.1", "wrong values"),
    ("pad:float32:1x1x3:mode=reflect:pad=1,8", "pad.", "accepts an invalid call"),
    ("pad:float32:1x1x4:mode=circular:pad=-2,3", "quirk.wrap.1", "accepts an invalid call"),
]


@pytest.mark.parametrize(("text", "rule", "symptom"), EXCUSED)
def test_what_is_excused_fails_and_names_its_excuse(judge_of, text, rule, symptom):
    case = parse_case(text)
    lenient = judge_of("reference").judgement(case)
    strict = judge_of("reference", strict=True).judgement(case)
    assert lenient.verdict == "excused"
    assert lenient.rule.startswith(rule)
    assert (strict.verdict, strict.excused_by, strict.symptom) == ("fail", lenient.rule, symptom)
    assert strict.difference is None or strict.difference.expected_by == "PyTorch"


@pytest.mark.parametrize("text", [text for text, *_ in EXCUSED])
def test_pytorchs_own_answer_passes(judge_of, text):
    for is_witness in (False, True):
        judge = judge_of("torch", strict=True, is_witness=is_witness)
        assert judge.judgement(parse_case(text)).verdict == "pass"


def test_arithmetic_keeps_its_bound(judge_of):
    case = parse_case("interpolate:float32:1x2x5x7:mode=bicubic:size=9,11")
    judgement = judge_of("reference", strict=True).judgement(case)
    assert (judgement.verdict, judgement.identical) == ("pass", False)
