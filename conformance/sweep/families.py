"""The modes of all families.

A family that can be swept has a module of its name here, with `modes()`. It may also have
`CONVENTION_MODES`, which maps each value of --convention to a function like `modes` that takes a
dtype; and `quick_pass(mode)`, which gives a QuickPass or None.
"""

from collections.abc import Callable
from functools import cache

from opconform.conformance.sweep.mode import PLAIN, Pairing, QuickPass, SweepMode
from opconform.spec.operators import OPERATORS, family_modules

_FAMILIES = family_modules("opconform.conformance.sweep.{}")
CONVENTION_MODES: dict[str, Callable[[str], dict[str, SweepMode]]] = {
    name: its_modes
    for family in _FAMILIES.values()
    for name, its_modes in getattr(family, "CONVENTION_MODES", {}).items()
}


@cache
def modes(convention: str | None = None, dtype: str = PLAIN.dtype) -> dict[str, SweepMode]:
    """By their keys: a mode's name, and then `+` and each option."""
    if convention:
        return CONVENTION_MODES[convention](dtype)
    return {key: mode for family in _FAMILIES.values() for key, mode in family.modes().items()}


def quick_pass(mode: SweepMode) -> QuickPass | None:
    choose = getattr(_FAMILIES[OPERATORS[mode.op].family], "quick_pass", None)
    return choose(mode) if choose else None


def pairing(key: str, convention: str | None = None) -> Pairing:
    """That of a mode in a saved sweep, which may come from a release with other modes."""
    known = modes(convention) if convention in (None, *CONVENTION_MODES) else {}
    return known.get(key, SweepMode).pairing
