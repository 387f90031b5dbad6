"""Runs tasks in one worker, and pins each crash or hang to its item."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from opconform.conformance.cases.case import Case
from opconform.conformance.judging import verdict
from opconform.conformance.judging.calls import second_call
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.judgement import Judgement
from opconform.conformance.workers.chunks import judge_chunk, pack
from opconform.conformance.workers.lane import Item, Lane, Loss, Result
from opconform.errors import Stopped
from opconform.implementations.loading.targets import Offer

# The seconds that each worker may lose to crashes and hangs. Past the first mark, a batch is given
# up at its next loss, so that the other batches still get their turn; past the second, all are.
_TOLERANT_SECONDS = 60.0
_TOTAL_SECONDS = 140.0
# Vast cases run one at a time, so that each finds the memory that it has checked for.
_MEMORY = threading.Lock()


def _of_loss(loss: Loss) -> Judgement:
    if loss.hung:
        return verdict.of_hang(loss.how, loss.stderr)
    return verdict.of_crash(loss.how, loss.stderr, needs_earlier=loss.needs_earlier)


class Losses:
    """The time that a pool's workers have lost to crashes and hangs."""

    def __init__(self, jobs: int, timeout: float) -> None:
        # A long --timeout stretches the marks, so that one hang never ends a run.
        self._scale = jobs * max(1.0, timeout / 60)
        self._seconds: list[float] = []
        self.happened = False

    def add(self, seconds: float) -> None:
        self._seconds.append(seconds)

    def exceed(self, mark: float) -> bool:
        return sum(self._seconds) > mark * self._scale


class Worker:
    """One of a pool's workers, which a job has to itself."""

    def __init__(self, lane: Lane, losses: Losses, offer: Offer) -> None:
        self._lane, self._losses, self._offer = lane, losses, offer

    @property
    def load_seconds(self) -> float:
        return self._lane.load_seconds

    def refresh(self) -> None:
        """Replaces the processes, so that the target remembers nothing."""
        with suppress(Stopped):
            self._lane.start()

    def _confirm(self, task: Callable[[Judge, Item], Result], item: Item, loss: Loss) -> Loss:
        """Runs a crashed item alone in the fresh worker that replaces the dead one."""
        if loss.hung:
            return loss
        began = time.monotonic()
        done, again, _ = self._lane.run(task, [item])
        self._losses.add(time.monotonic() - began)
        return again or replace(loss, needs_earlier=bool(done))

    def run(
        self, task: Callable[[Judge, Item], Result], items: Sequence[Item]
    ) -> list[Result | Loss | None]:
        """None stands for an item that was given up. `task` must be one that pickle can name."""
        results: list[Result | Loss | None] = []
        while len(results) < len(items) and not self._losses.exceed(_TOTAL_SECONDS):
            began = time.monotonic()
            done, loss, starting = self._lane.run(task, items[len(results) :])
            results += done
            if loss is None:
                self._losses.add(starting)
                break
            self._losses.add(time.monotonic() - began)
            results.append(self._confirm(task, items[len(results)], loss))
            if self._losses.exceed(_TOLERANT_SECONDS):
                break
        return results + [None] * (len(items) - len(results))

    def _in_chunks(
        self, cases: Sequence[Case], packed: list[bytes]
    ) -> list[Judgement | Loss | None]:
        """A loss takes the judgements of its whole chunk along, so from then on cases go singly."""
        began = time.monotonic()
        chunks, loss, _ = self._lane.run(judge_chunk, packed)
        results: list[Judgement | Loss | None] = [each for chunk in chunks for each in chunk]
        if loss is None:
            return results + [None] * (len(cases) - len(results))
        self._losses.happened = True
        self._losses.add(time.monotonic() - began)
        lost = len(results) + loss.place
        results += self.run(Judge.judgement, cases[len(results) : lost])
        self._lane.end()
        results.append(self._confirm(Judge.judgement, cases[lost], loss))
        return results + self.run(Judge.judgement, cases[lost + 1 :])

    def _judgement(self, case: Case, result: Judgement | Loss | None) -> Judgement:
        if not isinstance(result, Loss):
            return result or verdict.not_run()
        if not (result.is_second and (other := second_call(self._offer, case))):
            return _of_loss(result)
        # The verdict on the first call went with the worker.
        first = self._judgement(case, self.run(Judge.first_call, [case])[0])
        return verdict.of_both_calls(case, first, other, _of_loss(result))

    def _results(self, cases: Sequence[Case], packed: list[bytes] | None) -> list[Judgement]:
        if self._losses.happened or packed is None:
            results = self.run(Judge.judgement, cases)
        else:
            results = self._in_chunks(cases, packed)
        return list(map(self._judgement, cases, results))

    def judge(self, cases: Sequence[Case], packed: list[bytes] | None = None) -> list[Judgement]:
        """`packed` is what `pack` made of these cases, if that was done ahead."""
        if any(case.is_vast for case in cases):
            with _MEMORY:
                return self._results(cases, None)
        return self._results(cases, packed or pack(cases))
