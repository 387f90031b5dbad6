"""The inside of a worker process: it loads a target and runs tasks on it."""

import gc
import os
import pickle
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

from opconform.conformance.bench import Bench
from opconform.conformance.clock import Clock
from opconform.conformance.witness import Installed, Witness
from opconform.implementations.errors import UsageError
from opconform.implementations.targets import Source, load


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


def _die_with_parent() -> None:
    parent = parent_process()
    assert parent is not None
    parent.join()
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
    threading.Thread(target=_die_with_parent, daemon=True).start()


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
    stderr = os.dup(2)
    gc.freeze()  # so that no collection walks through the modules that the target imported
    with setup.journal.open("ab", buffering=0) as journal:
        pipe.send((target.offer, witness.installed, loading))
        while True:
            task, items = pipe.recv()
            for item in items:
                clock.start()
                clock.place = 0
                if os.lseek(stderr, 0, os.SEEK_END):
                    os.ftruncate(stderr, 0)
                journal.write(pickle.dumps(task(bench, item)))
            pipe.send(None)


def main(setup: Setup, clock: Clock, pipe: Connection) -> None:
    status = 1
    try:
        _isolate(setup)
        _serve(setup, clock, pipe)
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
        if isinstance(exit.code, str):
            print(exit.code, file=sys.stderr)
    except Exception:
        # A target's own exceptions never get this far, so this one is not its fault.
        with suppress(OSError):
            pipe.send(RuntimeError(f"a worker failed:\n{traceback.format_exc()}"))
    except BaseException:
        traceback.print_exc()
    finally:
        # A plain return would wait for any thread that the target left running.
        os._exit(status)
