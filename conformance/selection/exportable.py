"""The generated cases that a converter is given: calls that a model could make."""

from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.selection.keywords import Expression
from opconform.spec.answers import Standing

NOTE = (
    "{name} is a converter, so its cases are valid calls on ordinary finite data, in float32 "
    "unless -k names a dtype. Every layout arrived dense."
)

# Runtimes make no promise for infinities, NaN or subnormal numbers, nor for what overflows.
_EXTREME_DATA = {"nonfinite", "bits", "tiny", "large", "lowest", "nans", "mixed", "huge", "wild"}
# A module holds all its calls at once.
_MOST_ELEMENTS = 2**20


def has_dtype(cell: Cell, expression: Expression | None) -> bool:
    return cell.dtype == "float32" or (expression is not None and expression.names(cell.dtype))


def is_exportable(case: Case) -> bool:
    """A converter's runtime has arrays of its own, so memory around them shows nothing."""
    is_ordinary = _EXTREME_DATA.isdisjoint(each.data for each in case.operands().values())
    is_plain = not (case.after or case.page) and case.elements <= _MOST_ELEMENTS
    return is_ordinary and is_plain and case.ruling.standing is Standing.VALID
