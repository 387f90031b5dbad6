"""Views against an unreadable page, where even a read that is discarded ends the process."""

import ctypes
import mmap
import sys
from functools import cache
from typing import NamedTuple

import numpy as np

from opconform.implementations.geometry import Geometry
from opconform.implementations.span import address
from opconform.implementations.surroundings import Fenced
from opconform.spec.dtypes import Array

HAS_PAGES = sys.platform != "win32"
# Several pages, so that a read which is a row too far does not step over them.
_UNREADABLE = 16 * mmap.PAGESIZE
_PROT_NONE = 0


class Paged(NamedTuple):
    """`buffer` is a copy of `original`, which is the part of a buffer that stays readable."""

    buffer: Array
    geometry: Geometry
    original: Array


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _forbid(start: int) -> None:
    if _libc().mprotect(ctypes.c_void_p(start), ctypes.c_size_t(_UNREADABLE), _PROT_NONE):
        raise OSError(ctypes.get_errno(), "cannot make a page unreadable")


def against_page(buffer: Array, geometry: Geometry, side: str) -> Paged:
    """Cuts the buffer at the view's "end" or "start", and puts unreadable pages there."""
    reaches = [s * max(n - 1, 0) for n, s in zip(geometry.shape, geometry.strides, strict=True)]
    if side == "end":
        original = buffer[: geometry.offset + sum(r for r in reaches if r > 0) + 1]
    else:
        lowest = geometry.offset + sum(r for r in reaches if r < 0)
        original = buffer[lowest:]
        geometry = Geometry(geometry.shape, geometry.strides, geometry.offset - lowest)
    readable = -(-original.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = Fenced(-1, readable + _UNREADABLE)
    memory.fence = side
    first = address(np.frombuffer(memory, np.uint8))
    _forbid(first + readable if side == "end" else first)
    # The array's base is the mapping, so code that takes all of a base array stays clear too.
    offset = readable - original.nbytes if side == "end" else _UNREADABLE
    copy = np.frombuffer(memory, np.uint8, original.nbytes, offset).view(buffer.dtype)
    copy[...] = original
    return Paged(copy, geometry, original)
