"""The known divergences of the five routes, each with its blame.

All the calls of a route are exported together, in one worker. An exporter that gains a fix makes a
row here fail, which then has to be measured anew.
"""

from dataclasses import replace
from functools import cache

import pytest

from opconform.conformance.audit.blame import blame
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.discrepancies import standalone
from opconform.conformance.runner import RunOptions
from opconform.errors import NotConverted
from opconform.implementations.loading.source import Source

pytestmark = [pytest.mark.converters, pytest.mark.slow]

ROUTES = (
    "onnx/onnxruntime",
    "onnx/openvino",
    "onnx-script/onnxruntime",
    "onnx-script/openvino",
    "openvino",
)
# Wrong through the exporter, the runtime or no one that can be shown; right; not converted; and
# not run, where finding out that it does not convert would cost several slow exports.
E, R, NOBODY, OK, NO, _ = "exporter", "runtime", "", "pass", "not converted", None
RESIZE, POOL = "interpolate:float32:1x1x", "_pool2d:float32:1x1x"

# A call, and what each route makes of it. After " from ", the call that is exported in its place.
ROWS = {
    f"{RESIZE}2x14:mode=nearest:size=2,2": (R, R, R, R, R),
    f"{RESIZE}2x14:mode=nearest:size=2,16": (R, R, R, R, R),
    f"{RESIZE}2x16:mode=nearest:scale=1.0,1.2": (E, E, E, E, E),
    f"{RESIZE}2x17:mode=nearest:scale=1.0,0.6": (E, E, E, E, E),
    f"{RESIZE}2x90:mode=bilinear:scale=1.0,0.7": (R, R, R, R, R),
    # The indices are constants, unless the lengths are dynamic and the runtime works them out.
    f"{RESIZE}2x6:mode=nearest-exact:size=2,37": (OK, OK, NO, NO, NO),
    f"{RESIZE}2x6:mode=nearest-exact:size=2,37 from {RESIZE}2x7:mode=nearest-exact:size=2,5": (
        (OK, R, NO, NO, NO)
    ),
    f"{RESIZE}3x3:mode=bilinear:size=2,1:antialias=true": (NOBODY, R, NO, NO, NOBODY),
    f"{RESIZE}2x3:mode=bilinear:size=2,1:antialias=true": (OK, R, NO, NO, OK),
    f"{RESIZE}2x2:mode=bicubic:size=2,3:antialias=true": (OK, R, NO, NO, OK),
    f"{RESIZE}9x9:mode=bilinear:scale=0.5,0.5:antialias=true": (E, E, NO, NO, E),
    f"{RESIZE}8x8:mode=bilinear:size=3,3:corners=true:antialias=true": (E, E, NO, NO, E),
    f"{RESIZE}2x2:mode=bilinear:size=2,1": (OK, OK, OK, OK, E),
    f"{RESIZE}2x2:mode=bicubic:size=2,1": (OK, OK, OK, OK, E),
    f"adaptive_avg{POOL}7x7:output_size=3,3 from adaptive_avg{POOL}6x6:output_size=3,3": (
        (E, E, NO, NO, OK)
    ),
    f"adaptive_avg{POOL}8x8:output_size=3,3 from adaptive_avg{POOL}6x6:output_size=3,3": (
        (E, E, NO, NO, OK)
    ),
    f"{RESIZE}7x7:mode=area:size=3,3 from {RESIZE}6x6:mode=area:size=3,3": (E, E, NO, NO, OK),
    f"avg{POOL}2x2:kernel_size=3:stride=2:padding=1:ceil_mode=true": (OK, R, OK, R, R),
    f"avg{POOL}4x4:kernel_size=2:divisor_override=3": (E, E, E, E, NO),
    f"max{POOL}2x2:kernel_size=1:stride=2:ceil_mode=true": (OK, R, OK, R, OK),
    "pad:float32:1x1x4:mode=circular:pad=-1,1": (OK, _, E, E, E),
    "grid_sample:float32:1x1x4x4:mode=nearest:padding_mode=reflection:grid=1x8x8x2"
    ":grid.data=eighths": (R, R, R, R, R),
    # A small parameter is folded by an evaluator that is wrong at other ties than the runtimes.
    "interpolate:float32:1x2x14x14:mode=nearest:size=18,18:parameters=x": (E, E, OK, OK, OK),
    "interpolate:float32:1x64x14x14:mode=nearest:size=18,18:parameters=x": (OK, OK, OK, OK, OK),
    # PyTorch reads source 12 at output 11, where 11 * 26 / 22 is 13.
    f"{RESIZE}2x26:mode=nearest:size=2,22": (NOBODY,) * 5,
    # These are right wherever they convert.
    f"{RESIZE}37x37:mode=bicubic:scale={16.1 / 37},{16.1 / 37}": (OK,) * 5,
    f"{RESIZE}5x7:mode=bilinear:size=9,4:corners=true": (OK,) * 5,
    "pad:float32:1x2x4x4:mode=reflect:pad=1,2,3,0": (OK,) * 5,
    "pad:float32:2x4:mode=constant:pad=-1,2:value=1.5": (OK,) * 5,
    f"max{POOL}5x5:kernel_size=2:return_indices=true": (OK,) * 5,
    "grid_sample:float32:1x2x4x4:mode=bicubic:grid=1x3x3x2:grid.data=around": (OK,) * 5,
    "full_like:float32:2x3:value=2.5": (OK,) * 5,
}


def case_of(row):
    own, _, example = row.partition(" from ")
    return replace(parse_case(own), example=parse_case(example) if example else None)


def outcomes(worker, rows):
    cases = list(map(case_of, rows))
    assert all(case.ruling.standing == "valid" for case in cases)
    for case, judgement in zip(cases, worker.judge(cases), strict=True):
        if judgement.fails:
            yield worker.run(blame, [case])[0].side
        else:
            yield NO if judgement.detail.startswith(NotConverted.PREFIX) else judgement.verdict


@cache
def measured(route):
    rows = [row for row, expected in ROWS.items() if expected[ROUTES.index(route)] is not None]
    with RunOptions(jobs=1, timeout=600, strict=True).pool(Source(route)) as pool:
        (found,) = pool.each(lambda worker, rows: list(outcomes(worker, rows)), [rows])
    return dict(zip(rows, found, strict=True))


@pytest.mark.parametrize(
    ("route", "row", "expected"),
    [
        (route, row, outcomes[place])
        for place, route in enumerate(ROUTES)
        for row, outcomes in ROWS.items()
        if outcomes[place] is not None
    ],
)
def test_a_call_comes_to_its_known_outcome(route, row, expected):
    assert measured(route)[row] == expected


def test_a_finding_is_confirmed_by_a_script_that_only_exports_the_call():
    case = parse_case(f"{RESIZE}2x14:mode=nearest:size=2,2")
    text = standalone.script("onnx-script/openvino", case, "F.interpolate(x, size=(2, 2))")
    assert standalone.outcome(text, case) == "differs"
