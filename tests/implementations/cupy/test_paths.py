"""Which calls take the fast path, and that the matrix has cases on either side of each switch."""

import math
from dataclasses import replace
from functools import cache
from itertools import product
from types import SimpleNamespace

import pytest

from opconform.conformance import matrix
from opconform.conformance.cases.case import Cell
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.cases.layouts import geometry
from opconform.implementations.cupy.device import View, kernel_names, source
from opconform.implementations.cupy.kernels import Kernels
from opconform.spec.dtypes import DTYPES, FLOATS
from opconform.spec.pad.call import MODES
from opconform.spec.rules import Refused

PACKED = ("dense", "channels-last")


class Notes:
    """A device with no memory, which notes what it is asked for."""

    def __init__(self):
        self.kernels, self.allocations = [], 0

    def allocate(self, size):
        self.allocations += 1
        return 2**40, None

    def adopt(self, array):
        return View(array.pointer, array.shape, array.strides, array.dtype, None)

    def launch(self, kernel, grid, block, arguments):
        assert 1 <= grid[0] < 2**31
        self.kernels.append(kernel)


def array(shape, layout, dtype):
    placed, size = geometry(layout, shape), dtype.itemsize
    strides = tuple(stride * size for stride in placed.strides)
    pointer = 2**41 + placed.offset * size
    return SimpleNamespace(shape=shape, strides=strides, dtype=dtype, pointer=pointer)


def path_of(case, **options):
    """The one fast kernel that it takes, or "general", or None if it launches nothing."""
    device, dtype = Notes(), DTYPES[case.dtype]
    arguments = dict(vars(case.call))
    if case.op != "fill_":
        arguments["out"] = array(case.result_shape, case.out, dtype)
    if case.op == "full":
        arguments |= {"shape": case.shape, "dtype": dtype}
    else:
        arguments["x"] = array(case.shape, case.layout, dtype)
    try:
        getattr(Kernels(device, **options), case.op)(**arguments)
    except Refused:
        return None
    if not any(kernel.startswith("fast_") for kernel in device.kernels):
        return "general" if device.kernels else None
    assert (len(device.kernels), device.allocations) == (1, 0)
    return device.kernels[0]


@cache
def paths(op, mode, dtype="float32", tier="quick"):
    every = ((case, path_of(case)) for case in matrix.cases(Cell(op, mode, dtype), tier))
    return [(case, path) for case, path in every if path]


def sides(cases, condition):
    """Whether the cases that meet the condition are fast: {True}, {False}, both or none."""
    return {path != "general" for case, path in cases if condition(case)}


def is_image(case):
    """With no axis of length 1, which would make one layout the same as another."""
    return len(case.shape) == 4 and min(*case.shape, *case.result_shape) > 1


def is_packed(case):
    return case.layout == case.out == "dense"


def padded(case):
    return [axis for _, axis in case.call.padding(case.shape).passes]


@pytest.mark.parametrize(
    "cell",
    [
        *(("interpolate", mode) for mode in ("nearest", "nearest-exact", "bilinear")),
        *(("pad", mode) for mode in MODES),
    ],
    ids="-".join,
)
def test_the_layouts_of_input_and_destination_each_switch(cell):
    def has_kernel(case):
        if case.op == "interpolate":
            return not case.call.antialias
        return len(case.call.pad) <= 4 and all(axis.widest < axis.kept for axis in padded(case))

    cases = [(c, path) for c, path in paths(*cell) if is_image(c) and has_kernel(c)]
    packed = {(c.layout, c.out, path != "general") for c, path in cases}
    assert {each for each in packed if {*each[:2]} <= {*PACKED}} == {
        *product(PACKED, PACKED, [True])
    }
    assert sides(cases, lambda c: c.layout in ("cropped", "stepped") and c.out in PACKED) == {False}
    assert sides(cases, lambda c: c.layout in PACKED and c.out in ("cropped", "stepped")) == {False}


def test_antialias_and_fixed_point_switch_bilinear():
    floats, pixels = paths("interpolate", "bilinear"), paths("interpolate", "bilinear", "uint8")
    assert sides(floats, lambda c: is_packed(c) and not c.call.antialias) == {True}
    assert sides(floats, lambda c: is_packed(c) and c.call.antialias) == {False}
    assert sides(pixels, is_packed) == {False}


@pytest.mark.parametrize("cell", [("interpolate", "nearest"), ("pad", "replicate")], ids="-".join)
def test_a_third_axis_switches(cell):
    def changes_depth(case):
        if case.op == "pad":
            return any(case.call.pad[4:])
        return case.shape[2] != case.result_shape[2]

    cases = [(c, path) for c, path in paths(*cell) if is_packed(c) and len(c.shape) == 5]
    assert sides(cases, changes_depth) == {False}
    assert True in sides(cases, lambda c: not changes_depth(c))


@pytest.mark.parametrize(
    ("mode", "room"),
    [
        ("reflect", lambda axis: axis.in_size - 1 - axis.widest),
        ("circular", lambda axis: axis.kept - axis.widest),
        ("constant", lambda axis: axis.kept - 1),
        ("replicate", lambda axis: axis.kept - 1),
    ],
)
def test_a_second_turn_or_a_whole_crop_switches_pad(mode, room):
    cases = [(c, path) for c, path in paths("pad", mode) if is_packed(c) and len(c.call.pad) == 2]
    cases = [(c, path) for c, path in cases if padded(c)]
    assert sides(cases, lambda c: room(*padded(c)) == 0 and padded(c)[0].kept > 0) == {True}
    assert sides(cases, lambda c: room(*padded(c)) == -1) == {False}


def test_fill_switches_at_gaps_and_meets_each_head_and_tail():
    cases = paths("fill_", "")
    assert sides(cases, lambda c: c.layout in (*PACKED, "permuted", "offset1")) == {True}
    assert sides(cases, lambda c: c.layout == "stepped" and math.prod(c.shape) > 1) == {False}
    rows = [c for c, path in cases if path == "fast_fill" and len(c.shape) == 1 and c.shape[0] > 8]
    starts = [(geometry(c.layout, c.shape).offset, c.shape[0]) for c in rows]
    assert {start % 4 for start, _ in starts} == {0, 1, 2, 3}
    assert {(start + length) % 4 for start, length in starts} == {0, 1, 2, 3}


def test_the_matrix_reaches_every_fast_kernel():
    cells = [("fill_", ""), ("pad", "constant", "uint8"), ("pad", "constant", "float64")]
    cells += [("interpolate", "bilinear", dtype) for dtype in FLOATS]
    cells += [("pad", "constant", "float16"), ("pad", "constant")]
    reached = {path for cell in cells for _, path in paths(*cell)}
    assert reached == {*kernel_names(source("fast.cu")), "general"}


@pytest.mark.parametrize(
    ("ops", "mode", "dtype"),
    [
        (["fill_", "full_like"], "", "int8"),
        (["pad"], "reflect", "uint8"),
        (["interpolate"], "nearest", "uint8"),
    ],
)
def test_the_limits_tier_lies_on_either_side_of_32_bits(ops, mode, dtype):
    cases = [each for op in ops for each in paths(op, mode, dtype, "limits")]
    assert sides(cases, lambda c: 0.999 < math.prod(c.result_shape) / 2**31 < 1) == {True}
    assert sides(cases, lambda c: 1 <= math.prod(c.result_shape) / 2**31 < 1.001) == {False}


@pytest.mark.parametrize(
    ("text", "most"),
    [
        ("fill_:int8:4x6:value=1", 24),
        ("pad:int8:1x2x3x4:mode=reflect:pad=1,1", 36),
        ("interpolate:float32:1x2x6x4:mode=bilinear:size=3,2", 48),
        # A reflection counts past the end of both.
        ("pad:int8:1x1x9:mode=reflect:pad=1,1", 20),
    ],
)
def test_the_switch_lies_exactly_at_the_limit(text, most):
    case = parse_case(text)
    assert path_of(case, fast_below=most + 1) != "general"
    assert path_of(case, fast_below=most) == "general"


def test_no_limit_lets_2_31_elements_in():
    case = parse_case("fill_:int8:4:value=1")
    assert path_of(replace(case, shape=(2**31 - 1,)), fast_below=2**40) == "fast_fill"
    assert path_of(replace(case, shape=(2**31,)), fast_below=2**40) == "general"
