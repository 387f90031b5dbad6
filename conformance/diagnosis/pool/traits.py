"""Plain facts about a pool call."""

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.pool.model import Axes, Axis, axes_of


def _overhangs(a: Axis) -> bool:
    return (a.m - 1) * a.s + a.extent > a.n + 2 * a.p


def _drops_last(a: Axis) -> bool:
    """Whether rounding up would add a window that starts past the input."""
    return a.ceil_mode and (a.m - 1) * a.s + a.extent < a.n + 2 * a.p


def _differs(axes: Axes) -> bool:
    return len({(a.k, a.s, a.p, a.d) if a.k else (a.n, a.m) for a in axes}) > 1


def traits(case: Case) -> dict[str, object]:
    if not (axes := axes_of(case)):
        return {}
    facts: dict[str, object] = {
        "no batch axis": len(case.shape) == len(axes) + 1,
        "return_indices": getattr(case.call, "return_indices", False),
        "axes that are pooled differently": _differs(axes),
    }
    if not axes[0].k:
        return facts | {
            "an output length that does not divide the input's": any(
                a.n % (a.m or 1) for a in axes
            ),
            "more outputs than inputs": any(a.m > a.n for a in axes),
            "a single output on each axis": all(a.m == 1 for a in axes),
        }
    return facts | {
        "ceil_mode": axes[0].ceil_mode,
        "a last window that overhangs": any(map(_overhangs, axes)),
        "a last window that is dropped": any(map(_drops_last, axes)),
        "padding": any(a.p for a in axes),
        "dilation": any(a.d > 1 and a.k > 1 for a in axes),
        "count_include_pad=False": not axes[0].count_include_pad,
        "divisor_override": getattr(case.call, "divisor_override", None),
        "no stride given": not axes[0].stride_given,
        "windows that overlap": any(a.s < a.extent and a.m > 1 for a in axes),
    }


def hiding(case: Case) -> set[str]:
    if not (axes := axes_of(case)) or 0 in case.forward_shape:
        return set()
    facts = {"pooling every axis alike": len(axes) > 1 and not _differs(axes)}
    if axes[0].k:
        tiles = all(a.k == a.s and a.d == 1 and not a.p and not a.n % a.k for a in axes)
        facts["windows that tile the input"] = tiles
    else:
        facts["output lengths that divide the input's"] = not any(a.n % a.m for a in axes)
    return {fact for fact, is_true in facts.items() if is_true}
