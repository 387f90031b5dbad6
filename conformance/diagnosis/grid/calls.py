"""Other calls of grid_sample, made from a given one."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.grid.model import call_of
from opconform.conformance.diagnosis.variations import put, with_arguments, with_operand
from opconform.spec.dtypes import Shape
from opconform.spec.grid.call import PADDING_MODES

# The lengths of the input, the last two in 2-D. At eighths, each has ties and whole coordinates.
_LENGTHS = ((3, 5, 8), (5, 4, 9), (4, 7, 6))
_POINTS = (2, 5, 7)


def has_meaning(case: Case) -> bool:
    grid = call_of(case).grid.shape
    rank = len(case.shape) - 2
    has_axes = rank in (2, 3) and len(grid) == rank + 2
    return has_axes and (grid[0], grid[-1]) == (case.shape[0], rank)


def with_lengths(case: Case, lengths: Mapping[int, int]) -> Case:
    """The grid has the batch of the input."""
    grid = call_of(case).grid.shape
    if 0 in lengths and grid[:1] == case.shape[:1]:
        case = with_operand(case, "grid", shape=put(grid, {0: lengths[0]}))
    return replace(case, shape=put(case.shape, lengths))


def with_sizes(case: Case, lengths: Shape = (), points: Shape = ()) -> Case:
    """Those of the input's own axes and of the result's, of which the last are taken."""
    rank = len(case.shape) - 2
    if points:
        case = with_operand(case, "grid", shape=(case.shape[0], *points[-rank:], rank))
    return replace(case, shape=(*case.shape[:2], *lengths[-rank:])) if lengths else case


def with_points(case: Case, position: int, count: int) -> Case:
    """With this length on one axis of the result."""
    return with_operand(case, "grid", shape=put(call_of(case).grid.shape, {position - 1: count}))


def typical(case: Case) -> list[Case]:
    if not has_meaning(case):
        return []
    few = {at: min(case.shape[at], most) or 1 for at, most in enumerate((2, 5))}
    plain = with_operand(replace(case, data="noise", seed=0), "grid", data="around")
    return [with_sizes(with_lengths(plain, few), lengths, _POINTS) for lengths in _LENGTHS[:2]]


def longer(case: Case) -> list[Case]:
    """With more points, and then on a larger input too."""
    more = with_sizes(case, points=_POINTS)
    return [more, *(with_sizes(more, lengths) for lengths in _LENGTHS[:2])]


def panel(case: Case) -> list[Case]:
    """Each padding with either corners, on the case's own kind of grid and on one that goes far."""
    kinds = dict.fromkeys((call_of(case).grid.data, "eighths"))
    cases = []
    for turn, row in enumerate(itertools.product(kinds, PADDING_MODES, (False, True))):
        other = with_sizes(replace(case, seed=turn), _LENGTHS[turn % len(_LENGTHS)], _POINTS)
        other = with_operand(other, "grid", data=row[0])
        cases.append(with_arguments(other, padding_mode=row[1], align_corners=row[2]))
    return cases
