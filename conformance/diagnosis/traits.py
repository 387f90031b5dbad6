"""Plain facts about a case, from which a finding's conditions are worded."""

from collections.abc import Iterable, Iterator

from opconform.conformance.cases.case import NO_OUT, Case
from opconform.conformance.diagnosis.variations import pad_axes, pairs
from opconform.spec.answers import Standing

# Each ladder is worded by its highest rung that all failures reach.
_LADDERS = {
    "N > {}": (1,),
    "C > {}": (1, 2, 3, 4, 8, 16, 32, 64, 128),
    "an axis longer than {}": (16, 32, 64, 128, 256, 1024, 2048, 32768, 65535),
}
# Users' own tests mostly have these, so it helps to know that a fault never shows there.
HIDING = ("whole-number ratios", "whole-number enlargements", "enlargements")


_INCIDENTAL = (
    *("N >", "layout", "not dense", "without", "after", "recompute", "several", "a value"),
    *("wide data", "index data", "contrast data", "sparse data"),
    *(f"C > {rung}" for rung in (1, 2, 3, 8, 32, 64)),
    *(f"an axis longer than {rung}" for rung in (16, 32, 64, 128, 1024, 2048, 32768)),
)


def _rungs(ladder: str, value: int) -> Iterator[str]:
    return (ladder.format(rung) for rung in _LADDERS[ladder] if value > rung)


def _resize_traits(case: Case) -> dict[str, object]:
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


def _pad_traits(case: Case) -> dict[str, object]:
    axes = pad_axes(case).values()
    return {
        "a negative amount": any(min(axis.before, axis.after) < 0 for axis in axes),
        "an amount of the axis's length or more": any(a.widest >= a.in_size for a in axes),
        "a side of width 0": not axes or any(0 in (axis.before, axis.after) for axis in axes),
        "a value given": getattr(case.call, "value", None) is not None,
        "several padded axes": len(axes) > 1,
    }


_OWN_TRAITS = {"interpolate": _resize_traits, "resize": _resize_traits, "pad": _pad_traits}


def traits(case: Case) -> set[str]:
    family, shape = case.operator.family, case.shape
    facts: dict[str, object] = {
        f"{len(shape)}-D": True,
        f"layout {case.layout}": case.layout != "dense",
        "not dense": case.layout != "dense",
        f"{case.data} data": case.data != "noise",
        "an empty axis": 0 in shape + case.forward_shape,
        "called without out": case.out == NO_OUT,
        "a gradient at an input other than ones": case.x_data and "x" not in case.operator.operands,
        "after an earlier call": case.after,
        "calls that PyTorch refuses": case.ruling.standing is Standing.OPTIONAL,
    }
    if family in _OWN_TRAITS:
        facts |= _OWN_TRAITS[family](case)
    found = {trait for trait, true in facts.items() if true}
    found.update(_rungs("an axis longer than {}", max(shape + case.forward_shape, default=0)))
    if len(shape) > 2 and case.operator.witnessed:
        found.update(_rungs("N > {}", shape[0]), _rungs("C > {}", shape[1]))
    return found


def telling_traits(case: Case) -> set[str]:
    """Those that a particular kind of fault needs, by which failures are grouped."""
    return {trait for trait in traits(case) if not trait.startswith(_INCIDENTAL)}


def hiding(case: Case) -> set[str]:
    """Those of HIDING that the case has."""
    lengths = [pair for pair in pairs(case).values() if min(pair) > 0]
    exact = getattr(case.call, "scale_factor", None) is None and any(n != m for n, m in lengths)
    true = (
        exact and all(max(pair) % min(pair) == 0 for pair in lengths),
        exact and all(m % n == 0 for n, m in lengths),
        exact and all(m >= n for n, m in lengths),
    )
    return {trait for trait, has in zip(HIDING, true, strict=True) if has}


def worded(shared: Iterable[str]) -> list[str]:
    """The traits in a fixed order, without those that another implies."""
    kept = set(shared)
    for ladder, rungs in _LADDERS.items():
        kept -= set([word for rung in rungs if (word := ladder.format(rung)) in kept][:-1])
    if any(trait.startswith("layout ") for trait in kept):
        kept.discard("not dense")
    return sorted(kept, key=lambda trait: (not trait.startswith("layout"), trait))
