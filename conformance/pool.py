"""Runs tasks on a target in worker processes, and pins each crash or hang to its item."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Self

from opconform.conformance.judge import Bench
from opconform.conformance.lane import Item, Lane, Loss, Result
from opconform.implementations.targets import Source

# The seconds that each worker may lose to crashes and hangs. Past the first mark, a batch is given
# up at its next loss, so that the other batches still get their turn; past the second, all are.
_TOLERANT_SECONDS = 60.0
_TOTAL_SECONDS = 140.0


class Pool:
    """A context manager. Entering it loads the target, or raises UsageError."""

    def __init__(self, source: Source, jobs: int, timeout: float) -> None:
        self._source, self._jobs, self._timeout = source, jobs, timeout
        self._idle: SimpleQueue[Lane] = SimpleQueue()
        self._lost: list[float] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="opconform-")))
            lanes = [Lane(self._source, folder / str(i), self._timeout) for i in range(self._jobs)]
            for lane in lanes:
                stack.callback(lane.stop)
                self._idle.put(lane)
            self._threads = ThreadPoolExecutor(self._jobs)
            stack.callback(self._threads.shutdown, cancel_futures=True)
            for lane in lanes:
                stack.callback(lane.close)
            (self.offer, self.installed), *_ = self._threads.map(Lane.start, lanes)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def _has_lost(self, seconds: float) -> bool:
        # A long --timeout stretches the marks, so that one hang never ends a run.
        return sum(self._lost) / self._jobs > seconds * max(1.0, self._timeout / 60)

    def _confirm(
        self, lane: Lane, task: Callable[[Bench, Item], Result], item: Item, loss: Loss
    ) -> Loss:
        """Runs the item alone in the fresh worker that replaces the dead one."""
        began = time.monotonic()
        again = lane.run(task, [item])[1]
        self._lost.append(time.monotonic() - began)
        return again or replace(loss, needs_earlier=True)

    def _batch(
        self, task: Callable[[Bench, Item], Result], items: Sequence[Item]
    ) -> list[Result | Loss | None]:
        lane = self._idle.get()
        results: list[Result | Loss | None] = []
        try:
            while len(results) < len(items) and not self._has_lost(_TOTAL_SECONDS):
                began = time.monotonic()
                done, loss, starting = lane.run(task, items[len(results) :])
                results += done
                if loss is None:
                    self._lost.append(starting)
                    break
                self._lost.append(time.monotonic() - began)
                if not loss.hung:
                    loss = self._confirm(lane, task, items[len(results)], loss)
                results.append(loss)
                if self._has_lost(_TOLERANT_SECONDS):
                    break
        finally:
            self._idle.put(lane)
        return results + [None] * (len(items) - len(results))

    def map(
        self, task: Callable[[Bench, Item], Result], batches: Iterable[Sequence[Item]]
    ) -> Iterator[tuple[Sequence[Item], list[Result | Loss | None]]]:
        """Each batch with its results, as it finishes. None stands for an item that was given up.

        `task` must be a module's function. Batches are drawn only a little ahead of the workers.
        """
        running: dict[Future[list[Result | Loss | None]], Sequence[Item]] = {}

        def finished() -> Iterator[tuple[Sequence[Item], list[Result | Loss | None]]]:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()

        for batch in batches:
            running[self._threads.submit(self._batch, task, batch)] = batch
            if len(running) >= 2 * self._jobs:
                yield from finished()
        while running:
            yield from finished()
