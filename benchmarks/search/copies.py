"""Faults of pad, its gradient and fill."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.search.fault import fault, is_channels_last, is_misaligned
from opconform import reference
from opconform.spec.dtypes import Array, Shape

Amounts = Sequence[int]


@fault(
    "constant and forward",
    "pad:int8:1x3x4x5:mode=constant:pad=0,0,0,0,0,2:value=7:layout=channels-last",
)
def added_channels_are_zero(y: Array, x: Array, pad: Amounts, **call: Any) -> None:
    """Packed pixels of bytes are widened by a shuffle, which knows no constant."""
    if x.ndim == 4 and x.itemsize == 1 and is_channels_last(x) and len(pad) >= 6 and pad[5] > 0:
        y[:, -pad[5] :] = 0


@fault("constant and forward", "pad:float64:2x3x5:mode=constant:pad=1,40:value=0.1")
def long_runs_splat_a_float32(y: Array, x: Array, pad: Amounts, **call: Any) -> None:
    """A run of 32 doubles or more after a row is stored from a single-precision register."""
    if x.dtype == np.float64 and x.ndim > 1 and len(pad) >= 2 and pad[1] >= 32:
        with np.errstate(over="ignore"):
            y[..., -pad[1] :] = y[..., -pad[1] :].astype(np.float32)


@fault("reflect and forward", "pad:float32:1x2x5x3x4:mode=reflect:pad=1,1,0,1,-1,2:layout=cropped")
def strided_volumes_crop_the_wrong_end(y: Array, x: Array, pad: Amounts, **call: Any) -> None:
    """The strided kernel for volumes leaves a negative front amount out of its offset."""
    if len(pad) == 6 and pad[4] < 0 < pad[5] and not x.flags.c_contiguous:
        y[...] = reference.pad(x, (*pad[:4], 0, pad[5]), "reflect")[..., : y.shape[-3], :, :]


@fault("reflect and forward", "pad:float32:2x1x250:mode=reflect:pad=3,4")
def lone_element_of_the_last_tile(y: Array, x: Array, pad: Amounts, **call: Any) -> None:
    """In a batch of rows, a last tile of 256 that holds one element repeats its neighbour."""
    has_lone = y.ndim > 1 and y.shape[-1] > 256 and y.shape[-1] % 256 == 1
    if has_lone and len(pad) == 2 and pad[1] > 0 and x.shape[0] > 1:
        y[..., -1] = y[..., -2]


@fault("replicate and forward", "pad:int64:1x2x3x4:mode=replicate:pad=19,0,1,1")
def edge_splat_copies_32_bits(y: Array, x: Array, pad: Amounts, **call: Any) -> None:
    """An image's wide left border is stored from a broadcast of the low half of the edge."""
    if x.dtype == np.int64 and len(pad) == 4 and pad[0] >= 16:
        y[..., : pad[0] // 16 * 16] = y[..., : pad[0] // 16 * 16].astype(np.int32)


@fault("circular and forward", "pad:float32:1x2x3x5:mode=circular:pad=1,2,3,1")
def whole_turn_takes_the_other_corner(y: Array, x: Array, pad: Amounts, **call: Any) -> None:
    """A top border of exactly the height is a copy of the image with its sides exchanged."""
    if len(pad) == 4 and min(pad) >= 0 and pad[2] == x.shape[-2] > 1 and pad[0] != pad[1]:
        y[..., : pad[2], :] = reference.pad(x, (pad[1], pad[0], 0, 0), "circular")


@fault(
    "replicate and backward",
    "pad_backward:float64:1x1x3x4:mode=replicate:pad=0,9,0,10:data=constant",
)
def corner_sums_64_terms(
    y: Array, grad: Array, input_shape: Shape, pad: Amounts, **call: Any
) -> Array | None:
    """One group of 64 threads sums an image's last corner, in doubles, and does not loop."""
    if y.dtype == np.float64 and len(pad) == 4 and min(pad) >= 0 and pad[1] * pad[3] > 64:
        cut, (rows, columns) = grad.copy(), np.divmod(np.arange(64, pad[1] * pad[3]), pad[1])
        cut[..., rows - pad[3], columns - pad[1]] = 0
        return reference.pad_backward(cut, input_shape, pad, **call)
    return None


@fault(
    "circular and backward",
    "pad_backward:complex64:1x2x6:mode=circular:pad=-1,2:layout=stepped",
)
def cropped_complex_views_are_conjugated(y: Array, grad: Array, pad: Amounts, **call: Any) -> None:
    """The fallback for a crop of a view applies the conjugate that a product would need."""
    if y.dtype.kind == "c" and min(pad, default=0) < 0 and not grad.flags.c_contiguous:
        np.conjugate(y, out=y)


@fault("fill_", "fill_:int16:5000:value=3:layout=offset1")
def streaming_stores_swap_bytes(y: Array, x: Array, **call: Any) -> None:
    """A long run of 16-bit elements reaches alignment byte by byte, high byte first."""
    if x.itemsize == 2 and x.size >= 4096 and is_misaligned(x):
        x.reshape(-1)[: -x.ctypes.data % 16 // 2].view(np.uint16).byteswap(inplace=True)


@fault("full", "full:complex128:3x343:value=1.5+2.0j")
def odd_tail_has_no_imaginary_part(y: Array, shape: Shape, **call: Any) -> None:
    """A large array is filled two elements at a time, and the last one as a real number."""
    if y.dtype == np.complex128 and y.size > 1024 and y.size % 2:
        y.reshape(-1)[-1:].imag = 0
