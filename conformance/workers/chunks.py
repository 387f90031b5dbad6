"""Cases packed into chunks, each of which a worker judges in step."""

import pickle
from collections.abc import Sequence

from opconform.conformance.cases.case import Case
from opconform.conformance.judging.judge import Judge, VerdictCache
from opconform.conformance.judging.judgement import Judgement

# The elements in a chunk; and what each case costs besides its own.
_ELEMENTS, _OVERHEAD = 250_000, 2000


def chunks(cases: Sequence[Case], elements: int = _ELEMENTS) -> list[slice]:
    starts, room = [], 0
    for place, case in enumerate(cases):
        if (room := room - case.elements - _OVERHEAD) < 0:
            starts.append(place)
            room = elements - case.elements - _OVERHEAD
    return list(map(slice, starts, [*starts[1:], len(cases)]))


def pack(cases: Sequence[Case], caches: Sequence[VerdictCache] = ()) -> list[bytes]:
    """In their order, and pickled already, so that no worker has to wait for that."""
    return [pickle.dumps((cases[part], caches[part])) for part in chunks(cases)]


def judge_chunk(judge: Judge, chunk: bytes) -> list[Judgement]:
    return judge.judgements(*pickle.loads(chunk))
