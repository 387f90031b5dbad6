"""What a worker is doing and for how long, where the parent can see it."""

import time
from collections.abc import MutableSequence
from typing import Self

from opconform.conformance.judging.invocation import Invocation

_BEGAN, _TIMEOUTS, _PLACE, _IS_SECOND = range(SLOTS := 4)


class Clock:
    """Held while the target runs. The parent then allows that call's patience in timeouts."""

    def __init__(self, shared: MutableSequence[float]) -> None:
        self._shared = shared

    @property
    def turn(self) -> tuple[int, bool]:
        """The place of the case that was called last, and whether that was its second call."""
        return int(self._shared[_PLACE]), bool(self._shared[_IS_SECOND])

    def start(self) -> None:
        """For a new item, whose cases count from 0."""
        self._shared[:] = time.monotonic(), 0, 0, 0

    def timing(self, invocation: Invocation) -> Self:
        shared = self._shared
        shared[_PLACE], shared[_IS_SECOND] = invocation.place, invocation.is_second
        shared[_BEGAN], shared[_TIMEOUTS] = time.monotonic(), invocation.patience
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self._shared[_TIMEOUTS], self._shared[_BEGAN] = 0, time.monotonic()

    def read(self) -> tuple[float, float]:
        """The seconds so far, and the timeouts allowed for them: 0 outside the target."""
        timeouts = self._shared[_TIMEOUTS]
        return time.monotonic() - self._shared[_BEGAN], timeouts
