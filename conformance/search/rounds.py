"""A search in rounds, each of which shares its cases out by what the rounds before have shown.

So the cases depend on the seed and on the target's replies. The clock decides only where they end,
and how large a case a very slow target is given.
"""

import itertools
import math
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Event

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.cell import diagnose
from opconform.conformance.judging.judgement import Verdict
from opconform.conformance.search.cell import CellSearch, Judged
from opconform.conformance.workers.chunks import pack
from opconform.conformance.workers.pool import Pool
from opconform.conformance.workers.worker import Worker

# Rounds double in their cases and in their largest case, so that a slow target ends on time.
_FIRST_ROUND, _LARGEST_ROUND = 4, 4096
_FIRST_ELEMENTS, _ELEMENTS_FOR_ANY_TARGET, _MOST_ELEMENTS = 2**11, 2**14, 2**21
_LARGEST_JOB = 64
# A kernel that is merely slow must not time out, so no case should take more of the timeout.
_SHARE_OF_TIMEOUT = 0.1


@dataclass(frozen=True)
class _Job:
    cell: CellSearch
    cases: list[Case]
    packed: list[bytes]


class Rounds:
    """`gave_up` is whether crashes and hangs had cost so much time that the search ended early."""

    def __init__(
        self,
        pool: Pool,
        cells: Sequence[CellSearch],
        *,
        seed: int,
        timeout: float,
        diagnosis_time: float,
        stop: Event,
    ) -> None:
        self._pool, self._cells, self._stop = pool, cells, stop
        self._timeout, self._diagnosis_time = timeout, diagnosis_time
        self._rng = random.Random(f"search {seed}")
        self._deadline = math.inf
        self.gave_up = False

    def _jobs(self, count: int, most_elements: int) -> Iterator[_Job]:
        weights = [cell.weight for cell in self._cells]
        shares = Counter(self._rng.choices(self._cells, weights, k=count))
        size = max(min(count // 16, _LARGEST_JOB), 1)
        while shares and time.monotonic() < self._deadline:
            cell = next(iter(shares))
            share = shares.pop(cell)
            if share > size:
                shares[cell] = share - size
            if cases := cell.draw(min(share, size), most_elements):
                yield _Job(cell, cases, pack(cases))

    def _judge(
        self, worker: Worker, item: tuple[int, _Job]
    ) -> tuple[int, _Job, list[Judged], float]:
        place, job = item
        began = time.monotonic()
        if began > self._deadline:
            return place, job, [], 0.0
        judged = list(zip(job.cases, worker.judge(job.cases, job.packed), strict=True))
        return place, job, judged, time.monotonic() - began

    def _round(self, count: int, most_elements: int) -> float:
        """Gives the elements that a worker got through in a second."""
        elements, seconds = 0, 0.0
        finished = self._pool.each(self._judge, enumerate(self._jobs(count, most_elements)))
        for _, job, judged, took in sorted(finished, key=lambda each: each[0]):
            ran = [each for each in judged if each[1].verdict is not Verdict.NOT_RUN]
            self.gave_up |= bool(judged) and not ran and not self._stop.is_set()
            job.cell.take(ran)
            elements += sum(case.elements for case, each in ran if each.computed)
            seconds += took
        return elements / seconds if seconds else 0.0

    def _diagnose(self, at_end: bool) -> None:
        def one(worker: Worker, cell: CellSearch) -> None:
            cell.diagnose(partial(diagnose, worker, seconds=self._diagnosis_time))

        list(self._pool.each(one, [cell for cell in self._cells if cell.is_due(at_end)]))

    def run(self, seconds: float) -> Iterator[None]:
        """Yields once for each second. Diagnoses add to the time, but no more than double it."""
        start, ticks = time.monotonic(), 0
        count, most_elements = _FIRST_ROUND, _FIRST_ELEMENTS
        while self._cells and not (self.gave_up or self._stop.is_set()):
            began = time.monotonic()
            speed = self._round(count, most_elements)
            ended = time.monotonic()
            if self._deadline == math.inf:  # the first round always runs whole
                self._deadline = start + seconds
            if ended >= self._deadline:
                break
            self._diagnose(at_end=False)
            self._deadline = min(self._deadline + time.monotonic() - ended, start + 2 * seconds)
            left = max(self._deadline - time.monotonic(), 0)
            # A job is a sixteenth of a round, and one that has begun is finished.
            fitting = math.ceil(4 * count * left / max(ended - began, 1e-3))
            count = max(min(2 * count, _LARGEST_ROUND, fitting), 1)
            affordable = max(speed * self._timeout * _SHARE_OF_TIMEOUT, _ELEMENTS_FOR_ANY_TARGET)
            most_elements = int(min(2 * most_elements, affordable, _MOST_ELEMENTS))
            done = int(seconds - left)
            yield from itertools.repeat(None, done - ticks)
            ticks = max(done, ticks)
        self._diagnose(at_end=True)
