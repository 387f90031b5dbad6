"""A running program as a target: `exec:COMMAND`."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from typing import NoReturn, cast

from opconform.errors import Unsupported, UsageError
from opconform.implementations.command_lines import words_of
from opconform.implementations.programs import guards, protocol, requests

GREETING_SECONDS = 30
_EXIT_SECONDS = 2
_EX_PROTOCOL = 76


class Lost(SystemExit):
    """The program died or broke the protocol.

    An ordinary exception would pass for the refusal of a call. This one ends the worker, so the
    verdict is a crash, and the next case gets a fresh program.
    """


def split(command: str) -> list[str]:
    """The command's words. A file's path is one word, even with spaces in it."""
    try:
        return [command] if os.path.isfile(command) else words_of(command)  # noqa: PTH113
    except ValueError as error:
        raise UsageError(f"exec:{command}: {str(error).lower()}") from None


def check(command: str) -> None:
    """Raises UsageError for a command that cannot start."""
    words = split(command)
    if not words:
        raise UsageError("exec: needs a command, as in exec:./kernel")
    if not shutil.which(words[0]):
        problem = "no such program"
        if Path(words[0]).is_file():
            is_runnable = os.access(words[0], os.X_OK)
            problem = f"write it as ./{words[0]}" if is_runnable else "the file is not executable"
        raise UsageError(f"exec:{command}: cannot run {words[0]}: {problem}")


class Program:
    def __init__(self, words: list[str]) -> None:
        try:
            self._process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            raise UsageError(f"cannot run {words[0]}: {error.strerror}") from None
        self._input = cast(BufferedIOBase, self._process.stdin)
        self._output = cast(BufferedIOBase, self._process.stdout)
        greeting: Future[protocol.Greeting] = Future()
        Thread(target=self._greet, args=(greeting,), daemon=True).start()
        try:
            self.greeting = greeting.result(GREETING_SECONDS)
        except TimeoutError:
            self._lose(protocol.Garbled(f"it sent no greeting in {GREETING_SECONDS} s"))
        except protocol.Garbled as error:
            self._lose(error)

    def _greet(self, greeting: Future[protocol.Greeting]) -> None:
        with suppress(OSError):  # a program that has already ended is noticed on reading
            self._input.write(protocol.hello(1))
            self._input.flush()
        try:
            greeting.set_result(protocol.read_greeting(self._output, 1))
        except protocol.Garbled as error:
            greeting.set_exception(error)

    def _lose(self, error: protocol.Garbled) -> NoReturn:
        """Ends this process the way that the program ended, so that the verdict names it."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS if isinstance(error, protocol.Ended) else 0)
        code = self._process.returncode
        self._process.kill()
        if code is not None and code < 0:
            with suppress(OSError):  # SIGKILL has no other handler
                signal.signal(-code, signal.SIG_DFL)
            signal.raise_signal(-code)
        print(f"The program broke the protocol: {error}", file=sys.stderr, flush=True)
        raise Lost(code or _EX_PROTOCOL)

    def answer(self, request: requests.Request) -> None:
        if self.greeting.speaks(2):
            self._exchange(request)
            return
        if request.more:
            raise Unsupported(
                f"version 1 of the protocol, which it speaks, has no room for {request.more[0]}"
            )
        # Version 1 has no unreadable pages, and promises poison on both sides of a view.
        copies = {name: guards.copy_of(each) for name, each in request.arrays.items() if each.fence}
        self._exchange(replace(request, arrays=request.arrays | copies))
        for name, copy in copies.items():
            request.arrays[name].update(guards.inside(copy))
        guards.check(copies, ())

    def _exchange(self, request: requests.Request) -> None:
        try:
            try:
                protocol.write_request(self._input, request)
            except OSError:
                raise protocol.Ended("it stopped reading in the middle of a request") from None
            request.update(protocol.read_reply(self._output, request.size))
        except protocol.Garbled as error:
            self._lose(error)


def kernels(command: str) -> SimpleNamespace:
    program = Program(split(command))
    made = requests.kernels(program.answer, program.greeting.operators)
    made.__version__ = program.greeting.about
    return made
