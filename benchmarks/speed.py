"""Each measure of speed beside its peer, in the same run: `python -m benchmarks.speed [ROW...]`."""

import json
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import torch
from tabulate import tabulate

from benchmarks import numpy_kernel
from opconform.conformance import matrix
from opconform.conformance.selection import sample
from opconform.conformance.trial import attempt, make_input
from opconform.implementations.targets import Source, load

Row = tuple[str, str, str]
KERNEL = numpy_kernel.__file__


@cache
def command(*words: str) -> tuple[float, int, Any]:
    """The seconds from a cold start, the peak memory of all its processes, and what it saved."""
    with TemporaryDirectory() as folder:
        saved = Path(folder, "saved.json")
        saving = ["--json", str(saved)] if words[0] in ("check", "sweep") else []
        began, peak = time.perf_counter(), 0
        full = [sys.executable, "-m", "opconform", *words, *saving]
        process = psutil.Popen(full, cwd=folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                process.wait(0.2)
            except (psutil.NoSuchProcess, psutil.TimeoutExpired):
                continue
        seconds = time.perf_counter() - began
        return seconds, peak, json.loads(saved.read_text()) if saving else None


def fastest(function: Callable[[], object], times: int = 7) -> float:
    def once() -> float:
        began = time.perf_counter()
        function()
        return time.perf_counter() - began

    return min(once() for _ in range(times))


def _cases(saved: Any) -> int:
    return sum(saved["targets"][0]["counts"].values())


def judging() -> Row:
    from torch.testing._internal.common_methods_invocations import op_db

    count, began = 0, time.perf_counter()
    names = ("nn.functional.interpolate", "nn.functional.pad")
    for info in (each for each in op_db * 5 if each.name in names):
        for dtype in info.supported_dtypes("cpu") & {torch.float32, torch.float64, torch.bfloat16}:
            for dense in info.sample_inputs("cpu", dtype):
                both = [
                    info.op(s.input, *s.args, **s.kwargs) for s in (dense, dense.noncontiguous())
                ]
                torch.testing.assert_close(*both, rtol=0.05, atol=0.05)
                count += 1
    peer = count / (time.perf_counter() - began)
    seconds, _, saved = command("check", "torch", "--tier", "full", "--jobs", "1")
    ours = _cases(saved) / seconds
    return f"{ours:,.0f} cases/s", f"OpInfo loop: {peer:,.0f}/s", f"{ours / peer:.2f}x as fast"


def sweep(limit: int = 512) -> Row:
    def bare() -> None:
        for n in range(1, limit + 1):
            x = np.random.default_rng(n).random((1, 1, 2, n), np.float32)
            tensor = torch.from_numpy(x)
            for m in range(1, limit + 1):
                theirs = torch.nn.functional.interpolate(tensor, (2, m)).numpy()
                assert np.array_equal(numpy_kernel.interpolate(x, (2, m), "nearest"), theirs)

    peer = fastest(bare, 1) / limit**2 * 1e6
    words = ("sweep", KERNEL, "--mode", "nearest", "--jobs", "1", "--max")
    ours = (command(*words, str(limit))[0] - command(*words, "1")[0]) / limit**2 * 1e6
    return f"{ours:.0f} us a pair", f"bare loop: {peer:.0f} us", f"{ours / peer:.2f}x its time"


def jax_matrix() -> Row:
    import jax

    target = load(Source("jax"))
    cases = [case for cell in matrix.cells() for case in matrix.cases(cell)]
    ours = 0.0
    for case in cases:
        ours += fastest(partial(attempt, target, case, make_input(case)), 1) / len(cases)
    kernels, peer = Source("jax").module(), 0.0
    valid = [c for c in cases if c.op in ("interpolate", "pad") and c.ruling.standing == "valid"]
    some = sample([case for case in valid if case.dtype == "float32"], 60, 0)
    for case in some:
        x = jax.numpy.ones(case.shape, np.float32)
        jitted = jax.jit(partial(getattr(kernels, case.op), **vars(case.call)))
        peer += fastest(lambda: jitted(x).block_until_ready(), 1) / len(some)  # noqa: B023
    times = f"{ours * 1e3:.2f} ms a case", f"a jit per shape: {peer * 1e3:.0f} ms"
    return *times, f"{peer / ours:.0f}x as fast"


def jax_bilinear() -> Row:
    import jax

    x = jax.random.uniform(jax.random.key(0), (8, 64, 128, 128))
    own = jax.jit(partial(Source("jax").module().interpolate, size=(256, 256), mode="bilinear"))
    theirs = jax.jit(partial(jax.image.resize, shape=(8, 64, 256, 256), method="bilinear"))
    ours, peer = (fastest(lambda f=f: f(x).block_until_ready()) * 1e3 for f in (own, theirs))
    return f"{ours:.0f} ms", f"jax.image.resize: {peer:.0f} ms", f"{peer / ours:.2f}x as fast"


def jobs() -> Row:
    one, two = (command("check", "reference", "--jobs", count)[0] for count in "12")
    return f"{two:.1f} s with 2", f"{one:.1f} s with 1", f"{one / two:.2f}x as fast"


def memory() -> Row:
    (_, usual, few), (_, most, many) = (
        command("check", "torch", "--tier", tier, "--jobs", "1") for tier in ("quick", "full")
    )
    ratio = f"{most / usual:.2f}x at {_cases(many) / _cases(few):.1f}x the cases"
    return f"{most >> 20:,} MiB for full", f"{usual >> 20:,} MiB for quick", ratio


def waiting(*words: str) -> Row:
    return f"{command(*words)[0]:.2f} s", "", ""


ROWS: dict[str, Callable[[], Row]] = {
    "judging": judging,
    "sweep": sweep,
    "jax-matrix": jax_matrix,
    "jax-bilinear": jax_bilinear,
    "jobs": jobs,
    "memory": memory,
    "numpy-kernel": partial(waiting, "check", KERNEL),
    "bare-check": partial(waiting, "check"),
    "help": partial(waiting, "--help"),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    rows = [(name, *ROWS[name]()) for name in sys.argv[1:] or ROWS]
    print(tabulate(rows, ["row", "opconform", "peer", "ratio"], "github"))
