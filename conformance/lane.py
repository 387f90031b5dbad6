"""One worker process at a time, seen from the parent: it is replaced when it dies or hangs."""

import io
import itertools
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from opconform.conformance import starting, worker
from opconform.conformance.bench import Bench
from opconform.conformance.clock import SLOTS, Clock
from opconform.conformance.witness import Installed
from opconform.implementations.errors import UsageError
from opconform.implementations.targets import Offer, Source

Item = TypeVar("Item")
Result = TypeVar("Result")

LOAD_SECONDS = 600
# What PyTorch and the judge get for one case, on top of the target's own time.
_JUDGE_SECONDS = 300
_POLL_SECONDS = 0.05
_STDERR_LINES = 6
# multiprocessing reaps all its children whenever it starts one, and does so without a lock.
_PROCESSES = threading.Lock()


@dataclass(frozen=True)
class Loss:
    """A worker that died or hung on an item. `stderr` is the last lines that it wrote there.

    Where the item was several cases, `place` is that of the one that had its turn.
    """

    hung: bool
    how: str
    stderr: tuple[str, ...]
    place: int = 0
    needs_earlier: bool = False


class Closed(Exception):
    """The run has ended, so no new worker may start."""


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


class Lane:
    def __init__(
        self, source: Source, folder: Path, timeout: float, allowed: frozenset[str]
    ) -> None:
        folder.mkdir()
        self._context, self._timeout = starting.context(), timeout
        files = folder / "journal", folder / "stderr"
        self._setup = worker.Setup(source, allowed, *files, dict(os.environ))
        self.load_seconds = 0.0
        self._clock = Clock(self._context.RawArray("d", SLOTS))
        self._process: Any = None
        self._closed = False

    def start(self) -> tuple[Offer, Installed]:
        """Starts a fresh worker. Raises UsageError if the target does not load."""
        self.stop()
        self._setup.journal.write_bytes(b"")
        self._setup.stderr.write_bytes(b"")
        self._pipe, theirs = self._context.Pipe()
        with _PROCESSES:
            if self._closed:
                raise Closed
            arguments = (self._setup, self._clock, theirs)
            process = self._context.Process(target=worker.main, args=arguments)
            with _script_hidden():
                process.start()
            self._process = process
        theirs.close()
        self._clock.start()
        reply = self._await(LOAD_SECONDS)
        if isinstance(reply, Loss):
            said = "".join(f"\n  {line}" for line in reply.stderr)
            raise UsageError(f"loading {self._setup.source.text} failed: {reply.how}{said}")
        offer, installed, self.load_seconds = reply
        self._setup = replace(self._setup, installed=installed)
        return offer, installed

    def _kill(self) -> None:
        """The whole group, since a target may have started processes of its own."""
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()

    def stop(self) -> int | None:
        """Ends the worker, if there is one, and gives its exit code."""
        with _PROCESSES:
            if self._process is None:
                return None
            self._kill()
            self._process.join()
            code: int | None = self._process.exitcode
            self._process.close()
            self._process = None
        self._pipe.close()
        return code

    def close(self) -> None:
        """May be called from any thread, and wakes the one that waits on this lane."""
        with _PROCESSES:
            self._closed = True
            if self._process is not None:
                self._kill()

    def _stderr(self) -> tuple[str, ...]:
        with self._setup.stderr.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 4096, 0))
            lines = file.read().decode(errors="replace").splitlines()
        return tuple(line[:300] for line in lines if line.strip())[-_STDERR_LINES:]

    def _await(self, own_seconds: float) -> Any:
        """The worker's next message, or the Loss of the worker."""
        while not wait([self._pipe, self._process.sentinel], _POLL_SECONDS):
            elapsed, timeouts = self._clock.read()
            limit = self._timeout * timeouts if timeouts else own_seconds
            if elapsed > limit:
                self.stop()
                return Loss(True, f"no answer in {limit:g} s", self._stderr(), self._clock.place)
        with suppress(EOFError, OSError):
            if self._pipe.poll():
                reply = self._pipe.recv()
                if isinstance(reply, UsageError | RuntimeError):
                    raise reply
                return reply
        # The pipe can close a moment before the process ends, and the exit code is wanted.
        wait([self._process.sentinel], 1)
        how = _ending(self.stop())
        if self._closed:
            raise Closed
        return Loss(False, how, self._stderr(), self._clock.place)

    def _journal(self) -> Iterator[Any]:
        """Empties the journal. A worker that was lost may have left half a result at its end."""
        content = io.BytesIO(self._setup.journal.read_bytes())
        os.truncate(self._setup.journal, 0)
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                yield pickle.load(content)

    def run(
        self, task: Callable[[Bench, Item], Result], items: Sequence[Item]
    ) -> tuple[list[Result], Loss | None, float]:
        """The results up to the first loss; that loss; and the seconds spent on fresh workers."""
        results: list[Result] = []
        loss, waited = None, 0.0
        while loss is None and len(results) < len(items):
            began = time.monotonic()
            if self._process is None:
                self.start()
            waited += time.monotonic() - began
            self._clock.start()
            with suppress(OSError):  # a worker that died while idle is noticed below
                self._pipe.send((task, items[len(results) :]))
            reply = self._await(_JUDGE_SECONDS + self._timeout)
            loss = reply if isinstance(reply, Loss) else None
            # A worker that dies after its last result is blamed on that last item.
            results += itertools.islice(self._journal(), len(items) - len(results) - bool(loss))
            if reply == worker.BLOATED:
                self.stop()
        return results, loss, waited
