"""Cases packed into the groups that a worker judges together."""

import pickle
from collections.abc import Sequence
from itertools import repeat

from opconform.conformance.bench import Bench, Docket, Precedents, judge_together
from opconform.conformance.cases import Case
from opconform.conformance.judge import Judgement

# The elements in a group; and what each case costs besides its own.
_ELEMENTS, _OVERHEAD = 250_000, 2000


def pack(cases: Sequence[Case], known: Sequence[Precedents] = ()) -> list[bytes]:
    """In their order, and pickled already, so that no worker has to wait for that.

    With the precedents of each case, a reply that was judged before is not judged again.
    """
    groups: list[list[Docket]] = []
    room = 0
    for case, precedents in zip(cases, known or repeat(None), strict=False):
        if (room := room - case.elements - _OVERHEAD) < 0:
            groups.append([])
            room = _ELEMENTS - case.elements - _OVERHEAD
        groups[-1].append((case, precedents))
    return list(map(pickle.dumps, groups))


def judge_group(bench: Bench, group: bytes) -> list[Judgement]:
    return judge_together(bench, pickle.loads(group))
