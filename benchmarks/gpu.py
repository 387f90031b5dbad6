"""Our CuPy kernels beside PyTorch's, and beside a plain copy: `python -m benchmarks.gpu`."""

from collections.abc import Callable

import cupy
import torch
from cupyx.profiler import benchmark
from tabulate import tabulate

from opconform.implementations import cupy as kernels
from opconform.implementations.pytorch import on_device

# (function, input shape, arguments), at the sizes of real models
CALLS = [
    ("interpolate", (8, 256, 40, 40), {"scale_factor": 2.0}),
    ("interpolate", (8, 64, 128, 128), {"size": (256, 256), "mode": "bilinear"}),
    ("interpolate", (8, 768, 37, 37), {"size": (16, 16), "mode": "bicubic"}),
    ("pad", (8, 320, 64, 64), {"pad": (1, 1, 1, 1), "mode": "circular"}),
    ("pad", (64, 1, 480000), {"pad": (200, 200), "mode": "reflect"}),
    ("avg_pool2d", (32, 256, 56, 56), {"kernel_size": 2}),
    ("max_pool2d", (32, 64, 112, 112), {"kernel_size": 3, "stride": 2, "padding": 1}),
    ("adaptive_avg_pool2d", (32, 2048, 7, 7), {"output_size": 1}),
    ("full_like", (64, 1024, 1024), {"value": 1.5}),
]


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
