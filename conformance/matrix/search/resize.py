"""Fresh cases of interpolate, of resize under each convention, and of their gradients."""

import math

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix.resize.by_convention import valid_conventions
from opconform.conformance.matrix.resize.variant import Variant
from opconform.conformance.matrix.search.fresh import Fresh
from opconform.conformance.matrix.search.pairs import Pair, pairs
from opconform.spec.operators import OPERATORS
from opconform.spec.resize.by_convention import ByConvention
from opconform.spec.resize.convention import Convention
from opconform.spec.resize.interpolate import ANTIALIASED

_SPELLINGS = {"size": 11, "scale": 3, "whole-scale": 2, "recompute": 1.5, "typed": 2.5}


def _typed_scale(fresh: Fresh, n: int, m: int) -> float:
    """One such as people write, or one that puts n * s a hair to either side of a whole number."""
    if fresh.chance(0.25):
        return math.nextafter(m / n, fresh.pick((0, math.inf)))
    return float(f"{m / n:.{fresh.between(1, 3)}g}")


def _largest(case: Case) -> int:
    """A separable kernel may hold the longer length of every axis at once."""
    return math.prod(map(max, case.shape, case.forward_shape))


def _interpolate(fresh: Fresh) -> Case:
    mode = fresh.cell.mode
    variant = Variant(fresh, mode == "lanczos" or (mode in ANTIALIASED and fresh.chance(0.4)))
    count = fresh.pick([*variant.counts, *({2} & set(variant.counts))])
    lengths = fresh.shape(2, count)
    leading, drawn = lengths[:2], pairs(fresh, lengths[2:])
    corners = fresh.pick(variant.corners)
    data = fresh.data(*(("nonfinite", "bits") if variant.copies else ("nonfinite",)))
    spelling = fresh.weighted(_SPELLINGS)
    if spelling != "typed":
        return variant.case(leading, drawn, corners, spelling, data=data)
    scales = tuple(_typed_scale(fresh, n, m) for n, m in drawn)
    recompute = fresh.pick((None, None, False, True))
    call = variant.call(corners, scale_factor=scales, recompute_scale_factor=recompute)
    return fresh.case((*leading, *(n for n, _ in drawn)), call, data=data)


def _by_convention(fresh: Fresh) -> Case | None:
    conventions, ranks = valid_conventions(fresh)
    if not conventions:
        return None
    convention, rank = fresh.pick(conventions), fresh.pick(ranks)
    resized = range(rank) if isinstance(convention, Convention) else convention.spatial(rank)
    lengths = fresh.lengths(rank, odds=[3 if at in resized else 1 for at in range(rank)])
    drawn: list[Pair] = [(n, n) for n in lengths]
    for at, pair in zip(resized, pairs(fresh, tuple(lengths[at] for at in resized)), strict=True):
        drawn[at] = pair
    shape, out = zip(*drawn, strict=True)
    return fresh.case(shape, ByConvention(convention, out))


def case(fresh: Fresh) -> Case | None:
    while True:
        drawn = _interpolate(fresh) if OPERATORS[fresh.cell.op].witnessed else _by_convention(fresh)
        if drawn is None or _largest(drawn) <= max(3 * fresh.room, 1000):
            return drawn
