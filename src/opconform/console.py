"""The terminal side of a command: printing, and being told to stop."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from types import FrameType

import click

from opconform.errors import Stopped

_STOPPING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def echo(text: str | bytes, *, nl: bool = True) -> None:
    """A reader that has left, as `head` does, changes neither the work nor the exit status."""
    try:
        click.echo(text, nl=nl)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def stoppable() -> Iterator[Event]:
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
        click.echo("Stopped before any case ran, so the run is unfinished.", err=True)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        sys.exit(128 + received[0])
