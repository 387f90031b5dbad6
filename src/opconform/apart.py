"""A process of our own, in which Python's and pytest's checks run.

The caller has often imported the target, which may have changed its process in any way. And a run
sets environment variables and starts a fork server, which are not for the caller to inherit.
"""

import os
import pickle
import pkgutil
import queue
import shutil
import subprocess
import sys
import threading
import traceback
import weakref
from contextlib import suppress
from multiprocessing import util
from pathlib import Path
from typing import Any

from opconform.errors import UsageError

_ENDING_SECONDS = 2


class _Kept(threading.local):
    """Each thread keeps its process, since starting one takes as long as importing PyTorch."""

    process: "subprocess.Popen[bytes] | None" = None
    # The pid and the environment for which it was started.
    started_for: object = None


_kept = _Kept()


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Its workers follow it. In a fork of the caller it is no child, and is left alone."""
    if process.poll() is None:
        with suppress(OSError, subprocess.TimeoutExpired):
            process.communicate(timeout=_ENDING_SECONDS)  # it ends when its input does
        process.kill()
    with suppress(OSError), process:  # closes its pipes
        process.wait()


def _process() -> "subprocess.Popen[bytes]":
    """A new one if the environment has changed, since libraries read that only as they load."""
    environment = {name: v for name, v in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    wanted = os.getpid(), environment
    if _kept.process and (_kept.started_for != wanted or _kept.process.poll() is not None):
        _end(_kept.process)
        _kept.process = None
    if _kept.process is None:
        _kept.started_for = wanted
        _kept.process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from opconform.apart import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
            start_new_session=True,
        )
        weakref.finalize(threading.current_thread(), _end, _kept.process)
    return _kept.process


def call(function: str, *arguments: object) -> Any:
    """Runs `module:function` there, with this process's folder, environment and import path."""
    process = _process()
    assert process.stdin is not None
    assert process.stdout is not None
    request = pickle.dumps((Path.cwd(), dict(os.environ), sys.path, function, arguments))
    try:
        process.stdin.write(request)
        process.stdin.flush()
        error, result = pickle.load(process.stdout)
    except BaseException as interruption:
        _end(process)
        if isinstance(interruption, EOFError | OSError):
            raise UsageError("the process that ran the check has died") from None
        raise
    if error:
        raise error
    return result


def _read_requests(requests: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:  # the caller is gone, perhaps in the middle of a run
        shutil.rmtree(util.get_temp_dir(), ignore_errors=True)  # the fork server's socket
        os._exit(0)


def serve() -> None:
    from opconform.conformance.workers import starting

    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    starting.context()
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=[requests], daemon=True).start()
    while True:
        folder, environment, sys.path[:], function, arguments = requests.get()
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(starting.DEFAULTS | environment)
        reply: tuple[Exception | None, object]
        try:
            reply = None, pkgutil.resolve_name(function)(*arguments)
        except (UsageError, OSError) as error:
            reply = UsageError(str(error)), None
        except Exception:
            reply = RuntimeError(f"{traceback.format_exc()}This is a bug in opconform."), None
        replies.write(pickle.dumps(reply))
        replies.flush()
