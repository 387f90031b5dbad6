"""One worker at a time, seen from the parent: it is replaced when it dies or hangs.

A worker is two processes, which end together: the target's, and its judge's.
"""

import io
import itertools
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.witness import Installed
from opconform.conformance.workers import judge_process, starting, target_process
from opconform.conformance.workers.clock import SLOTS, Clock
from opconform.conformance.workers.isolation import Setup, kill_group
from opconform.conformance.workers.last_words import last_words
from opconform.errors import Stopped, UsageError
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import Offer

Item = TypeVar("Item")
Result = TypeVar("Result")

LOAD_SECONDS = 600
# What PyTorch and the judge get for one case, on top of the target's own time.
_JUDGE_SECONDS = 300
_POLL_SECONDS = 0.05
# multiprocessing reaps all its children whenever it starts one, and does so without a lock.
_PROCESSES = threading.Lock()


@dataclass(frozen=True)
class Loss:
    """A worker that died or hung on an item. `stderr` has what it wrote there about that.

    Where the item was several cases, `place` is that of the one that had its turn. `is_second`
    is whether that was the case's second call.
    """

    hung: bool
    how: str
    stderr: tuple[str, ...]
    place: int = 0
    is_second: bool = False
    needs_earlier: bool = False


@contextmanager
def _script_hidden() -> Iterator[None]:
    """multiprocessing would run the caller's script again in each worker."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _ending(code: int | None) -> str:
    if code is not None and -code in list(signal.Signals):
        return f"killed by {signal.Signals(-code).name}"
    return f"exited with status {code}"


def _end(processes: Sequence[Any]) -> list[int | None]:
    codes = []
    for process in processes:
        kill_group(process.pid)
    for process in processes:
        process.join()
        codes.append(process.exitcode)
        process.close()
    return codes


class Lane:
    """Once `stop` is set, or the lane is closed, whatever waits on it raises Stopped."""

    def __init__(
        self,
        source: Source,
        folder: Path,
        timeout: float,
        allowed: frozenset[str],
        stop: threading.Event,
        strict: bool = False,
    ) -> None:
        folder.mkdir()
        self._context, self._timeout, self._stop = starting.context(), timeout, stop
        self._setup = Setup(
            source, allowed, folder / "journal", folder / "stderr", dict(os.environ), strict=strict
        )
        self.load_seconds = 0.0
        self._clock = Clock(self._context.RawArray("d", SLOTS))
        # The target's, unless it is the witness, and then the judge's.
        self._processes: list[Any] = []
        self._closed = False

    def _check_running(self) -> None:
        if self._closed or self._stop.is_set():
            raise Stopped

    def _spawn(self, main: Callable[..., None], *arguments: object) -> int:
        process = self._context.Process(target=main, args=(self._setup, self._clock, *arguments))
        with _script_hidden():
            process.start()
        self._processes.append(process)
        return int(process.pid)

    @contextmanager
    def _spawn_target(self) -> Iterator[judge_process.Link]:
        """The link must be handed to the judge meanwhile, since the parent keeps no end of it."""
        judges_end, targets_end = socket.socketpair()
        with judges_end, targets_end:
            yield judge_process.Link(judges_end, self._spawn(target_process.main, targets_end))

    def _spawn_both(self, pipe: Connection) -> None:
        with nullcontext() if self._setup.source.is_witness else self._spawn_target() as link:
            self._spawn(judge_process.main, pipe, link)

    def start(self) -> tuple[Offer, Installed]:
        """Starts a fresh worker. Raises UsageError if the target does not load."""
        self.end()
        self._setup.journal.write_bytes(b"")
        self._setup.stderr.write_bytes(b"")
        self._pipe, theirs = self._context.Pipe()
        with _PROCESSES, theirs:
            self._check_running()
            self._spawn_both(theirs)
        self._clock.start()
        reply = self._await(LOAD_SECONDS)
        if isinstance(reply, Loss):
            said = "".join(f"\n  {line}" for line in reply.stderr)
            raise UsageError(f"loading {self._setup.source.text} failed: {reply.how}{said}")
        offer, installed, self.load_seconds = reply
        self._setup = replace(self._setup, installed=installed)
        return offer, installed

    def refresh(self) -> None:
        """Replaces the target's process. The judge stays, with the tables that it has made."""
        if len(self._processes) < 2:
            self.start()
            return
        with _PROCESSES:
            self._check_running()
            _end([self._processes.pop(0)])
            self._clock.start()
            with self._spawn_target() as link, suppress(OSError):  # the judge may have died
                self._processes.reverse()
                self._pipe.send(link)
        if isinstance(self._await(LOAD_SECONDS), Loss):
            self.start()

    def end(self) -> list[int | None]:
        """Ends the worker, if there is one, and gives the exit code of each of its processes."""
        with _PROCESSES:
            processes, self._processes = self._processes, []
            codes = _end(processes)
        if processes:
            self._pipe.close()
        return codes

    def close(self) -> None:
        """May be called from any thread, and wakes the one that waits on this lane."""
        with _PROCESSES:
            self._closed = True
            for process in self._processes:
                kill_group(process.pid)

    def _loss(self, hung: bool, how: str) -> Loss:
        return Loss(hung, how, last_words(self._setup.stderr), *self._clock.turn)

    def _await(self, own_seconds: float) -> Any:
        """The worker's next message, or the Loss of the worker."""
        sentinels = [process.sentinel for process in self._processes]
        while not wait([self._pipe, *sentinels], _POLL_SECONDS):
            self._check_running()
            elapsed, timeouts = self._clock.read()
            limit = self._timeout * timeouts if timeouts else own_seconds
            if elapsed > limit:
                self.end()
                return self._loss(True, f"no answer in {limit:g} s")
        with suppress(EOFError, OSError):
            if self._pipe.poll():
                reply = self._pipe.recv()
                if isinstance(reply, UsageError | RuntimeError):
                    raise reply
                return reply
        # The pipe can close a moment before the process ends, and the exit code is wanted.
        dead = wait(sentinels, 1)
        first = next((place for place, each in enumerate(sentinels) if each in dead), -1)
        how = _ending(self.end()[first])
        self._check_running()
        return self._loss(False, how)

    def _journal(self) -> Iterator[Any]:
        """Empties the journal. A worker that was lost may have left half a result at its end."""
        content = io.BytesIO(self._setup.journal.read_bytes())
        os.truncate(self._setup.journal, 0)
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                yield pickle.load(content)

    def run(
        self, task: Callable[[Judge, Item], Result], items: Sequence[Item]
    ) -> tuple[list[Result], Loss | None, float]:
        """The results up to the first loss; that loss; and the seconds spent on fresh workers.

        A run that is stopped gives the results so far, and no loss.
        """
        results: list[Result] = []
        loss, waited = None, 0.0
        try:
            while loss is None and len(results) < len(items):
                self._check_running()
                began = time.monotonic()
                if not self._processes:
                    self.start()
                waited += time.monotonic() - began
                self._clock.start()
                with suppress(OSError):  # a worker that died while idle is noticed below
                    self._pipe.send((task, items[len(results) :]))
                reply = self._await(_JUDGE_SECONDS + self._timeout)
                loss = reply if isinstance(reply, Loss) else None
                # A worker that dies after its last result is blamed on that last item.
                results += itertools.islice(self._journal(), len(items) - len(results) - bool(loss))
                if reply == judge_process.BLOATED:
                    self.end()
        except Stopped:
            if self.end():
                results += self._journal()
        return results, loss, waited
