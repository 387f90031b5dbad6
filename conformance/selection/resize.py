"""The cases of a resize that a sample takes first."""

from functools import cache

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix.resize.ties import tie_pairs


@cache
def _formulas_by_pair(mode: str) -> dict[tuple[int, int], set[int]]:
    found: dict[tuple[int, int], set[int]] = {}
    for formula, pairs in enumerate(tie_pairs(mode)):
        for pair in pairs:
            found.setdefault(pair, set()).add(formula)
    return found


def _ties(case: Case) -> set[str]:
    """The ways of working out a nearest index that go wrong at one of the case's lengths."""
    mode = case.call.mode
    if "nearest" not in mode or getattr(case.call, "scale_factor", None):
        return set()
    return {
        f"{each} formula {formula}"
        for each in ([mode] if case.operator.witnessed else ["nearest", "nearest-exact"])
        for pair in zip(case.shape, case.forward_shape, strict=False)
        for formula in _formulas_by_pair(each).get(pair, ())
    }


def pitfalls(case: Case) -> set[str]:
    """Ties, and aligned corners on an output of length 1, whose step divides by zero."""
    shrunk = any(m == 1 < n for n, m in zip(case.shape, case.forward_shape, strict=False))
    if shrunk and case.operator.words["corners"](case.call):
        return _ties(case) | {"one corner"}
    return _ties(case)
