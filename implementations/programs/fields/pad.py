"""The fields of a pad."""

from collections.abc import Mapping
from typing import Any

from opconform.implementations.programs.fields.fill import value_fields
from opconform.implementations.programs.fields.form import require_form
from opconform.implementations.programs.fields.text import Fields
from opconform.spec.dtypes import Shape
from opconform.spec.operator import Operator
from opconform.spec.pad.call import Pad


def fields(operator: Operator, named: Mapping[str, Any], shape: Shape) -> Fields:
    options = {name: named[name] for name in operator.options if name in named}
    call = Pad(named["pad"], **options)
    require_form(call, shape, call.lower)
    found = {"mode": call.mode, "pad": list(map(int, call.pad))}
    if call.mode != "constant" or operator.backward:
        return found
    real = call.as_float()
    is_int64 = isinstance(call.value, int) and -(2**63) <= call.value < 2**64
    return found | value_fields(call.value if call.value is not None and is_int64 else real)
