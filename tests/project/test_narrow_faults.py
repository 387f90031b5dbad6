"""The faults of benchmarks/search are really wrong, and within the mode that each names."""

from pathlib import Path
from types import SimpleNamespace

from opconform.conformance.cases.ids import parse_case
from opconform.conformance.judging.judgement import Verdict
from opconform.conformance.selection.keywords import Expression


def test_each_trigger_shows_its_fault(judge_of, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.search.faults import FAULTS

    assert len(FAULTS) == 30
    plain = judge_of("reference")
    for name, fault in FAULTS.items():
        case, wrong = parse_case(fault.trigger), SimpleNamespace(**{fault.op: fault.kernel})
        assert Expression(fault.mode).matches(case), name
        assert judge_of(wrong).judgement(case).verdict is Verdict.FAIL, name
        assert plain.judgement(case).verdict is Verdict.PASS, name
