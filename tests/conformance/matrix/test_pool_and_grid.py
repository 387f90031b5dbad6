"""A fault may hide in one function, dtype and layout, so each of those needs every trigger."""

import itertools
import math

import pytest

from opconform.conformance import matrix
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.matrix import axes
from opconform.spec.dtypes import FLOATS
from opconform.spec.grid.call import PADDING_MODES
from opconform.spec.operators import OPERATORS

pytestmark = pytest.mark.slow
PACKED = ("dense", "channels-last")


def cells_of(family):
    """The cases with an answer, of each cell that has more than a handful."""
    for cell in matrix.cells():
        if OPERATORS[cell.op].family == family and len(cases := matrix.cases(cell)) > 10:
            yield cell, [case for case in cases if case.ruling.standing in ("valid", "optional")]


def x_of(case):
    """The array whose layout and data matter most."""
    operands = case.operands()
    return operands.get("x") or operands["grad_output"]


def any_axis(test):
    return lambda case: any(test(axis) for _, axis in case.call.lower(case.shape).axes)


def both(*tests):
    return lambda case: all(test(case) for test in tests)


def option(name, value=True):
    return lambda case: bool(getattr(case.call, name)) == value


def data(*kinds):
    return lambda case: x_of(case).data in kinds


def room(a):
    return a.in_size + 2 * a.padding - a.dilation * (a.kernel - 1) - 1


padded = any_axis(lambda a: a.padding)
overhangs = any_axis(lambda a: (a.out_size - 1) * a.stride > room(a))
drops = both(option("ceil_mode"), any_axis(lambda a: (a.out_size - 1) * a.stride < room(a)))
dilated = any_axis(lambda a: a.padding % a.dilation)
plain = option("divisor_override", False)

FIXED = {
    "overhang": overhangs,
    "overhang without padding": both(overhangs, lambda case: not padded(case)),
    "dropped window": drops,
    "remainder": both(option("ceil_mode", False), any_axis(lambda a: room(a) % a.stride)),
    "gaps": any_axis(lambda a: a.stride > a.kernel and a.out_size > 1),
}
AVERAGE = {
    "zeros among the taps": both(data("ties"), option("count_include_pad", False), plain),
    "counted overhang": both(overhangs, padded, option("count_include_pad"), plain),
    "uncounted overhang": both(overhangs, padded, option("count_include_pad", False), plain),
}
DIVISOR = {
    f"divisor, counting {flag}": both(
        padded, option("divisor_override"), option("count_include_pad", flag)
    )
    for flag in (False, True)
}
ADAPTIVE = {
    "grows": any_axis(lambda a: a.out_size > a.in_size and a.out_size % a.in_size),
    "shrinks": any_axis(lambda a: a.in_size > a.out_size > 0 and a.in_size % a.out_size),
    "global": lambda case: math.prod(case.forward_shape[-case.call.rank :]) == 1,
}
MAXIMUM = {name: data(name, "mixed") for name in ("negative", "ties", "lowest", "nans", "close")}
ANY_POOL = {
    "long window": any_axis(lambda a: a.most_taps > 1024),
    "many channels": lambda case: case.shape[-case.call.rank - 1] > 1024,
    "unbatched": lambda case: len(case.shape) == case.call.rank + 1,
    "page": lambda case: case.page == "end",
}


def triggers(op):
    if "adaptive" in op:
        return ANY_POOL | ADAPTIVE | (MAXIMUM if "max" in op else {})
    if "avg" in op:
        return ANY_POOL | FIXED | AVERAGE | ({} if "1d" in op else DIVISOR)
    beside_padding = {name: both(test, padded) for name, test in MAXIMUM.items()}
    return ANY_POOL | FIXED | beside_padding | {"dilated": both(dilated, overhangs)}


def test_every_pool_cell_has_every_trigger_in_both_packed_layouts():
    missing = [
        (cell, layout, name)
        for cell, cases in cells_of("pool")
        for layout in PACKED
        for name, test in triggers(cell.op).items()
        if not any(x_of(case).layout == layout and test(case) for case in cases)
    ]
    assert missing == []


def test_max_pools_meet_hard_data_and_long_windows_with_and_without_indices():
    missing = [
        (cell, indices, name)
        for cell, cases in cells_of("pool")
        if "return_indices" in OPERATORS[cell.op].options and cell.dtype in FLOATS
        for indices, (name, test) in itertools.product((False, True), triggers(cell.op).items())
        if not any(case.call.return_indices == indices and test(case) for case in cases)
    ]
    assert missing == []


@pytest.mark.parametrize("family", ["pool", "grid"])
def test_every_cell_has_every_layout_of_every_operand_and_a_launch_limit(family):
    checked = 0
    for cell, cases in cells_of(family):
        for name in OPERATORS[cell.op].operands:
            assert {case.operands()[name].layout for case in cases} >= {*axes.LAYOUTS}, cell
        assert any(max(case.shape + case.forward_shape) > 65535 for case in cases), cell
        checked += 1
    assert checked >= 24


def test_every_grid_variant_has_exact_points_edges_and_points_far_outside():
    wanted = [{"eighths"}, {"edges"}, {"around"}, {"far", "huge"}]
    for cell, cases in cells_of("grid"):
        ranks = (4,) if cell.mode == "bicubic" else (4, 5)
        for variant in itertools.product(ranks, PADDING_MODES, (False, True)):
            kinds = {
                case.call.grid.data
                for case in cases
                if (len(case.shape), case.call.padding_mode, case.call.align_corners) == variant
            }
            assert all(kinds & some for some in wanted), (cell, variant)


def test_no_case_is_one_that_pytorch_has_no_answer_for():
    for cell in matrix.cells():
        if OPERATORS[cell.op].family in ("pool", "grid"):
            for case in matrix.cases(cell):
                assert case.ruling.standing != "undefined", case_id(case)
                assert cell.op != "grid_sample_backward" or case.call.grid.data != "wild"


def test_an_id_gives_back_the_very_arguments():
    for cell in matrix.cells():
        if OPERATORS[cell.op].family in ("pool", "grid") and cell.dtype == "float32":
            for case in matrix.cases(cell)[::3]:
                assert repr(parse_case(case_id(case)).call) == repr(case.call)
