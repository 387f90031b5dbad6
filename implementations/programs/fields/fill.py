"""The fields of a fill."""

from collections.abc import Mapping
from typing import Any

from opconform.implementations.programs.fields.text import Fields, text
from opconform.spec.dtypes import Scalar, Shape
from opconform.spec.fill.call import check_shape
from opconform.spec.operator import Operator
from opconform.spec.rules import Refused


def value_fields(value: Scalar) -> Fields:
    """The value uncast, as text, because JSON has neither NaN nor exact 64-bit integers."""
    if isinstance(value, complex):
        return {"value_type": "complex", "value": text((value.real, value.imag))}
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise Refused("fill.value.1", f"{value} does not fit in 64 bits")
    unsigned = isinstance(value, int) and value >= 2**63
    return {"value_type": "uint" if unsigned else type(value).__name__, "value": text(value)}


def fields(operator: Operator, named: Mapping[str, Any], shape: Shape) -> Fields:
    check_shape(shape)
    return value_fields(named["value"])
