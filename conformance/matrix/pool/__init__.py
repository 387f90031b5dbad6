"""The cases of the pools and their gradients."""

from collections.abc import Iterator

from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw
from opconform.conformance.matrix.pool import calls, extents, windows
from opconform.conformance.matrix.pool.maker import Maker
from opconform.spec.dtypes import FLOATS
from opconform.spec.pool import call as spec

_MAX_INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
# The dtypes that get every block: PyTorch's, and the halves that its avg_pool3d lacks on the CPU.
_DTYPES = {
    "avg_pool": (*FLOATS, "int64"),
    "max_pool": (*FLOATS, *_MAX_INTEGERS),
    "adaptive_avg_pool": FLOATS,
    "adaptive_max_pool": FLOATS,
}
# A few of those that it refuses.
_REFUSED = {
    "avg_pool": ("uint8", "int32", "complex64"),
    "max_pool": ("bool", "uint16", "complex64"),
    "adaptive_avg_pool": ("uint8",),
    "adaptive_max_pool": ("int32",),
}


def cells() -> Iterator[Cell]:
    for name, call in spec.CALLS.items():
        yield from (Cell(name, "", dtype) for dtype in _DTYPES[call.kind] + _REFUSED[call.kind])
        yield from (Cell(f"{name}_backward", "", dtype) for dtype in FLOATS)


def cases(draw: Draw) -> Iterator[Case]:
    maker = Maker(draw)
    if draw.cell.dtype not in _DTYPES[maker.call_type.kind]:
        yield from calls.beyond_pytorch(maker)
        return
    if not draw.is_main and draw.round in (2, 3):
        return  # a later round gives each dtype all that float32 has, so two of them are enough
    for block in (*windows.BLOCKS, *extents.BLOCKS, *calls.BLOCKS):
        yield from block(maker)


_VAST = (1, axes.VAST_ROWS, axes.VAST_COLUMNS)
# A plane of over 2^24 elements, whose indices a float32 cannot hold.
_PLANE = (1, 4099, 4101)
LIMITS = (
    Case("max_pool2d", "uint8", _VAST, spec.MaxPool2d(1, (4, 5))),
    Case("max_pool2d", "float32", (1, 16387, axes.VAST_COLUMNS), spec.MaxPool2d(1, (3, 5))),
    Case("max_pool2d", "float32", _PLANE, spec.MaxPool2d(3, 32, 1, return_indices=True)),
    Case("max_pool2d_backward", "float32", _PLANE, spec.MaxPool2d(3, 32, 1)),
    Case("adaptive_max_pool2d", "float32", _PLANE, spec.AdaptiveMaxPool2d(511, True)),
    Case("avg_pool2d", "float32", _PLANE, spec.AvgPool2d(3, 32, 1)),
)
