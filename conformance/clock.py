"""What a worker is doing and for how long, where the parent can see it."""

import time
from collections.abc import MutableSequence

SLOTS = 3


class Clock:
    """Held while the target runs. The parent then allows `patience` times the timeout."""

    def __init__(self, shared: MutableSequence[float] | None = None) -> None:
        self._shared = [0.0] * SLOTS if shared is None else shared
        self.patience = 1.0

    @property
    def place(self) -> int:
        """Which of the cases that are judged together has its turn."""
        return int(self._shared[2])

    @place.setter
    def place(self, place: int) -> None:
        self._shared[2] = place

    def start(self, timeouts: float = 0.0) -> None:
        self._shared[0], self._shared[1] = time.monotonic(), timeouts

    def __enter__(self) -> None:
        self.start(self.patience)

    def __exit__(self, *error: object) -> None:
        self.start()

    def read(self) -> tuple[float, float]:
        """The seconds so far, and the timeouts allowed for them: 0 outside the target."""
        timeouts = self._shared[1]
        return time.monotonic() - self._shared[0], timeouts
