from opconform.spec.scan.operators import Cummax

from opconform.conformance.cases.case import Cell
from opconform.conformance.matrix.axes import PLAIN


def cells():
    return [Cell("cummax", "", "float32")]


def cases(draw):
    axes = {"dim": (0, 1, -1), "layout": PLAIN, "data": ("noise", "contrast")}
    for row in draw.rows(axes, one_in=1):
        yield draw.case(draw.distinct(3, 4, 9), Cummax(row.pop("dim")), **row)
    yield draw.case((5, 6), Cummax(1), after="data")
    yield draw.case((5, 6), Cummax(2))
