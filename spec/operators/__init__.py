"""Each module here has the `OPERATORS` of one family, by name."""

import importlib
import pkgutil

from opconform.spec.operator import Operator

# Reports list these first, and any others after them.
_ORDER = ("interpolate", "pad", "fill", "resize")
FAMILIES = tuple(dict.fromkeys([*_ORDER, *(each.name for each in pkgutil.iter_modules(__path__))]))
OPERATORS: dict[str, Operator] = {
    name: operator
    for family in FAMILIES
    for name, operator in importlib.import_module(f"{__name__}.{family}").OPERATORS.items()
}
