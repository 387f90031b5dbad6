"""The CUDA source, and what the launch code needs from whatever runs it."""

import re
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Protocol

from opconform.spec.dtypes import Array, DType, Shape

HEADERS = ("common.cuh", "casts.cuh", "copy.cuh", "sums.cuh")
FILES = ("fill.cu", "gather.cu", "tables.cu", "weigh.cu", "pool.cu", "grid.cu", "fast.cu")
# A fused multiply-add would round a coordinate once where its convention rounds it twice.
NVRTC_OPTIONS = ("--std=c++17", "--fmad=false")


def read(name: str) -> str:
    return f'#line 1 "{name}"\n' + files(__package__).joinpath(name).read_text("utf-8")


def source(*chosen: str) -> str:
    """The headers, and then these of the FILES, or all."""
    return "".join(map(read, (*HEADERS, *(chosen or FILES))))


def kernel_names(code: str) -> list[str]:
    return re.findall(r"__global__ void (\w+)", code)


def file_of(kernel: str) -> str:
    return next(file for file in FILES if kernel in kernel_names(read(file)))


# Not frozen, since that would be a tenth of a fast call's time.
@dataclass(slots=True)
class View:
    """An array in device memory. Strides are in bytes; `owner` keeps the memory alive."""

    pointer: int
    shape: Shape
    strides: Shape
    dtype: DType
    owner: Any


class Device(Protocol):
    def allocate(self, size: int) -> tuple[int, Any]:
        """A pointer to uninitialised bytes, on a boundary of 16, and their owner."""

    def upload(self, memory: Array) -> tuple[int, Any]:
        """Like `allocate`, with a copy of these bytes."""

    def download(self, owner: Any) -> Array:
        """The bytes of an allocation, once every kernel launched so far has finished."""

    def adopt(self, array: Any) -> View:
        """An array that is on the device already."""

    def publish(self, view: View) -> Any:
        """A new dense result, as the device's own kind of array."""

    def launch(self, kernel: str, grid: Shape, block: Shape, arguments: bytes) -> None: ...
