"""The time that a worker has spent on its current step, where the parent can see it."""

import time
from collections.abc import MutableSequence


class Clock:
    """Held while the target runs. The parent then allows `patience` times the timeout."""

    def __init__(self, shared: MutableSequence[float] | None = None) -> None:
        self._shared = [0.0, 0.0] if shared is None else shared
        self.patience = 1.0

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
