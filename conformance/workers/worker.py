"""Runs tasks in one worker, and pins each crash or hang to its item."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from opconform.conformance.cases.case import SECOND_LOOK, Case
from opconform.conformance.judging import verdict
from opconform.conformance.judging.calls import second_call
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.workers.chunks import chunks, judge_chunk, pack
from opconform.conformance.workers.lane import Item, Lane, Loss, Result
from opconform.errors import Stopped
from opconform.implementations.loading.targets import Offer

# The seconds that each worker may lose to crashes and hangs. Past the first mark, a batch is given
# up at its next loss, so that the other batches still get their turn; past the second, all are.
_TOLERANT_SECONDS = 60.0
_TOTAL_SECONDS = 140.0
# Vast cases run one at a time, so that each finds the memory that it has checked for.
_MEMORY = threading.Lock()
# The elements of the cases that a converter is given at once, and the parts into which those are
# split if it is lost over them.
_CONVERTED_ELEMENTS, _PARTS = 2**25, 4


_Outcome = Judgement | Loss | None


def _judgement(outcome: _Outcome) -> Judgement:
    if not isinstance(outcome, Loss):
        return outcome or verdict.not_run()
    if outcome.hung:
        return verdict.of_hang(outcome.how, outcome.stderr)
    return verdict.of_crash(outcome.how, outcome.stderr, needs_earlier=outcome.needs_earlier)


def _of_second(edition: int) -> int:
    """The edition of a case's second call."""
    return max(edition, SECOND_LOOK)


class Losses:
    """The time that a pool's workers have lost to crashes and hangs.

    It is kept by edition, so that what a newer one adds never costs an older one its turn.
    """

    def __init__(self, jobs: int, timeout: float) -> None:
        # A long --timeout stretches the marks, so that one hang never ends a run.
        self._scale = jobs * max(1.0, timeout / 60)
        self._seconds: list[tuple[int, float]] = []
        self._newest = 0
        self.happened = False

    def add(self, seconds: float, edition: int) -> None:
        self._seconds.append((edition, seconds))
        self._newest = max(self._newest, edition)

    def exceed(self, mark: float, edition: int) -> bool:
        return sum(lost for its, lost in self._seconds if its <= edition) > mark * self._scale

    def any_after(self, edition: int) -> bool:
        return self._newest > edition


class Worker:
    """One of a pool's workers, which a job has to itself."""

    def __init__(self, lane: Lane, losses: Losses, offer: Offer) -> None:
        self._lane, self._losses, self._offer = lane, losses, offer

    @property
    def load_seconds(self) -> float:
        return self._lane.load_seconds

    def refresh(self) -> None:
        """Starts the target afresh, so that it remembers nothing.

        A converter stays: each export starts afresh, and those that it has made are dear.
        """
        if self._offer.converts:
            return
        with suppress(Stopped):
            self._lane.refresh()

    def _confirmed(
        self,
        task: Callable[[Judge, Item], Result],
        item: Item,
        loss: Loss,
        edition: int,
        began: float,
    ) -> Loss:
        """Runs a crashed item alone in a fresh worker. The time since `began` counts as lost."""
        if not loss.hung:
            done, again, _ = self._lane.run(task, [item])
            loss = again or replace(loss, needs_earlier=bool(done))
        self._losses.add(
            time.monotonic() - began, _of_second(edition) if loss.is_second else edition
        )
        return loss

    def _run(
        self,
        task: Callable[[Judge, Item], Result],
        items: Sequence[Item],
        edition: int,
        heeded: int,
    ) -> list[Result | Loss | None]:
        """The items are of `edition`, and are given up for the losses of those up to `heeded`."""
        results: list[Result | Loss | None] = []
        while len(results) < len(items) and not self._losses.exceed(_TOTAL_SECONDS, heeded):
            began = time.monotonic()
            done, loss, starting = self._lane.run(task, items[len(results) :])
            results += done
            if loss is None:
                self._losses.add(starting, edition)
                break
            results.append(self._confirmed(task, items[len(results)], loss, edition, began))
            if self._losses.exceed(_TOLERANT_SECONDS, heeded):
                break
        return results + [None] * (len(items) - len(results))

    def run(
        self, task: Callable[[Judge, Item], Result], items: Sequence[Item], edition: int = 1
    ) -> list[Result | Loss | None]:
        """None stands for an item that was given up. `task` must be one that pickle can name.

        The time that crashes cost is counted against this edition.
        """
        return self._run(task, items, edition, edition)

    def _with_first_calls(self, results: dict[Case, _Outcome], edition: int) -> list[Judgement]:
        """Makes the first call alone of each case that was lost or given up for a later edition."""
        later = self._losses.any_after(edition)
        again = [
            case
            for case, result in results.items()
            if (result is None and later) or (isinstance(result, Loss) and result.is_second)
        ]
        judgements = {case: _judgement(result) for case, result in results.items()}
        for case, first in zip(
            again, self._run(Judge.first_call, again, edition, edition), strict=True
        ):
            second, judgements[case] = judgements[case], _judgement(first)
            if other := second_call(self._offer, case):
                judgements[case] = verdict.of_both_calls(case, judgements[case], other, second)
        return list(judgements.values())

    def _singly(self, cases: Sequence[Case]) -> list[Judgement]:
        judgements: list[Judgement] = []
        for edition, alike in itertools.groupby(cases, key=lambda case: case.edition):
            some = list(alike)
            results = self._run(Judge.judgement, some, edition, _of_second(edition))
            judgements += self._with_first_calls(dict(zip(some, results, strict=True)), edition)
        return judgements

    def _in_chunks(self, cases: Sequence[Case], packed: list[bytes]) -> list[Judgement]:
        """A loss takes the judgements of its whole chunk along, so from then on cases go singly."""
        began = time.monotonic()
        done, loss, _ = self._lane.run(judge_chunk, packed)
        judgements = [each for chunk in done for each in chunk]
        if loss is None:
            return judgements + [verdict.not_run() for _ in cases[len(judgements) :]]
        self._losses.happened = True
        at = len(judgements) + loss.place
        lost = cases[at]
        wasted = time.monotonic() - began
        judgements += self._singly(cases[len(judgements) : at])
        # What those cases left behind may be what killed the worker, so the rest must not meet it.
        self._lane.end()
        loss = self._confirmed(Judge.judgement, lost, loss, lost.edition, time.monotonic() - wasted)
        judgements += self._with_first_calls({lost: loss}, lost.edition)
        return judgements + self._singly(cases[at + 1 :])

    def _converted(self, cases: Sequence[Case]) -> list[Judgement]:
        """They are exported as one module, so a loss does not tell which of them it is due to."""
        if len(cases) == 1 or self._losses.exceed(_TOTAL_SECONDS, cases[0].edition):
            return self._singly(cases)
        done, loss, _ = self._lane.run(Judge.judgements, [cases])
        if loss is None:
            return done[0] if done else [verdict.not_run() for _ in cases]
        size = -(-len(cases) // _PARTS)
        parts = (cases[at : at + size] for at in range(0, len(cases), size))
        judgements = [each for part in parts for each in self._converted(part)]
        if not (loss.hung or any(each.verdict is Verdict.CRASH for each in judgements)):
            judgements[-1] = _judgement(replace(loss, needs_earlier=True))
        return judgements

    def judge(self, cases: Sequence[Case], packed: list[bytes] | None = None) -> list[Judgement]:
        """`packed` is what `pack` made of these cases, if that was done ahead."""
        if any(case.is_vast for case in cases):
            with _MEMORY:
                return self._singly(cases)
        if self._offer.converts:
            parts = chunks(cases, _CONVERTED_ELEMENTS)
            return [each for part in parts for each in self._converted(cases[part])]
        if self._losses.happened:
            return self._singly(cases)
        return self._in_chunks(cases, packed or pack(cases))
