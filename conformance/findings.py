"""Failures grouped, so that one fault is one entry."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from opconform.conformance.cases import Case
from opconform.conformance.ids import case_id
from opconform.conformance.judge import Judgement, Verdict
from opconform.conformance.record import Finding
from opconform.conformance.selection import WORDS, words
from opconform.conformance.tally import size
from opconform.conformance.trial import Symptom
from opconform.implementations.targets import Source

_CAUSES = {
    Symptom.SHAPE: "output-size",
    Symptom.STRAY_WRITE: "stray-write",
    Symptom.INPUT_MODIFIED: "input-modified",
    Symptom.ALIASING: "aliasing",
    Symptom.REUSED: "stale-state",
    Symptom.ACCEPTS_INVALID: "accepts-invalid",
    Symptom.REFUSES_VALID: "refuses-valid",
    Symptom.CRASH: "crash",
    Symptom.TIMEOUT: "timeout",
}


def replay(source: Source, case: Case) -> str:
    return shlex.join(["opconform", "check", *source.arguments, "--case", case_id(case)])


def _finding(source: Source, failures: Sequence[tuple[Case, Judgement]]) -> Finding:
    case, judgement = min(failures, key=lambda failure: size(failure[0]))
    shared = set.intersection(*(words(each) for each, _ in failures))
    shared -= {case.op, case.operator.family, "forward", "backward", "valid"}
    found, symptom = judgement.difference, judgement.symptom
    return Finding(
        op=case.op,
        verdict=judgement.verdict.value,
        cause=_CAUSES.get(symptom, "unexplained") if symptom else "unexplained",
        cases=len(failures),
        summary=symptom.value if symptom else "given up after too many crashes or timeouts",
        rule=judgement.rule,
        conditions=[word for word in WORDS if word in shared] if len(failures) > 1 else [],
        smallest=case_id(case),
        detail=judgement.detail,
        expected=found.expected if found else "",
        expected_by=found.expected_by if found else "",
        got=found.got if found else "",
        stderr=list(judgement.stderr),
        replay=replay(source, case),
    )


def findings(source: Source, failures: Sequence[tuple[Case, Judgement]]) -> list[Finding]:
    groups = defaultdict(list)
    for case, judgement in failures:
        groups[case.op, judgement.symptom, judgement.needs_earlier].append((case, judgement))
    found = [_finding(source, group) for group in groups.values()]
    return sorted(found, key=lambda f: (f.verdict == Verdict.NOT_RUN, -f.cases, f.smallest))
