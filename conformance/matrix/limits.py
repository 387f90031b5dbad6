"""The limits tier: copies of more than 2^31 elements, or of fewer that span 2^31 bytes."""

from opconform.conformance.cases import Case, Cell
from opconform.spec.fill import Fill
from opconform.spec.pad import Pad
from opconform.spec.resize import Interpolate

# The product is just past 2^31, and no power of two, so that a wrapped index lands off its row.
_ROWS, _COLUMNS = 65537, 32771
_AMOUNTS = (1, 2, 2, 1)

_CASES = (
    # One axis past 2^31; and with it a count past 2^32, which no 32-bit type holds.
    Case("fill_", "int8", (2, 2**31 + 5), Fill(18)),
    # Few enough elements for 32 bits, but not their offsets.
    Case("fill_", "int8", (2**30 + 3,), Fill(18), layout="stepped"),
    Case("full", "float32", (2**29 + 3,), Fill(-1.25)),
    Case("full", "int8", (_ROWS, _COLUMNS), Fill(18)),
    Case("full_like", "int8", (2**31 + 5,), Fill(18)),
    Case("pad", "uint8", (1, _ROWS, _COLUMNS), Pad(_AMOUNTS, "constant", 18)),
    Case("pad", "uint8", (1, _ROWS, _COLUMNS), Pad(_AMOUNTS, "reflect")),
    Case("pad", "uint8", (_ROWS, 1, _COLUMNS), Pad(_AMOUNTS[:2], "replicate")),
    Case("pad", "uint8", (1, _ROWS, _COLUMNS), Pad(_AMOUNTS[:2], "circular")),
    Case("pad", "float32", (1, 16387, _COLUMNS), Pad(_AMOUNTS, "constant", -1.25)),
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
)


def cases(cell: Cell) -> list[Case]:
    return [case for case in _CASES if case.cell == cell]
