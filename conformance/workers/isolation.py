"""What both processes of a worker do to stay apart from the terminal, and how they end."""

import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from opconform.conformance.judging.witness import Installed
from opconform.implementations.loading.source import Source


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
    strict: bool = False


def kill_group(pid: int) -> None:
    """The process and all that it started."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    with suppress(OSError):  # it may not have made its group yet
        os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))


def _detach(setup: Setup) -> None:
    os.environ.clear()
    os.environ.update(setup.environment)
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    os.dup2(os.open(setup.stderr, os.O_WRONLY | os.O_APPEND), 2)
    if sys.platform != "win32":
        import resource

        os.setsid()
        for number in (signal.SIGTERM, signal.SIGHUP):  # the fork server ignores them
            signal.signal(number, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@contextmanager
def isolated(setup: Setup) -> Iterator[None]:
    """The rest of a process's life. Nothing that it prints, reads or starts reaches the parent."""
    status = 1
    try:
        _detach(setup)
        yield
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
        if isinstance(exit.code, str):
            print(exit.code, file=sys.stderr, flush=True)
    except BaseException:
        traceback.print_exc()
    finally:
        # A plain return would wait for any thread that the target left running.
        os._exit(status)
