"""A process of our own, in which Python's and pytest's checks run.

The caller has often imported the target, which may have changed its process in any way. And a run
sets environment variables and starts a fork server, which are not for the caller to inherit.
"""

import os
import pickle
import pkgutil
import queue
import subprocess
import sys
import threading
import traceback
import weakref
from pathlib import Path
from typing import Any

from opconform.errors import UsageError

# Kept from call to call, since starting one takes as long as importing PyTorch.
_kept = threading.local()


def _process() -> "subprocess.Popen[bytes]":
    owner, process = getattr(_kept, "process", (None, None))
    if owner != os.getpid() or process is None or process.poll() is not None:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from opconform.apart import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
            start_new_session=True,
        )
        _kept.process = os.getpid(), process
        weakref.finalize(threading.current_thread(), process.communicate)
    return process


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
        process.kill()  # its workers follow
        process.wait()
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
