"""The process in which a worker's tasks run. No code of a target ever does."""

import gc
import os
import pickle
import shutil
import socket
import sys
import threading
import time
import traceback
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from opconform.conformance.judging.invocation import InProcess
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.witness import Witness
from opconform.conformance.workers.channel import Channel
from opconform.conformance.workers.clock import Clock
from opconform.conformance.workers.isolation import Setup, isolated, kill_group
from opconform.conformance.workers.target_process import Remote, TargetLost
from opconform.errors import UsageError
from opconform.implementations.loading.targets import load

# A worker's message that it stopped early, to be replaced before a leak fills the machine.
BLOATED = "bloated"
_MOST_GROWTH = 2**30
_WEIGHING_SECONDS = 0.01
# A target that has stopped answering is mostly dying, and the parent will say how.
_DYING_SECONDS = 5


@dataclass
class Link:
    """The way to a target's process. The witness, as a target, is in the judge's and needs none."""

    end: socket.socket | None
    pid: int


class _Memory:
    """The target's. Growth counts from its first result, since many libraries start late."""

    def __init__(self, pid: int) -> None:
        self._pid, self._due, self._first = pid, 0.0, 0

    @cached_property
    def _process(self) -> psutil.Process:
        return psutil.Process(self._pid)

    def has_leaked(self) -> bool:
        if (now := time.monotonic()) < self._due:
            return False
        self._due = now + _WEIGHING_SECONDS
        with suppress(psutil.Error):
            resident = self._process.memory_info().rss
            self._first = self._first or resident
            return resident - self._first > _MOST_GROWTH
        return False


def _die_with_parent(folder: Path, link: Link) -> None:
    """The target's process cannot see to this itself, since a target may never let go of it."""
    parent = parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # the last worker takes the run's folder along
        folder.parent.rmdir()
    kill_group(link.pid)
    os._exit(1)


def _judge(
    setup: Setup, clock: Clock, end: socket.socket | None, witness: Witness | None = None
) -> tuple[Judge, float]:
    """With the seconds that the target took to load."""
    channel = Channel(end) if end else None
    if channel:
        channel.send("load")
        channel.flush()
    witness = witness or Witness()
    witness.installed = setup.installed or witness.installed
    if channel is None:
        itself = InProcess(load(setup.source), clock, is_witness=True)
        return Judge(itself, witness, True, setup.allowed, setup.strict), 0.0
    target = Remote(channel)
    return Judge(target, witness, False, setup.allowed, setup.strict), target.load_seconds


def _work(judge: Judge, setup: Setup, clock: Clock, pipe: Connection, memory: _Memory) -> Link:
    """Runs tasks, until the parent sends the link to a fresh target instead."""
    with setup.journal.open("ab") as journal:
        while not isinstance(message := pipe.recv(), Link):
            task, items = message
            for item in items:
                clock.start()
                if os.lseek(2, 0, os.SEEK_END):
                    os.ftruncate(2, 0)
                journal.write(pickle.dumps(task(judge, item)))
                journal.flush()
                if bloated := memory.has_leaked():
                    break
            pipe.send(BLOATED if bloated else None)
    return message


def _serve(setup: Setup, clock: Clock, pipe: Connection, link: Link) -> None:
    judge, load_seconds = _judge(setup, clock, link.end)
    # Cases make many small objects and no cycles, so looking for those is mostly wasted.
    gc.freeze()
    gc.set_threshold(20_000)
    while True:
        pipe.send((judge.target.offer, judge.witness.installed, load_seconds))
        with link.end or nullcontext():
            fresh = _work(judge, setup, clock, pipe, _Memory(link.pid))
        link.end, link.pid = fresh.end, fresh.pid
        judge, load_seconds = _judge(setup, clock, link.end, judge.witness)


def _for_the_parent(error: Exception, setup: Setup) -> Exception:
    """A target's own exceptions never get this far, so this one is not its fault."""
    if isinstance(error, UsageError):
        return error
    if isinstance(error, OSError):
        return UsageError(f"cannot keep results in {setup.journal.parent}: {error.strerror}")
    return RuntimeError(f"a worker failed:\n{traceback.format_exc()}")


def main(setup: Setup, clock: Clock, pipe: Connection, link: Link | None) -> None:
    with isolated(setup):
        link = link or Link(None, os.getpid())
        watch = threading.Thread(target=_die_with_parent, args=[setup.journal.parent, link])
        watch.start()
        try:
            _serve(setup, clock, pipe, link)
        except TargetLost:
            time.sleep(_DYING_SECONDS)
            sys.exit("The target has closed the connection to its judge.")
        except Exception as error:
            with suppress(OSError):
                pipe.send(_for_the_parent(error, setup))
            watch.join()  # the parent ends this process, or else has ended itself
