"""Plain facts about a resize."""

import math

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.resize.lengths import given_scales, pairs
from opconform.spec.answers import Standing

# Users' own tests mostly have these, so it helps to know that a fault never shows there.
_HIDING = ("whole-number ratios", "whole-number enlargements", "enlargements")
# For the other causes it is chance which ratios fail.
_HIDDEN_BY_SIZE = ("coordinate", "index-rounding", "filter", "border", "mode", "gradient")


def traits(case: Case) -> dict[str, object]:
    lengths = [pair for pair in pairs(case).values() if min(pair) > 0]
    owner = getattr(case.call, "convention", case.call)
    corners = getattr(owner, "align_corners", None)
    return {
        "aligned corners": corners,
        "without aligned corners": not corners,
        "antialias": getattr(owner, "antialias", None),
        "without antialias": not getattr(owner, "antialias", None),
        "a scale factor": getattr(owner, "scale_factor", None) is not None,
        "recompute_scale_factor": getattr(owner, "recompute_scale_factor", None),
        "a growing axis": any(n < m for n, m in lengths),
        "a shrinking axis": any(n > m for n, m in lengths),
        "an input length of 1": any(n == 1 for n, _ in lengths),
        "an output length of 1": any(m == 1 for _, m in lengths),
        "no change of size": all(n == m for n, m in lengths),
    }


def hiding(case: Case) -> set[str]:
    """Those of _HIDING that the case has."""
    if case.ruling.standing is Standing.INVALID:
        return set()
    scales = given_scales(case)
    ratios = [scales.get(at, m / n) for at, (n, m) in pairs(case).items() if min(n, m) > 0]
    changes = any(ratio != 1 for ratio in ratios)
    whole = all(math.isclose(each := max(ratio, 1 / ratio), round(each)) for ratio in ratios)
    grows = all(ratio >= 1 for ratio in ratios)
    true = (changes and whole, changes and whole and grows, changes and grows)
    return {trait for trait, has in zip(_HIDING, true, strict=True) if has}


def hidden_by(cause: str, spared: set[str]) -> list[str]:
    if cause not in _HIDDEN_BY_SIZE:
        return []
    if spared & {"whole-number ratios", "enlargements"}:
        spared = spared - {"whole-number enlargements"}
    return [trait for trait in _HIDING if trait in spared]
