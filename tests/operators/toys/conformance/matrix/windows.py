from opconform.spec.windows.operators import Unfold

from opconform.conformance.cases.case import Cell
from opconform.conformance.matrix.axes import PLAIN


def cells():
    return [Cell("unfold", "", "float32")]


def cases(draw):
    axes = {"dimension": (0, -1), "size": (2, 3), "step": (1, 2, 3), "layout": PLAIN}
    for row in draw.rows(axes, one_in=1):
        layout = row.pop("layout")
        yield draw.case(draw.distinct(3, 7, 12), Unfold(**row), layout=layout)
    yield draw.case((5, 6), Unfold(1, 7, 1))
