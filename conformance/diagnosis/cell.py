"""The diagnosis of one cell, seen from the parent. It depends on that cell's cases alone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.diagnosis import conditions, example, tasks
from opconform.conformance.diagnosis.conditions import Facts
from opconform.conformance.diagnosis.failures import Failure
from opconform.conformance.diagnosis.finding import Example, Part
from opconform.conformance.diagnosis.inquiry import Experiments, find_causes
from opconform.conformance.diagnosis.lab import Diagnosis
from opconform.conformance.diagnosis.shrink import shrink
from opconform.conformance.diagnosis.symptoms import kind_of_error
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.workers.worker import Worker

# For one cell. Only a target that compiles for each shape comes near it.
SECONDS = 60.0
_TRIES_IF_CRASHING = 20
# A fault in so large a share of its cell would show in any other cell that has it.
_COMMON = 0.25


def _smallest_crash(experiments: Experiments, first: Failure) -> Example:
    crashes, kind = {case_id(first.case): first.judgement}, kind_of_error(first.judgement)

    def still_crashes(other: Case) -> bool:
        if not experiments.has_time():
            return False
        (seen,) = experiments.worker.judge([other])
        crashes[case_id(other)] = seen
        is_alike = seen.verdict is Verdict.CRASH and kind_of_error(seen) == kind
        return is_alike and not (seen.needs_earlier or seen.instead)

    case = shrink(first.case, still_crashes, _TRIES_IF_CRASHING)
    return example.brief(case, crashes[case_id(case)])


def _example(experiments: Experiments, first: Failure, diagnosis: Diagnosis) -> Example:
    case, judgement = first.case, first.judgement
    made: Example | None = None
    if judgement.verdict is Verdict.FAIL and not case.is_vast:
        made = experiments.one(tasks.make_example, case, diagnosis)
    elif judgement.verdict is Verdict.CRASH and case.dtype == "float32" and not case.is_vast:
        made = None if judgement.needs_earlier else _smallest_crash(experiments, first)
    return made or replace(example.brief(case, judgement), measured=diagnosis.measured)


def _part(experiments: Experiments, failures: Sequence[Failure], passing: Sequence[Facts]) -> Part:
    """Its examples are cases that the experiments ran on, if there are any."""
    tried = [each for each in failures if each.is_tried] or failures
    diagnoses = {each: each.diagnosis for each in tried if each.diagnosis}
    votes = Counter(each.diagnosis.why for each in failures if each.diagnosis)
    # A fitted model words the fault better than a mere experiment does.
    why = max(diagnoses.values(), key=lambda each: (each.fitted, votes[each.why])).why
    first = min((f for f, each in diagnoses.items() if each.why == why), key=lambda f: f.size)
    made = _example(experiments, first, diagnoses[first])
    smallest, worst = parse_case(made.id), max(tried, key=lambda failure: failure.error)
    judgements = [failure.judgement for failure in failures]
    can_rerun = first.judgement.verdict is Verdict.FAIL and not first.case.is_vast
    asked = [(smallest,), (worst.case,)] if can_rerun else []
    varied = [each for its in experiments.run(conditions.variations, asked) for each in its or ()]
    is_rare = len(failures) < _COMMON * (len(failures) + len(passing))
    failing = [Facts.of(smallest), *(Facts.of(each.case) for each in failures)]
    return Part(
        **first.case.cell._asdict(),
        verdict=first.judgement.verdict.value,
        explanation=why,
        cases=len(failures),
        **conditions.conditions(failing, passing, varied)._asdict(),
        largest_error=max(failure.error for failure in failures),
        of_bound=max(judgement.of_bound for judgement in judgements),
        cleared=dict(Counter(each.cleared_by for each in judgements if each.cleared_by)),
        example=made,
        worst=experiments.one(tasks.make_worst, worst.case) if can_rerun and worst.error else None,
        elsewhere=(can_rerun and is_rare and experiments.one(conditions.elsewhere, smallest)) or [],
    )


def diagnose(
    worker: Worker, cases: Sequence[Case], judgements: Sequence[Judgement], seconds: float = SECONDS
) -> list[tuple[Part, list[int]]]:
    """Each cause among the failing cases, with their places in `cases`."""
    judged = list(zip(cases, judgements, strict=True))
    failures = [Failure(at, *each) for at, each in enumerate(judged) if each[1].fails]
    if not failures:
        return []
    experiments = Experiments(worker, seconds)
    find_causes(experiments, failures)
    causes: dict[tuple[object, ...], list[Failure]] = defaultdict(list)
    for failure in failures:
        assert failure.diagnosis is not None
        why = failure.diagnosis.why
        causes[failure.judgement.verdict, why.cause, why.mechanism, why.follows].append(failure)
    passing = [case for case, each in judged if each.computed and not each.fails]
    # Where only the second call failed, the first shows what that needs.
    passing += [replace(c, out="dense", x_data=None) for c, each in judged if each.instead]
    facts = list(map(Facts.of, passing))
    return [
        (_part(experiments, its, facts), [failure.place for failure in its])
        for its in causes.values()
    ]
