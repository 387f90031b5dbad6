"""Finding the cause of each failure of a cell, from the parent.

Failures are tried alone and dense. Those that then look alike form a cluster. Its smallest,
its largest and its worst case speak for it if they agree, and otherwise it is halved.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from opconform.conformance import matrix
from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis import tasks
from opconform.conformance.diagnosis.context import Context
from opconform.conformance.diagnosis.explain import explain
from opconform.conformance.diagnosis.failures import Failure, clusters
from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis
from opconform.conformance.diagnosis.symptoms import (
    AFTER_A_CALL,
    AFTER_OTHER_CASES,
    STRAY_READ,
    as_seen,
)
from opconform.conformance.diagnosis.variations import strided_operands
from opconform.conformance.judging.judgement import Verdict
from opconform.conformance.judging.reply import Symptom
from opconform.conformance.workers.worker import Worker

_MOST_CLUSTERS = 24
_MOST_CLUSTERS_IF_NOT_FLOAT32 = 12
_MOST_HALVINGS = 3
_LARGE = 20_000
_FEW = 5
# A target that loads more slowly than this gets fresh workers only for its float32 cells.
_QUICK_LOAD_SECONDS = 0.5
_MOST_FRESH_STARTS = 6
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
    "replay one case to diagnose it, or raise --diagnosis-time",
    mechanism="undiagnosed",
)


class Experiments:
    """Runs them in a worker, until the time for one cell is spent."""

    def __init__(self, worker: Worker, seconds: float) -> None:
        self.worker, self._start, self._seconds = worker, time.time(), seconds

    def has_time(self, share: float = 1.0) -> bool:
        return time.time() < self._start + share * self._seconds

    def run(
        self, experiment: Callable[..., Any], items: Sequence[tuple[Any, ...]], share: float = 1.0
    ) -> list[Any]:
        """Each item is a case and further arguments. None is for one that crashed or came late.

        They may last until this share of the time is over.
        """
        if not self.has_time(share):
            return [None] * len(items)
        deadline = self._start + share * self._seconds
        steps = [tasks.Step(experiment, deadline, case, tuple(rest)) for case, *rest in items]
        # An experiment that crashes must not cost the cases of an older edition their turn.
        done = self.worker.run(tasks.take, steps, matrix.EDITION)
        return [each[0] if isinstance(each, tuple) and each else None for each in done]

    def one(self, experiment: Callable[..., Any], case: Case, *rest: Any) -> Any:
        return self.run(experiment, [(case, *rest)])[0]


def _try_contexts(experiments: Experiments, failures: Sequence[Failure]) -> dict[Failure, Context]:
    found = experiments.run(tasks.context_of, [(each.case,) for each in failures], 0.4)
    return {failure: where for failure, where in zip(failures, found, strict=True) if where}


def _find_contexts(experiments: Experiments, failures: Sequence[Failure], fresh: bool) -> None:
    """A few of those with the same layout and symptom speak for the rest, if they agree."""
    if fresh:
        experiments.worker.refresh()
    alike = defaultdict(list)
    for each in sorted(failures, key=lambda failure: failure.size):
        case, symptom = each.case, each.judgement.symptom
        strided = (*strided_operands(case), case.out if case.layout == "dense" else "")
        alike[case.layout, strided, case.after, symptom, case.elements > _LARGE].append(each)
    few = [each for its in alike.values() for each in its[:: -(-len(its) // _FEW)]]
    tried = _try_contexts(experiments, few)
    for its in alike.values():
        found = [tried[each] for each in its if each in tried]
        if len(set(found)) > 1:
            tried |= _try_contexts(experiments, [each for each in its if each not in tried])
        for failure in its:
            failure.where = tried.get(failure, found[0] if found else Context.NONE)


def _spokesmen(cluster: Sequence[Failure]) -> list[Failure]:
    """A large case is slow to explain, so it speaks only if it is much the worst."""
    handy = [each for each in cluster if each.case.elements <= _LARGE] or cluster[:1]
    worst = max(cluster, key=lambda each: each.error * (1 if each.case.elements > _LARGE else 2))
    return list(dict.fromkeys([cluster[0], worst, handy[-1]]))


def _fault(failure: Failure) -> tuple[str, str] | None:
    found = failure.diagnosis
    return (found.why.cause, found.why.mechanism) if found else None


def _explain_clusters(experiments: Experiments, pending: list[list[Failure]]) -> None:
    for halvings in range(_MOST_HALVINGS + 1):
        # The smallest of every cluster go first, should the time run out.
        asked = [cluster[0] for cluster in pending]
        asked += [each for cluster in pending for each in _spokesmen(cluster)[1:]]
        asked = [each for each in asked if not each.is_tried]
        found = experiments.run(explain, [(each.case, each.where) for each in asked], 0.8)
        for failure, diagnosis in zip(asked, found, strict=True):
            if diagnosis:
                failure.diagnosis, failure.is_tried = diagnosis, True
        halves = []
        for cluster in pending:
            tried = {at: each for at, each in enumerate(cluster) if each.is_tried}
            for at, failure in enumerate(cluster if tried else ()):
                failure.diagnosis = tried[min(tried, key=lambda other: abs(other - at))].diagnosis
            if len(set(map(_fault, tried.values()))) > 1 and halvings < _MOST_HALVINGS:
                halves += [cluster[: len(cluster) // 2], cluster[len(cluster) // 2 :]]
        pending = halves


def _confirm_earlier_call(experiments: Experiments, failures: Sequence[Failure]) -> None:
    """A case with its own earlier call may still have failed because of some other case."""
    own = [each for each in failures if each.where is Context.STATE and each.case.after]
    own.sort(key=lambda failure: (failure.case.after != "options", failure.size))
    for failure in own[:_MOST_FRESH_STARTS]:
        if not experiments.has_time():
            return
        experiments.worker.refresh()
        if experiments.worker.judge([failure.case])[0].fails:
            failure.diagnosis, failure.is_tried = Diagnosis(AFTER_A_CALL, fitted=True), True
            return


def _experiment(experiments: Experiments, failures: Sequence[Failure]) -> None:
    main = failures[0].case.dtype == "float32"
    fresh = main or experiments.worker.load_seconds < _QUICK_LOAD_SECONDS
    _find_contexts(experiments, [each for each in failures if not each.case.is_vast], fresh)
    most = _MOST_CLUSTERS if main else _MOST_CLUSTERS_IF_NOT_FLOAT32
    alike = clusters([each for each in failures if each.where is not Context.STATE], most)
    if fresh and sum(map(len, alike)) < len(failures):
        # It keeps state, so the cases that failed again may have tainted each other.
        suspects = sorted(alike, key=len, reverse=True)[:_MOST_FRESH_STARTS]
        for cluster in suspects:
            _find_contexts(experiments, cluster[:1], fresh)
        tainted = all(cluster[0].where is Context.STATE for cluster in suspects)
        for cluster in alike:
            if tainted or cluster[0].where is Context.STATE:
                for failure in cluster:
                    failure.where = Context.STATE
    _explain_clusters(experiments, [each for each in alike if each[0].where is not Context.STATE])
    for failure in failures:
        if failure.where is Context.STATE:
            failure.diagnosis = Diagnosis(AFTER_OTHER_CASES)
    _confirm_earlier_call(experiments, failures)


def _without_pages(experiments: Experiments, crashes: Sequence[Failure]) -> list[Failure]:
    """Names those that pass without their unreadable page. Gives twins of those that then fail."""
    twins = []
    for crash in crashes:
        if not experiments.has_time():
            break
        case = replace(crash.case, page=None)
        (judgement,) = experiments.worker.judge([case])
        if judgement.verdict is Verdict.CRASH:
            break  # so the page is not why, and each try would cost a worker
        if judgement.verdict is Verdict.FAIL:
            twins.append(Failure(crash.place, case, judgement))
        elif judgement.computed:
            measured = "it passes where the memory beside its views can be read"
            crash.diagnosis, crash.is_tried = Diagnosis(STRAY_READ, True, measured=measured), True
    return twins


def _is_open(failure: Failure) -> bool:
    """Whether more than one cause can have its symptom."""
    judgement = failure.judgement
    is_plain = judgement.symptom in _PLAIN_AS_SEEN or judgement.excused_by
    return judgement.verdict is Verdict.FAIL and not is_plain


def find_causes(experiments: Experiments, failures: Sequence[Failure]) -> None:
    """Gives each failure its diagnosis."""
    paged = [
        each for each in failures if each.case.page and each.judgement.verdict is Verdict.CRASH
    ]
    twins = _without_pages(experiments, paged)
    every = [*failures, *twins]
    if (open_cases := list(filter(_is_open, every))) and experiments.has_time():
        _experiment(experiments, open_cases)
    for failure in every:
        is_lost = _is_open(failure) and failure.judgement.symptom is Symptom.VALUES
        why = _UNDIAGNOSED if is_lost else as_seen(failure.case, failure.judgement)
        failure.diagnosis = failure.diagnosis or Diagnosis(why)
    causes = {twin.place: twin.diagnosis.why.cause for twin in twins if twin.diagnosis}
    for crash in paged:
        if crash.place in causes:
            why = Explanation("crash", "it goes outside its view", mechanism="page")
            crash.diagnosis = Diagnosis(replace(why, follows=(causes[crash.place], "stray-read")))
