"""The diagnosis of one cell, seen from the parent. It depends on that cell's cases alone.

Every failure is tried alone and dense. Failures that then look alike form a cluster, and the
experiments on its smallest case speak for the cluster.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.diagnosis import example, tasks
from opconform.conformance.diagnosis.context import Context, context
from opconform.conformance.diagnosis.family import family_of
from opconform.conformance.diagnosis.finding import Example, Explanation, Part
from opconform.conformance.diagnosis.lab import Diagnosis
from opconform.conformance.diagnosis.shrink import shrink
from opconform.conformance.diagnosis.symptoms import AFTER_A_CALL, AFTER_OTHER_CASES, as_seen
from opconform.conformance.diagnosis.traits import telling_traits, traits
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.judging.reply import Symptom
from opconform.conformance.workers.worker import Worker

_MOST_CLUSTERS = 24
_MOST_CLUSTERS_IF_NOT_FLOAT32 = 12
# A target that loads more slowly than this gets fresh workers only for its float32 cells.
_QUICK_LOAD_SECONDS = 0.5
_MOST_FRESH_STARTS = 6
_TRIES_IF_CRASHING = 20
_PLAIN_AS_SEEN = (
    Symptom.ACCEPTS_INVALID,
    Symptom.ALIASING,
    Symptom.INPUT_MODIFIED,
    Symptom.DTYPE,
    Symptom.REUSED,
    Symptom.SHARED,
    Symptom.RETURNED,
    Symptom.TRACED,
)
_UNDIAGNOSED = Explanation(
    "unexplained",
    "not diagnosed: the experiments crashed or ran out of time",
    "replay one case to diagnose it",
    mechanism="undiagnosed",
)


@dataclass
class _Failure:
    place: int
    case: Case
    judgement: Judgement
    where: Context = Context.NONE
    diagnosis: Diagnosis | None = None

    @property
    def size(self) -> tuple[bool, int, int]:
        return 0 in self.case.shape + self.case.forward_shape, self.case.elements, self.place

    @property
    def kind(self) -> tuple[object, ...]:
        """Failures of different kinds never share a cluster."""
        return self.judgement.symptom, self.judgement.result, self.where

    @property
    def looks(self) -> frozenset[str]:
        marks, found = telling_traits(self.case), self.judgement.difference
        if found is None:
            marks.add(
                self.judgement.detail.partition(":")[0][:30]
                if self.judgement.symptom is Symptom.REFUSES_VALID
                else ""
            )
        elif 4 * found.wrong < found.size:
            marks.add("few are wrong")
        return frozenset({*marks, self.judgement.cleared_by})


def _find_contexts(worker: Worker, failures: Sequence[_Failure], fresh: bool) -> None:
    if fresh:
        worker.refresh()
    found = worker.run(context, [failure.case for failure in failures])
    for failure, where in zip(failures, found, strict=True):
        failure.where = where if isinstance(where, Context) else Context.NONE


def _clusters(failures: Sequence[_Failure], most: int) -> list[list[_Failure]]:
    """Each with its smallest case first. Past `most`, a cluster joins the one most like it."""
    alike: dict[tuple[tuple[object, ...], frozenset[str]], list[_Failure]] = defaultdict(list)
    for failure in sorted(failures, key=lambda failure: failure.size):
        alike[failure.kind, failure.looks].append(failure)
    kept: dict[tuple[tuple[object, ...], frozenset[str]], list[_Failure]] = {}
    covered: set[tuple[object, ...]] = set()
    # The plainest first, since a fault that shows there also shows in the others.
    for (kind, looks), cluster in sorted(alike.items(), key=lambda item: len(item[0][1])):
        news = {(kind, mark) for mark in looks} - covered
        if news or len(kept) < most:
            kept[kind, looks] = cluster
            covered |= news
        else:
            same = (key for key in kept if key[0] == kind)
            kept[max(same, key=lambda key: (key[1] <= looks, len(key[1] & looks)))] += cluster
    return list(kept.values())


def _experiment(worker: Worker, failures: Sequence[_Failure]) -> None:
    main = failures[0].case.dtype == "float32"
    fresh = main or worker.load_seconds < _QUICK_LOAD_SECONDS
    _find_contexts(worker, [each for each in failures if not each.case.is_vast], fresh)
    most = _MOST_CLUSTERS if main else _MOST_CLUSTERS_IF_NOT_FLOAT32
    clusters = _clusters([each for each in failures if each.where is not Context.STATE], most)
    if fresh and sum(map(len, clusters)) < len(failures):
        # It keeps state, so the cases that failed again may have tainted each other.
        suspects = sorted(clusters, key=len, reverse=True)[:_MOST_FRESH_STARTS]
        for cluster in suspects:
            _find_contexts(worker, cluster[:1], fresh)
        tainted = all(cluster[0].where is Context.STATE for cluster in suspects)
        for cluster in clusters:
            if tainted or cluster[0].where is Context.STATE:
                for failure in cluster:
                    failure.where = Context.STATE
    clusters = [cluster for cluster in clusters if cluster[0].where is not Context.STATE]
    smallest = [(cluster[0].case, cluster[0].where) for cluster in clusters]
    found = worker.run(tasks.diagnose_case, smallest)
    for cluster, diagnosis in zip(clusters, found, strict=True):
        for failure in cluster:
            failure.diagnosis = (
                diagnosis if isinstance(diagnosis, Diagnosis) else Diagnosis(_UNDIAGNOSED)
            )
    for failure in failures:
        if failure.where is Context.STATE:
            failure.diagnosis = Diagnosis(AFTER_OTHER_CASES)
    _confirm_earlier_call(worker, failures)


def _confirm_earlier_call(worker: Worker, failures: Sequence[_Failure]) -> None:
    """A case with its own earlier call may still have failed because of some other case."""
    own = [each for each in failures if each.where is Context.STATE and each.case.after]
    own.sort(key=lambda failure: (failure.case.after != "options", failure.size))
    for failure in own[:_MOST_FRESH_STARTS]:
        worker.refresh()
        if worker.judge([failure.case])[0].fails:
            failure.diagnosis = Diagnosis(AFTER_A_CALL, fitted=True)
            return


def _example(worker: Worker, failures: Sequence[_Failure], diagnosis: Diagnosis) -> Example:
    first = min(failures, key=lambda failure: failure.size)
    case, judgement = first.case, first.judgement
    if case.is_vast:
        return example.brief(case, judgement)
    if judgement.verdict is Verdict.FAIL:
        (made,) = worker.run(tasks.make_example, [(case, diagnosis)])
        if isinstance(made, Example):
            return made
    elif (
        judgement.verdict is Verdict.CRASH
        and case.dtype == "float32"
        and not judgement.needs_earlier
    ):
        crashes = {case_id(case): judgement}

        def still_crashes(other: Case) -> bool:
            (seen,) = worker.judge([other])
            crashes[case_id(other)] = seen
            return seen.verdict is Verdict.CRASH and not (seen.needs_earlier or seen.instead)

        case = shrink(case, still_crashes, _TRIES_IF_CRASHING)
        judgement = crashes[case_id(case)]
    return example.brief(case, judgement)


def _part(
    failures: Sequence[_Failure], why: Explanation, made: Example, passing: Sequence[Case]
) -> Part:
    shared = traits(parse_case(made.id)).intersection(*(traits(each.case) for each in failures))
    lacked = (trait for case in passing for trait in shared - traits(case))
    hiding = family_of(failures[0].case.op).hiding
    seen = {trait for failure in failures for trait in hiding(failure.case)}
    judgements = [failure.judgement for failure in failures]
    # Errors are compared on data of about unit size.
    plain = [f.judgement.difference for f in failures if f.case.data == "noise"]
    return Part(
        **failures[0].case.cell._asdict(),
        verdict=judgements[0].verdict.value,
        explanation=why,
        cases=len(failures),
        shared=sorted(shared),
        telling=sorted(set(lacked)),
        seen=sorted(seen),
        spared=sorted({trait for case in passing for trait in hiding(case)} - seen),
        largest_error=max((found.largest_error for found in plain if found), default=0.0),
        of_bound=max(judgement.of_bound for judgement in judgements),
        cleared=dict(Counter(each.cleared_by for each in judgements if each.cleared_by)),
        example=made,
    )


def diagnose(
    worker: Worker, cases: Sequence[Case], judgements: Sequence[Judgement]
) -> list[tuple[Part, list[int]]]:
    """Each cause among the failing cases, with their places in `cases`."""
    judged = list(zip(cases, judgements, strict=True))
    failures = [_Failure(at, *each) for at, each in enumerate(judged) if each[1].fails]
    open_cases = [
        failure
        for failure in failures
        if failure.judgement.verdict is Verdict.FAIL
        and failure.judgement.symptom not in _PLAIN_AS_SEEN
    ]
    if not failures:
        return []
    if open_cases:
        _experiment(worker, open_cases)
    causes: dict[tuple[object, ...], list[tuple[_Failure, Diagnosis]]] = defaultdict(list)
    for failure in failures:
        diagnosis = failure.diagnosis or Diagnosis(as_seen(failure.case, failure.judgement))
        why = diagnosis.why
        causes[failure.judgement.verdict, why.cause, why.mechanism, why.follows].append(
            (failure, diagnosis)
        )
    passing = [case for case, each in judged if each.computed and not each.fails]
    # Where only the second call failed, the first shows what that needs.
    passing += [replace(c, out="dense", x_data=None) for c, each in judged if each.instead]
    parts = []
    for members in causes.values():
        votes = Counter(diagnosis.why for _, diagnosis in members)
        # A fitted model words the fault better than a mere experiment does.
        best = max((d for _, d in members), key=lambda d: (d.fitted, votes[d.why]))
        made = _example(worker, [failure for failure, d in members if d.why == best.why], best)
        its = [failure for failure, _ in members]
        parts.append((_part(its, best.why, made, passing), [failure.place for failure in its]))
    return parts
