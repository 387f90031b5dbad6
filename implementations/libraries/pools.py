"""Each library's closest call for a pool or for grid_sample. This imports none of them.

Each function raises Refused for a call that has no meaning, and Unsupported for one that the
library cannot express.
"""

from typing import Any, NamedTuple

from opconform.errors import Unsupported
from opconform.implementations.libraries.equivalents import named
from opconform.implementations.libraries.spellings import written
from opconform.spec.dtypes import DType, Shape
from opconform.spec.grid.call import GridSample
from opconform.spec.operators import OPERATORS
from opconform.spec.pool.call import Pool, out_length
from opconform.spec.pool.windows import FixedAxis, PoolAxis

GGML_POOLS = ("GGML_OP_POOL_MAX", "GGML_OP_POOL_AVG")
_ONE_ROW = FixedAxis(1, 1, 1, 1, 0)


def call_of(operator: str, size: Any, **options: Any) -> Pool:
    """`size` is the kernel size, or the output size of an adaptive pool."""
    call: Pool = OPERATORS[operator].call(size, **options)
    return call


def _fixed(axis: PoolAxis) -> FixedAxis:
    if isinstance(axis, FixedAxis):
        return axis
    if not axis.out_size or axis.in_size % axis.out_size:
        raise Unsupported(
            "its windows have one size, so each output length must divide the input's"
        )
    kernel = axis.in_size // axis.out_size
    return FixedAxis(axis.in_size, axis.out_size, kernel, kernel, 0)


def _axes(call: Pool, shape: Shape) -> list[FixedAxis]:
    plan = call.lower(shape)
    if plan.divisor_override is not None:
        raise Unsupported("it has no divisor_override")
    return [_fixed(axis) for _, axis in plan.axes]


class Node(NamedTuple):
    """One node of an ONNX graph."""

    operator: str
    attributes: dict[str, Any]
    has_indices: bool = False

    def text(self, *inputs: str) -> str:
        indices = {"outputs": 2} if self.has_indices else {}
        return written(self.operator, *inputs, **self.attributes, **indices)


def onnx_pool(call: Pool, shape: Shape) -> Node:
    axes, has_indices = _axes(call, shape), bool(getattr(call, "return_indices", False))
    operator = "MaxPool" if call.is_max else "AveragePool"
    if hasattr(call, "output_size") and not has_indices and all(a.out_size == 1 for a in axes):
        return Node(f"Global{operator}", {})
    attributes: dict[str, Any] = {
        "kernel_shape": [axis.kernel for axis in axes],
        "strides": [axis.stride for axis in axes],
        "pads": [axis.padding for axis in axes] * 2,
        "ceil_mode": int(getattr(call, "ceil_mode", False)),
    }
    if call.is_max:
        attributes["dilations"] = [axis.dilation for axis in axes]
    else:
        attributes["count_include_pad"] = int(axes[0].count_include_pad)
    return Node(operator, attributes, has_indices)


def onnx_grid_sample(call: GridSample, shape: Shape, dtype: DType) -> Node:
    call.out_shape(shape, dtype)
    mode = named(call.mode, linear="linear", nearest="nearest", bicubic="cubic")
    options = {"padding_mode": call.padding_mode, "align_corners": int(call.align_corners)}
    return Node("GridSample", {"mode": mode, **options})


def ggml_pool(call: Pool, shape: Shape, *, backward: bool) -> tuple[str, str, list[int]]:
    """The function, its kind of pool, and its kernel sizes, strides and paddings.

    ggml_pool_1d divides by the taps inside the input, and ggml_pool_2d by the whole window. The
    latter also takes a row as an image of height 1, and only it has a backward.
    """
    axes = _axes(call, shape)[::-1]
    if getattr(call, "return_indices", False):
        raise Unsupported("it returns no indices")
    if any(axis.dilation != 1 and axis.kernel > 1 for axis in axes):
        raise Unsupported("it has no dilation")
    if any(
        a.out_size != out_length(a.in_size, a.kernel, a.stride, a.padding, 1, False) for a in axes
    ):
        raise Unsupported("it has no ceil_mode")
    is_padded_mean = not call.is_max and any(axis.padding for axis in axes)
    counts_padding = axes[0].count_include_pad
    if call.rank == 1 and not backward and not (is_padded_mean and counts_padding):
        function = "ggml_pool_1d"
    elif is_padded_mean and not counts_padding:
        raise Unsupported("ggml_pool_2d and its backward always count the padding")
    else:
        function = "ggml_pool_2d_back" if backward else "ggml_pool_2d"
        axes = [*axes, _ONE_ROW][:2]
    numbers = [getattr(axis, part) for part in ("kernel", "stride", "padding") for axis in axes]
    return function, GGML_POOLS[0 if call.is_max else 1], numbers
