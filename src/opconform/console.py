"""The terminal side of a command: printing, progress, and being told to stop."""

import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from types import FrameType
from typing import TypeVar

import click

from opconform.errors import Stopped

T = TypeVar("T")

# The seconds between lines of progress: for the first few lines, and from then on.
PAUSES = (*[10.0] * 6, 30.0)
_STOPPING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def echo(text: str | bytes, *, nl: bool = True) -> None:
    """A reader that has left, as `head` does, changes neither the work nor the exit status."""
    try:
        click.echo(text, nl=nl)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def logged(steps: Iterable[T], name: str, count: int) -> Iterator[T]:
    """A thread prints the progress, so that a log also grows while one step takes minutes."""
    done, finished, start = 0, Event(), time.monotonic()

    def log() -> None:
        pauses = iter(PAUSES)
        while not finished.wait(next(pauses, PAUSES[-1])):
            share, seconds = min(100 * done // max(count, 1), 99), time.monotonic() - start
            with suppress(OSError):
                click.echo(f"{name}: {share}% done after {seconds:.0f} s", err=True)

    logger = Thread(target=log, daemon=True)
    logger.start()
    try:
        for step in steps:
            done += 1
            yield step
    finally:
        finished.set()
        logger.join()


@contextmanager
def stoppable(
    unfinished: str = "Stopped before any case ran, so the run is unfinished.",
) -> Iterator[Event]:
    """An event that SIGTERM and SIGHUP set. The command then ends with the signal's status."""
    stop, received = Event(), []

    def on_signal(number: int, frame: FrameType | None) -> None:
        received.append(number)
        stop.set()

    # nohup ignores SIGHUP, and means it.
    heeded = [number for number in _STOPPING if signal.getsignal(number) is not signal.SIG_IGN]
    before = {number: signal.signal(number, on_signal) for number in heeded}
    try:
        yield stop
    except Stopped:
        click.echo(unfinished, err=True)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        sys.exit(128 + received[0])
