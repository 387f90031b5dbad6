"""Judging pairs in a worker, some input lengths at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from opconform.conformance.cases.case import Case
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.sweep.families import quick_pass
from opconform.conformance.sweep.mode import Pair, SweepMode
from opconform.conformance.workers.lane import Loss
from opconform.conformance.workers.worker import Worker
from opconform.spec.answers import Standing

_PAIRS_PER_BATCH = 2048
_PAIRS_IN_STEP = 64
_SEVERITY = (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.EXCUSED, Verdict.FAIL)
# A baseline must know of the passing cases that are close to their bound.
_CLOSE = 0.5

Judged: TypeAlias = tuple[Case, Judgement]


class Outcome(NamedTuple):
    """The worst verdict among a pair's cases, and `which` of them has it.

    `why` is the rule that excuses it, or the reason why it is unsupported. `computed` is whether
    any case got values. `notable` has the cases that a baseline pins, if they were asked for.
    """

    verdict: Verdict
    computed: bool = False
    why: str = ""
    which: int = 0
    notable: Sequence[Judged] = ()


# None stands for a pair that was given up.
Result: TypeAlias = Outcome | Loss | None


@dataclass(frozen=True)
class Rows:
    """Some input lengths of one mode, each to be paired with every other number.

    Two fields are for converters. With `only`, those pairs are run instead. If it `is_dynamic`,
    all go through the export of the mode's example.
    """

    key: str
    mode: SweepMode
    firsts: range
    limit: int
    is_pinned: bool
    only: Sequence[Pair] = ()
    is_dynamic: bool = False


def batches(key: str, mode: SweepMode, limit: int, *, is_pinned: bool) -> list[Rows]:
    rows = max(_PAIRS_PER_BATCH // max(len(mode.seconds(limit, limit)), 1), 1)
    firsts = (range(at, min(at + rows, limit + 1)) for at in range(1, limit + 1, rows))
    return [Rows(key, mode, each, limit, is_pinned) for each in firsts]


def cases_of(mode: SweepMode, pair: Pair) -> list[Case]:
    """No case is older than its operator."""
    cases = mode.cases(*pair)
    edition = cases[0].operator.edition
    return [replace(case, edition=edition) if case.edition < edition else case for case in cases]


def _outcomes(judged: Sequence[Judged]) -> Iterator[Outcome]:
    for which, (case, judgement) in enumerate(judged):
        standing, verdict = case.ruling.standing, judgement.verdict
        if standing is Standing.UNDEFINED and not judgement.fails:
            yield Outcome(Verdict.UNSUPPORTED, why=f"no answer is defined ({case.ruling.rule})")
        # Where PyTorch has no answer, the spec's is no divergence from it.
        elif judgement.fails or standing is not Standing.OPTIONAL:
            why = judgement.detail if verdict is Verdict.UNSUPPORTED else judgement.rule
            yield Outcome(verdict, why=why, which=which)


def _outcome(judged: Sequence[Judged], is_pinned: bool) -> Outcome:
    every = [Outcome(Verdict.PASS), *_outcomes(judged)]
    worst = max(every, key=lambda each: _SEVERITY.index(each.verdict))
    notable = [(c, j) for c, j in judged if is_pinned and (j.fails or j.of_bound > _CLOSE)]
    return worst._replace(computed=any(j.computed for _, j in judged), notable=notable)


def _try_pairs(judge: Judge, item: tuple[Rows, Sequence[Pair]]) -> list[Outcome]:
    rows, pairs = item
    by_pair = [cases_of(rows.mode, pair) for pair in pairs]
    asked = [case for cases in by_pair for case in cases]
    if example := rows.is_dynamic and rows.mode.example():
        asked = [replace(case, example=example) for case in asked]
    judgements = iter(judge.judgements(asked))
    return [_outcome([(c, next(judgements)) for c in cases], rows.is_pinned) for cases in by_pair]


def singly(worker: Worker, rows: Rows, pairs: Sequence[Pair]) -> dict[Pair, Result]:
    results = worker.run(_try_pairs, [(rows, [pair]) for pair in pairs])
    return {p: r[0] if isinstance(r, list) else r for p, r in zip(pairs, results, strict=True)}


def _blame(results: dict[Pair, Result], suspects: Sequence[Pair], loss: Loss) -> None:
    """A death that no single pair repeats is put down to the last of those that it came among."""
    if not any(isinstance(results[pair], Loss) for pair in suspects):
        results[suspects[-1]] = loss


def _judged(worker: Worker, rows: Rows, pairs: Sequence[Pair]) -> dict[Pair, Result]:
    """In step, which is faster. After a crash or a hang, they go one by one."""
    results: dict[Pair, Result] = {}
    for at in range(0, len(pairs), _PAIRS_IN_STEP):
        some = pairs[at : at + _PAIRS_IN_STEP]
        (outcomes,) = worker.run(_try_pairs, [(rows, some)])
        if isinstance(outcomes, Loss):
            results |= singly(worker, rows, pairs[at:])
            _blame(results, some, outcomes)
            break
        results.update(zip(some, outcomes, strict=True) if outcomes else dict.fromkeys(some))
    return results


def _run_rows(worker: Worker, rows: Rows) -> tuple[str, int, dict[Pair, Result]]:
    """The mode's key, its number of pairs, and the results of those that needed judging."""
    if rows.only:
        return rows.key, len(rows.only), _judged(worker, rows, rows.only)
    mode, limit = rows.mode, rows.limit
    doubted = {n: mode.seconds(n, limit) for n in rows.firsts}
    count, lost = sum(map(len, doubted.values())), {}
    if glance := quick_pass(mode):
        glances = worker.run(glance, [(mode, n, limit) for n in rows.firsts])
        seen = dict(zip(rows.firsts, glances, strict=True))
        doubted |= {n: each for n, each in seen.items() if isinstance(each, list)}
        lost = {n: each for n, each in seen.items() if isinstance(each, Loss)}
    pairs = [(n, m) for n, row in doubted.items() for m in row]
    results = singly(worker, rows, pairs) if lost else _judged(worker, rows, pairs)
    for n, loss in lost.items():
        _blame(results, [(n, m) for m in doubted[n]], loss)
    return rows.key, count, results


def run_together(worker: Worker, job: Sequence[Rows]) -> list[tuple[str, int, dict[Pair, Result]]]:
    if len(job) > 1:  # a converter remembers them, and so makes one export for all these modes
        worker.judge([c for rows in job for pair in rows.only for c in cases_of(rows.mode, pair)])
    return [_run_rows(worker, rows) for rows in job]
