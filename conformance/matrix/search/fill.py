"""Fresh cases of full, full_like and fill_."""

import math

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix.axes import put
from opconform.conformance.matrix.search.fresh import Fresh
from opconform.conformance.matrix.values import ordinary, values
from opconform.spec.dtypes import DTYPES, Scalar, float_info, value_range
from opconform.spec.fill.call import Fill


def _any_number(fresh: Fresh) -> Scalar:
    """Of any magnitude that the dtype holds, as an int or a float."""
    dtype, sign = DTYPES[fresh.cell.dtype], fresh.pick((1, -1))
    low, high = value_range(dtype)
    if fresh.is_float and fresh.chance(0.7):
        info = float_info(dtype)
        exponent = fresh.between(*fresh.pick(((-3, 8), (info.minexp - info.nmant, info.maxexp))))
        return sign * math.ldexp(fresh.rng.uniform(0.5, 1), exponent)
    bits = fresh.between(0, min(int(high).bit_length(), 64))
    whole = 2**bits + fresh.between(-1, 1) if fresh.chance(0.3) else fresh.rng.getrandbits(bits)
    whole *= sign if low < 0 else 1
    return whole + fresh.pick((0.0, 0.5, 0.75)) if fresh.chance(0.25) else whole


def value(fresh: Fresh) -> Scalar:
    """Mostly one that fits the dtype, since a refused call checks no values."""
    dtype = fresh.cell.dtype
    way = fresh.weighted({"ordinary": 5, "plain": 4, "listed": 4, "any": 7})
    if way == "ordinary":
        return ordinary(dtype)
    if way == "plain":
        return fresh.pick((0, 0.0, -0.0, 1, -1))
    return fresh.pick(values(dtype)) if way == "listed" else _any_number(fresh)


def case(fresh: Fresh) -> Case:
    shape = fresh.lengths(fresh.weighted({0: 1, 1: 20, 2: 20, 3: 20, 4: 24, 5: 10, 6: 5}))
    if shape and fresh.chance(0.01):
        shape = put(shape, fresh.between(0, len(shape) - 1), 0)
    number = value(fresh)
    if DTYPES[fresh.cell.dtype].kind == "c" and fresh.chance(0.5):
        number = complex(number.real, value(fresh).real)
    if fresh.cell.op == "full":
        return fresh.case(shape, Fill(number))
    layout = "overlapping" if fresh.chance(0.03) else fresh.layout()
    return fresh.case(shape, Fill(number), layout=layout, data=fresh.data("bits"))
