"""Our CuPy kernels beside PyTorch's, and beside a plain copy: `python -m benchmarks.gpu`."""

from collections.abc import Callable

import cupy
import torch
from cupyx.profiler import benchmark
from tabulate import tabulate

from benchmarks.calls import CALLS
from opconform.implementations import cupy as kernels
from opconform.implementations.pytorch import on_device


def milliseconds(function: Callable[..., object], *arguments: object, **options: object) -> float:
    """On the device. Both libraries use the default stream, so CuPy's events time either."""
    return float(benchmark(function, arguments, options, n_repeat=50).gpu_times.min()) * 1e3


def main() -> None:
    rows = []
    for name, shape, options in CALLS:
        tensor = torch.rand(shape, device="cuda")
        x = cupy.from_dlpack(tensor)
        y = getattr(kernels, name)(x, **options)
        ours = milliseconds(getattr(kernels, name), x, **options)
        theirs = milliseconds(getattr(on_device("cuda"), name), tensor, **options)
        # A copy that moves as many bytes as the call has to read and write.
        moved = cupy.empty((y.size + x.size * (name != "full_like")) // 2, x.dtype)
        copy = milliseconds(cupy.copyto, cupy.empty_like(moved), moved)
        ratios = f"{theirs / ours:.2f}x", f"{copy / ours:.0%}"
        rows.append((f"{name} {shape} {options}", f"{ours:.3f}", f"{theirs:.3f}", *ratios))
    print(torch.cuda.get_device_name())
    print(tabulate(rows, ["call", "ours, ms", "PyTorch, ms", "speed", "of a copy's"], "github"))


if __name__ == "__main__":
    main()
