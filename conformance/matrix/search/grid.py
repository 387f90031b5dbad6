"""Fresh cases of grid_sample and its gradient."""

import math

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix.search.fresh import Fresh
from opconform.spec.grid.call import LONGEST_HALF_AXIS, PADDING_MODES, GridSample
from opconform.spec.operator import Operand

_GRIDS = {"noise": 3, "around": 4, "edges": 4, "eighths": 4, "quarters": 1, "beside": 2}
_GRIDS |= {"far": 2, "huge": 1, "identity": 1, "flow": 1}
# A point reads up to 16 pixels, so the result gets this part of the room.
_SHARE = 4


def case(fresh: Fresh) -> Case:
    rank = 2 if fresh.cell.mode == "bicubic" or fresh.chance(0.55) else 3
    room = max(fresh.room // _SHARE, 8)
    batch, channels, *points = fresh.lengths(2 + rank, room, odds=[1, 1] + [2] * rank)
    if fresh.chance(0.15):
        lengths = tuple(points)
    else:
        left = max(fresh.room // (batch * channels), 2**rank)
        lengths = fresh.lengths(rank, left if fresh.chance(0.5) else min(left, 6**rank))
    longest = LONGEST_HALF_AXIS.get(fresh.cell.dtype, math.inf)
    lengths = tuple(int(min(n, longest)) for n in lengths)
    kind = "wild" if not fresh.backward and fresh.chance(0.05) else fresh.weighted(_GRIDS)
    layout = "planar" if fresh.chance(0.15) else fresh.layout()
    grid = Operand((batch, *points, rank), "", layout, kind)
    call = GridSample(grid, fresh.cell.mode, fresh.pick(PADDING_MODES), fresh.chance(0.5))
    details = {"data": fresh.data("nonfinite")}
    if fresh.backward:
        details["x_data"] = fresh.data("nonfinite")
    return fresh.case((batch, channels, *lengths), call, **details)
