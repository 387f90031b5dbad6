"""Runs tasks on a target in worker processes, and pins each crash or hang to its item."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Self

from opconform.conformance.bench import Bench, judge
from opconform.conformance.cases import Case
from opconform.conformance.groups import judge_group, pack
from opconform.conformance.judge import Judgement, Verdict
from opconform.conformance.lane import Item, Lane, Loss, Result
from opconform.conformance.limits import judge_vast
from opconform.conformance.trial import Symptom
from opconform.implementations.targets import Source

# The seconds that each worker may lose to crashes and hangs. Past the first mark, a batch is given
# up at its next loss, so that the other batches still get their turn; past the second, all are.
_TOLERANT_SECONDS = 60.0
_TOTAL_SECONDS = 140.0
# Vast cases run one at a time, so that each finds the memory that it has checked for.
_MEMORY = threading.Lock()
# Cells differ a hundredfold in size, so a few more than the workers need are kept ready.
_AHEAD = 4
# A worker idles while its thread waits for the interpreter, by default for 5 ms at a time.
_SWITCH_SECONDS = 0.0002


def _judge(bench: Bench, case: Case) -> Judgement:
    return (judge_vast if case.is_vast else judge)(bench, case)


def as_judgement(result: Judgement | Loss | None) -> Judgement:
    if isinstance(result, Judgement):
        return result
    if result is None:
        return Judgement(Verdict.NOT_RUN)
    if result.hung:
        return Judgement(Verdict.TIMEOUT, "", Symptom.TIMEOUT, result.how, stderr=result.stderr)
    alone = (
        "it needs earlier cases: alone in a fresh worker it did not crash"
        if result.needs_earlier
        else "confirmed alone in a fresh worker"
    )
    return Judgement(
        Verdict.CRASH,
        symptom=Symptom.CRASH,
        detail=f"{result.how}; {alone}",
        stderr=result.stderr,
        needs_earlier=result.needs_earlier,
    )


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

    def __init__(self, lane: Lane, losses: Losses) -> None:
        self._lane, self._losses = lane, losses

    @property
    def load_seconds(self) -> float:
        return self._lane.load_seconds

    def refresh(self) -> None:
        """Replaces the process, so that the target remembers nothing."""
        self._lane.start()

    def _confirm(self, task: Callable[[Bench, Item], Result], item: Item, loss: Loss) -> Loss:
        """Runs the item alone in the fresh worker that replaces the dead one."""
        began = time.monotonic()
        again = self._lane.run(task, [item])[1]
        self._losses.add(time.monotonic() - began)
        return again or replace(loss, needs_earlier=True)

    def run(
        self, task: Callable[[Bench, Item], Result], items: Sequence[Item]
    ) -> list[Result | Loss | None]:
        """None stands for an item that was given up. `task` must be a module's function."""
        results: list[Result | Loss | None] = []
        while len(results) < len(items) and not self._losses.exceed(_TOTAL_SECONDS):
            began = time.monotonic()
            done, loss, starting = self._lane.run(task, items[len(results) :])
            results += done
            if loss is None:
                self._losses.add(starting)
                break
            self._losses.add(time.monotonic() - began)
            results.append(loss if loss.hung else self._confirm(task, items[len(results)], loss))
            if self._losses.exceed(_TOLERANT_SECONDS):
                break
        return results + [None] * (len(items) - len(results))

    def _together(
        self, cases: Sequence[Case], packed: list[bytes]
    ) -> list[Judgement | Loss | None]:
        """A loss takes the judgements of its whole group along, so from then on cases go singly."""
        began = time.monotonic()
        groups, loss, _ = self._lane.run(judge_group, packed)
        results: list[Judgement | Loss | None] = [each for group in groups for each in group]
        if loss is None:
            return results
        self._losses.happened = True
        self._losses.add(time.monotonic() - began)
        lost = len(results) + loss.place
        results += self.run(_judge, cases[len(results) : lost])
        self._lane.stop()
        results.append(loss if loss.hung else self._confirm(_judge, cases[lost], loss))
        return results + self.run(_judge, cases[lost + 1 :])

    def judge(self, cases: Sequence[Case], packed: list[bytes] | None = None) -> list[Judgement]:
        """`packed` is what `pack` made of these cases, if that was done ahead."""
        if any(case.is_vast for case in cases):
            with _MEMORY:
                return list(map(as_judgement, self.run(_judge, cases)))
        if self._losses.happened:
            return list(map(as_judgement, self.run(_judge, cases)))
        return list(map(as_judgement, self._together(cases, packed or pack(cases))))


class Pool:
    """A context manager. Entering it loads the target, or raises UsageError.

    `allowed` has the rules of the allowances that the judge is to apply. `chores` are drawn from
    for as long as the target takes to load.
    """

    def __init__(
        self, source: Source, jobs: int, timeout: float, allowed: frozenset[str] = frozenset()
    ) -> None:
        self.chores: Iterable[object] = ()
        self._lane = partial(Lane, source, timeout=timeout, allowed=allowed)
        self._jobs, self._losses = jobs, Losses(jobs, timeout)
        self._idle: SimpleQueue[Worker] = SimpleQueue()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_SECONDS)
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="opconform-")))
            lanes = [self._lane(folder / str(i)) for i in range(self._jobs)]
            for lane in lanes:
                stack.callback(lane.stop)
                self._idle.put(Worker(lane, self._losses))
            self._threads = ThreadPoolExecutor(self._jobs)
            stack.callback(self._threads.shutdown, cancel_futures=True)
            for lane in lanes:
                stack.callback(lane.close)
            starts = [self._threads.submit(lane.start) for lane in lanes]
            for _ in self.chores:
                if starts[0].done():
                    break
            (self.offer, self.installed), *_ = [start.result() for start in starts]
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def _work(self, job: Callable[[Worker, Item], Result], item: Item) -> Result:
        worker = self._idle.get()
        try:
            return job(worker, item)
        finally:
            self._idle.put(worker)

    def each(
        self, job: Callable[[Worker, Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """The result of the job for each item, as it finishes.

        Jobs run in this process, on a thread for each worker. Items are drawn only a little ahead.
        """
        running: set[Future[Result]] = set()

        def finished() -> Iterator[Result]:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                running.remove(future)
                yield future.result()

        for item in items:
            running.add(self._threads.submit(self._work, job, item))
            if len(running) >= 2 * self._jobs + _AHEAD:
                yield from finished()
        while running:
            yield from finished()
