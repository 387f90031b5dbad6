"""The inside of a worker process: it loads a target and runs tasks on it."""

import gc
import os
import pickle
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from opconform.conformance.bench import Bench
from opconform.conformance.clock import Clock
from opconform.conformance.witness import Installed, Witness
from opconform.implementations.errors import UsageError
from opconform.implementations.targets import Source, load

# A worker's message that it stopped early, to be replaced before a leak fills the machine.
BLOATED = "bloated"
_MOST_GROWTH = 2**30
_WEIGHING_SECONDS = 0.01


@dataclass(frozen=True)
class Setup:
    """Each result is appended to `journal` as soon as it exists, so that a crash loses none.

    `installed` is what an earlier worker found out about PyTorch, which saves probing it again.
    """

    source: Source
    allowed: frozenset[str]
    journal: Path
    stderr: Path
    environment: dict[str, str]
    installed: Installed | None = None


class _Memory:
    """Growth counts from the first result, since many libraries start on their first call."""

    def __init__(self) -> None:
        self._process, self._due = psutil.Process(), 0.0
        self._first = 0

    def has_leaked(self) -> bool:
        if (now := time.monotonic()) < self._due:
            return False
        self._due, resident = now + _WEIGHING_SECONDS, self._process.memory_info().rss
        self._first = self._first or resident
        return resident - self._first > _MOST_GROWTH


def _die_with_parent(folder: Path) -> None:
    parent = parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # the last worker takes the run's folder along
        folder.parent.rmdir()
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _isolate(setup: Setup) -> None:
    """Nothing that the target prints, reads or starts may reach the parent or the terminal."""
    os.environ.clear()
    os.environ.update(setup.environment)
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    os.dup2(os.open(setup.stderr, os.O_WRONLY | os.O_APPEND), 2)
    if sys.platform != "win32":
        import resource

        os.setsid()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=_die_with_parent, args=[setup.journal.parent], daemon=True).start()


def _serve(setup: Setup, clock: Clock, pipe: Connection) -> None:
    import torch

    # Workers already fill the cores. A target that wants more threads sets them as it loads.
    torch.set_num_threads(1)
    witness, began = Witness(), time.monotonic()
    if setup.installed:
        witness.installed = setup.installed
    try:
        target = load(setup.source)
    except UsageError as error:
        pipe.send(error)
        return
    loading = time.monotonic() - began
    is_witness = setup.source.text == "torch" and setup.source.array in (None, "torch")
    bench = Bench(target, witness, clock, is_witness, setup.allowed)
    stderr, memory = os.dup(2), _Memory()
    # Cases make many small objects and no cycles, so looking for those is mostly wasted.
    gc.freeze()
    gc.set_threshold(20_000)
    with setup.journal.open("ab") as journal:
        pipe.send((target.offer, witness.installed, loading))
        while True:
            task, items = pipe.recv()
            for item in items:
                clock.start()
                clock.place = 0
                if os.lseek(stderr, 0, os.SEEK_END):
                    os.ftruncate(stderr, 0)
                journal.write(pickle.dumps(task(bench, item)))
                journal.flush()
                if bloated := memory.has_leaked():
                    break
            pipe.send(BLOATED if bloated else None)


def main(setup: Setup, clock: Clock, pipe: Connection) -> None:
    status = 1
    try:
        _isolate(setup)
        _serve(setup, clock, pipe)
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
        if isinstance(exit.code, str):
            print(exit.code, file=sys.stderr)
    except Exception as error:
        # A target's own exceptions never get this far, so this one is not its fault.
        failure: Exception = RuntimeError(f"a worker failed:\n{traceback.format_exc()}")
        if isinstance(error, OSError):
            failure = UsageError(f"cannot keep results in {setup.journal.parent}: {error.strerror}")
        with suppress(OSError):
            pipe.send(failure)
    except BaseException:
        traceback.print_exc()
    finally:
        # A plain return would wait for any thread that the target left running.
        os._exit(status)
