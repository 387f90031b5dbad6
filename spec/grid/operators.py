"""PyTorch's grid_sample, and its gradient."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from opconform.spec.answers import Near
from opconform.spec.dtypes import Array
from opconform.spec.grid.answers import expect
from opconform.spec.grid.call import PADDING_MODES, GridSample
from opconform.spec.grid.gradients import expect_backward
from opconform.spec.operator import Operator


def _pads_with(name: str) -> Callable[[GridSample], bool]:
    return lambda call: call.padding_mode == name


_GRID_SAMPLE = Operator(
    edition=2,
    call=GridSample,
    leading=("x", "grid"),
    options={"mode": "bilinear", "padding_mode": "zeros", "align_corners": False},
    operands=("x", "grid"),
    pytorch="nn.functional.grid_sample",
    expect=expect,
    earlier=lambda call, shape: replace(
        call,
        padding_mode="border" if call.padding_mode == "zeros" else "zeros",
        align_corners=not call.align_corners,
    ),
    words={
        "corners": lambda call: call.align_corners,
        **{name: _pads_with(name) for name in PADDING_MODES},
    },
    resembles=lambda name, parameters: "grid" in parameters,
)
OPERATORS = {
    "grid_sample": _GRID_SAMPLE,
    "grid_sample_backward": _GRID_SAMPLE.gradient(
        "grid_sample", leading=("grad_output", "x", "grid"), expect=expect_backward
    ),
}


def _row(*values: float, rank: int = 4, dtype: Any = np.float32) -> Array:
    """A grid with these values of x, and 0 for the other axes."""
    grid = np.zeros((*[1] * (rank - 2), len(values), rank - 2), dtype)
    grid[..., 0] = values
    return grid


def _bound(x: Array, grid: Array, grad: Array | None = None) -> Array:
    call = GridSample.of(grid, "bilinear", "zeros", True)
    expected = expect(call, x, grid) if grad is None else expect_backward(call, grad, x, grid)[0]
    assert isinstance(expected.answer, Near)
    return expected.answer.bound


# What the worked examples of rules may use, besides the kernels.
EXAMPLE_NAMES = {"row": _row, "grid_bound": _bound}
