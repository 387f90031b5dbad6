from opconform.spec.product.operators import Mul

from opconform.conformance.cases.case import Cell
from opconform.spec.operator import Operand

LAYOUTS = ("dense", "transposed", "stepped", "broadcast")


def cells():
    return [Cell(op, "", "float32") for op in ("mul", "mul_backward")]


def cases(draw):
    for row in draw.rows({"x": LAYOUTS, "other": LAYOUTS}, one_in=1):
        shape = draw.distinct(3, 4, 9)
        layouts = {"x_layout" if draw.backward else "layout": row["x"]}
        yield draw.case(shape, Mul(Operand(shape, layout=row["other"])), **layouts)
    yield draw.case((5, 6), Mul(Operand((6,))))
    yield draw.case((5, 6), Mul(Operand((5, 6))), after="data")
    yield draw.case((5, 6), Mul(Operand((5,))))
