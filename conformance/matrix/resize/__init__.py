"""The cases of interpolate, and of resize under each convention."""

from collections.abc import Iterator

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix.axes import Draw, channels_last
from opconform.conformance.matrix.resize import by_convention, interpolate, narrow
from opconform.spec.operators import OPERATORS
from opconform.spec.resize.by_convention import CONVENTIONS
from opconform.spec.resize.interpolate import Interpolate

cells = interpolate.cells
CONVENTION_CELLS = {name: list(by_convention.cells(name)) for name in CONVENTIONS}
LIMITS = (
    # Whole ratios, at which all of PyTorch's kernels agree. The planes, the output, the input.
    Case("interpolate", "uint8", (3, 10925, 128, 128), Interpolate(size=(256, 256))),
    Case("interpolate", "uint8", (1, 1, 16385, 8193), Interpolate(size=(65540, 32772))),
    Case(
        "interpolate",
        "uint8",
        (1, 2, 32770, 32772),
        Interpolate((16385, 16386), mode="nearest-exact"),
    ),
    Case("interpolate", "float32", (1, 16387, 8193), Interpolate(size=(32772,))),
    # Outputs so long that float32 rounds the last coordinate up to n, past the last source.
    Case("interpolate", "float32", (1, 1, 33), Interpolate(size=(8_565_692,))),
    Case("interpolate", "float32", (1, 1, 33), Interpolate((4_282_846,), mode="nearest-exact")),
    # Past 2^32, where an unsigned index wraps too: the output, and then the input.
    Case("interpolate", "uint8", (5, 3281, 63, 65), Interpolate(size=(504, 520)), edition=2),
    channels_last("interpolate", (1, 4, 8193, 2049), Interpolate(size=(65544, 16392))),
    channels_last(
        "interpolate", (2, 4, 520, 1032, 1008), Interpolate((130, 258, 252), mode="nearest-exact")
    ),
    # Just short of 2^31, where a kernel that has 32-bit indices too still uses them.
    Case("interpolate", "uint8", (3, 10922, 128, 128), Interpolate(size=(256, 256)), edition=2),
    # Channels-last between 2^31 and 2^32, in many images.
    channels_last("interpolate", (33, 251, 129, 127), Interpolate(size=(516, 508))),
)


def cases(draw: Draw) -> Iterator[Case]:
    if OPERATORS[draw.cell.op].witnessed:
        return interpolate.cases(draw)
    return by_convention.cases(draw)


def _narrow_cases(draw: Draw) -> Iterator[Case]:
    if OPERATORS[draw.cell.op].witnessed:
        return narrow.cases(draw)
    return by_convention.narrow_cases(draw)


ADDED = {2: _narrow_cases}
