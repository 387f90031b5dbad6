"""A few cases of all kinds."""

import itertools
import random
from collections import defaultdict

from opconform.conformance.cases.case import Case
from opconform.spec.answers import Standing


def _kind(case: Case) -> tuple[str, str, str]:
    """No preset had optional calls in the first edition, whose samples must stay the same."""
    standing = case.ruling.standing
    if standing is Standing.OPTIONAL and not case.operator.witnessed:
        standing = Standing.VALID
    return standing, case.dtype, case.layout


def _spread(cases: list[Case], count: int, rng: random.Random) -> list[Case]:
    """Evenly spaced picks from the cases in order of their kind."""
    shuffled = rng.sample(cases, len(cases))
    ordered = sorted(shuffled, key=_kind)
    start = rng.random()
    return [ordered[int((i + start) * len(ordered) / count)] for i in range(count)]


def sample(cases: list[Case], count: int, seed: int) -> list[Case]:
    """An equal share for each operator and mode, spread over validity, dtype and layout."""
    kinds = defaultdict(list)
    for case in cases:
        kinds[case.op, case.call.mode].append(case)
    groups = sorted(kinds.values(), key=len, reverse=True)
    turns = (i for turn in range(count) for i, group in enumerate(groups) if turn < len(group))
    shares = list(itertools.islice(turns, count))
    rng = random.Random(seed)
    chosen = {id(c) for i, each in enumerate(groups) for c in _spread(each, shares.count(i), rng)}
    return [case for case in cases if id(case) in chosen]


def lasting_sample(cases: list[Case], count: int, seed: int) -> list[Case]:
    """One that no later edition changes, as a baseline needs.

    It has `count` cases of the oldest edition, and the same share of each later one's.
    """
    editions = defaultdict(list)
    for case in cases:
        editions[case.edition].append(case)
    oldest = len(editions[min(editions)])
    return [
        case
        for _, added in sorted(editions.items())
        for case in sample(added, min(-(-count * len(added) // oldest), len(added)), seed)
    ]
