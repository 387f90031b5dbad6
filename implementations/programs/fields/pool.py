"""The fields of a pool."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from opconform.implementations.programs.fields.form import Forms
from opconform.implementations.programs.fields.text import Fields
from opconform.spec.dtypes import Shape
from opconform.spec.operator import Operator
from opconform.spec.pool.call import FixedPool, Pool
from opconform.spec.pool.sizes import per_axis, spread
from opconform.spec.rules import Refused

_SIZES = ("kernel_size", "stride", "padding", "dilation")
_FLAGS = ("ceil_mode", "count_include_pad", "return_indices")
# A size that is too small is sent all the same, since refusing it is the kernel's job.
_LEAST_INT64 = -(2**63)


def _call(operator: Operator, named: Mapping[str, Any]) -> Pool:
    call: Pool = operator.call(**{n: named[n] for n in operator.call_fields if n in named})
    return call


def _sizes(call: FixedPool) -> Fields:
    given = {name: getattr(call, name) for name in _SIZES if hasattr(call, name)}
    if call.stride is None or not spread(call.stride, 1):
        given["stride"] = call.kernel_size
    return {name: per_axis(name, value, call.rank, _LEAST_INT64) for name, value in given.items()}


def fields(operator: Operator, named: Mapping[str, Any], shape: Shape) -> Fields:
    call = _call(operator, named)
    found: Fields = {name: bool(getattr(call, name)) for name in _FLAGS if name in operator.options}
    if not isinstance(call, FixedPool):
        call.axes((1,) * call.rank)  # raises Refused for an output size that no destination has
        return found
    if (divisor := getattr(call, "divisor_override", None)) is not None:
        if not isinstance(divisor, Integral):
            raise Refused("pool.divisor.2", f"cannot divide by {divisor}")
        found["divisor_override"] = int(divisor)
    return _sizes(call) | found


def forms(operator: Operator, named: Mapping[str, Any], shape: Shape) -> Forms:
    try:
        pooled = _call(operator, named).nominal_shape(shape)
    except Refused:
        pooled = shape
    values, indices = (pooled, named["x"].dtype), (pooled, np.dtype(np.int64))
    return [values, indices] if named.get("return_indices") else [values]
