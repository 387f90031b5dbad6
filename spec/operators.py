"""Every operator by name. A family is a folder here whose `operators` module has its OPERATORS."""

import importlib
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from opconform.spec.operator import Operator

# Reports list these first, and any others after them. Samples depend on this order too.
_FIRST = ("resize", "pad", "fill")
_FOUND = sorted(path.parent.name for path in Path(__file__).parent.glob("*/operators.py"))
FAMILIES = tuple(dict.fromkeys([*_FIRST, *_FOUND]))


def family_modules(pattern: str) -> dict[str, ModuleType]:
    """For each family that has one, the module that is named by putting its name for `{}`."""
    names = {family: pattern.format(family) for family in FAMILIES}
    return {family: importlib.import_module(n) for family, n in names.items() if find_spec(n)}


DEFINITIONS = family_modules("opconform.spec.{}.operators")
_EVERY = [
    (name, replace(operator, family=family))
    for family, module in DEFINITIONS.items()
    for name, operator in module.OPERATORS.items()
]
# PyTorch's own functions come first.
OPERATORS: dict[str, Operator] = dict(sorted(_EVERY, key=lambda pair: not pair[1].witnessed))
