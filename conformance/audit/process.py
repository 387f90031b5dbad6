"""A process for the model, seen from the parent. A model or its converter may crash or hang."""

import os
import pkgutil
import threading
import traceback
from contextlib import suppress
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from typing import Any

from opconform.conformance.workers.clock import Clock
from opconform.conformance.workers.isolation import Setup, isolated, kill_group
from opconform.conformance.workers.lane import Lane
from opconform.conformance.workers.target_process import load_backends
from opconform.errors import UsageError


def _die_with_parent() -> None:
    parent = parent_process()
    assert parent is not None
    parent.join()
    kill_group(os.getpid())


def _serve(setup: Setup, clock: Clock, pipe: Connection) -> None:
    with isolated(setup):
        threading.Thread(target=_die_with_parent, daemon=True).start()
        pipe.send((None, None, 0.0))
        while True:
            name, arguments = pipe.recv()
            try:
                load_backends(setup)
                task = pkgutil.resolve_name(f"opconform.conformance.audit.serving:{name}")
                pipe.send(task(*arguments))
            except UsageError as error:
                pipe.send(error)
            except Exception:
                pipe.send(RuntimeError(f"the model's process failed:\n{traceback.format_exc()}"))


class ModelProcess(Lane):
    """A lane whose one process has no judge: the parent compares what it sends back."""

    def _spawn_both(self, pipe: Connection) -> None:
        self._spawn(_serve, pipe)

    def ask(self, seconds: float, name: str, *arguments: object) -> Any:
        """The result of that function of `serving`, or the Loss of the process."""
        if not self._processes:
            self.start()
        self._clock.start()
        with suppress(OSError):  # a process that died while idle is noticed below
            self._pipe.send((name, arguments))
        return self._await(seconds)
