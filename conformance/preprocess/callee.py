"""A port or an original, in a process of its own. Nothing that it sends back is unpickled."""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

import msgspec
import numpy as np

from opconform.conformance.preprocess.serving import MOST_ELEMENTS
from opconform.conformance.workers.isolation import kill_group
from opconform.conformance.workers.starting import DEFAULTS
from opconform.errors import UsageError
from opconform.implementations.loading import python_files
from opconform.spec.dtypes import DTYPES, Array

_SERVE = "from opconform.conformance.preprocess.serving import serve; serve()"
# Loading may take this many times as long as a call, and so may a download.
_LOADING = 6


class Failed(Exception):
    """No result for one image. Where `is_lost`, the process is gone."""

    def __init__(self, how: str, is_lost: bool = False) -> None:
        super().__init__(how)
        self.is_lost = is_lost


class _Reply(msgspec.Struct):
    about: str = ""
    refusal: str = ""
    error: str = ""
    shape: tuple[int, ...] | None = None
    stored: str = ""
    dtype: str = ""
    library: str = ""


def _printable(text: str) -> str:
    return text if text.isprintable() else text.encode("unicode_escape").decode()


def arguments(text: str, *, may_be_processor: bool) -> list[str]:
    """Raises UsageError for what can be seen to be wrong without loading anything."""
    if named := python_files.named_function(text):
        return list(named)
    if text.endswith(".py") or not may_be_processor:
        raise UsageError(f"{text} names no function: write it as file.py:function")
    return [text]


class Callee:
    """It starts to load at once. `library` is the one whose resize it was seen to call."""

    def __init__(self, text: str, words: list[str], timeout: float) -> None:
        self.text, self._timeout = text, timeout
        self._is_processor = len(words) == 1
        self.about = self.library = self.dtype = ""
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        path = os.pathsep.join(filter(None, map(str, sys.path)))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            env=DEFAULTS | os.environ | {"PYTHONPATH": path},
            start_new_session=True,
        )
        self._waiter = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        kill_group(self._process.pid)
        self._waiter.shutdown(wait=False)
        with suppress(OSError), self._printed, self._process:  # closes its pipes
            pass

    def _exchange(self, image: Array | None) -> tuple[_Reply, Array | None]:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        if image is not None:
            requests.write(json.dumps(image.shape[:2]).encode() + b"\n" + image.tobytes())
            requests.flush()
        reply = msgspec.json.decode(replies.readline(2**16), type=_Reply)
        reply.refusal, reply.error = _printable(reply.refusal), _printable(reply.error)
        if reply.shape is None:
            return reply, None
        dtype, count = DTYPES[reply.stored], min(math.prod(reply.shape), MOST_ELEMENTS)
        return reply, np.frombuffer(replies.read(count * dtype.itemsize), dtype).reshape(
            reply.shape
        )

    def _ending(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        code = self._process.returncode
        if code is None:
            return "closed or wrote to a file descriptor that is not its own"
        is_signal = -code in list(signal.Signals)
        how = f"was killed by {signal.Signals(-code).name}" if is_signal else f"exited with {code}"
        self._printed.seek(max(self._printed.seek(0, os.SEEK_END) - 300, 0))
        last = self._printed.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"{how}, after it printed: {_printable(last)}" if last else how

    def _ask(self, image: Array | None, seconds: float) -> tuple[_Reply, Array | None]:
        try:
            return self._waiter.submit(self._exchange, image).result(min(seconds, 1e6))
        except TimeoutError:
            kill_group(self._process.pid)
            raise Failed(f"gave no answer in {seconds:g} s (see --timeout)", True) from None
        except (OSError, ValueError, KeyError, msgspec.MsgspecError):
            raise Failed(self._ending(), True) from None

    def wait_until_loaded(self) -> None:
        try:
            reply, _ = self._ask(None, self._timeout * _LOADING * (3 if self._is_processor else 1))
        except Failed as failure:
            raise UsageError(f"cannot load {self.text}: it {failure}") from None
        if reply.refusal:
            raise UsageError(reply.refusal)
        self.about = reply.about

    def __call__(self, image: Array) -> Array:
        """The image is (height, width, 3). Raises Failed, or UsageError for what is no array."""
        reply, values = self._ask(image, self._timeout)
        if reply.refusal:
            raise UsageError(f"{self.text} {reply.refusal}")
        if values is None:
            raise Failed(reply.error)
        self.library, self.dtype = reply.library, reply.dtype
        return values
