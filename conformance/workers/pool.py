"""A target in several workers, which jobs take turns at."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Self

from opconform.conformance.workers.lane import Item, Lane, Result
from opconform.conformance.workers.worker import Losses, Worker
from opconform.implementations.loading.source import Source

# Cells differ a hundredfold in size, so a few more than the workers need are kept ready.
_AHEAD = 4
# A worker idles while its thread waits for the interpreter, by default for 5 ms at a time.
_SWITCH_SECONDS = 0.0002


class Pool:
    """A context manager. Entering it loads the target, or raises UsageError.

    `allowed` has the rules of the allowances that the judge is to apply, and with `strict` it
    excuses nothing. `chores` are drawn from for as long as the target takes to load. Once `stop` is
    set, jobs give up and no more begin.
    """

    def __init__(
        self,
        source: Source,
        jobs: int,
        timeout: float,
        allowed: frozenset[str] = frozenset(),
        stop: threading.Event | None = None,
        strict: bool = False,
    ) -> None:
        self.chores: Iterable[object] = ()
        self._stop = stop or threading.Event()
        self._lane = partial(
            Lane, source, timeout=timeout, allowed=allowed, stop=self._stop, strict=strict
        )
        self._jobs, self._losses = jobs, Losses(jobs, timeout)
        self._idle: SimpleQueue[Worker] = SimpleQueue()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_SECONDS)
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="opconform-")))
            lanes = [self._lane(folder / str(i)) for i in range(self._jobs)]
            for lane in lanes:
                stack.callback(lane.end)
            self._threads = ThreadPoolExecutor(self._jobs)
            stack.callback(self._threads.shutdown, cancel_futures=True)
            for lane in lanes:
                stack.callback(lane.close)
            starts = [self._threads.submit(lane.start) for lane in lanes]
            for _ in self.chores:
                if starts[0].done():
                    break
            (self.offer, self.installed), *_ = [start.result() for start in starts]
            for lane in lanes:
                self._idle.put(Worker(lane, self._losses, self.offer))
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
            if self._stop.is_set():
                break
            running.add(self._threads.submit(self._work, job, item))
            if len(running) >= 2 * self._jobs + _AHEAD:
                yield from finished()
        while running:
            yield from finished()
