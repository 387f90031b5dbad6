"""Each measure of speed beside its peer, in the same run: `python -m benchmarks.speed [ROW...]`."""

import compileall
import gc
import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import torch
from tabulate import tabulate

from benchmarks import numpy_kernel
from opconform.conformance import matrix
from opconform.conformance.judging.calls import call, make_inputs
from opconform.conformance.judging.invocation import InProcess
from opconform.conformance.selection.sampling import sample
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import load

Row = tuple[str, str, str]
KERNEL = numpy_kernel.__file__
# The last commit before pools and grid_sample, and the operators that it has.
EARLIER, ITS_OPERATORS = "4b48617", "not (pool or grid_sample)"


def python(
    *words: str, folder: str, tree: Path | None = None, weigh: bool = False
) -> tuple[float, int]:
    """The seconds from a cold start, and the peak memory if it is weighed.

    Memory is that of all its processes, with each shared page counted once. `tree` is a checkout
    to import opconform from.
    """
    paths = [tree and str(tree / "src"), os.environ.get("PYTHONPATH")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    began, peak = time.perf_counter(), 0
    process = subprocess.Popen(
        [sys.executable, *words], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )
    while weigh and process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.2)
    assert process.wait() in (0, 1)
    return time.perf_counter() - began, peak


def command(*words: str, first: str = "pass", **how: Any) -> tuple[float, int, Any]:
    """Like `python`, for one of opconform's commands, and with what that saved."""
    with TemporaryDirectory() as folder:
        saved = Path(folder, "saved.json")
        saving = ["--json", str(saved)] if words[0] in ("check", "sweep") else []
        program = f"{first}; from opconform.cli import main; main()"
        measured = python("-c", program, *words, *saving, folder=folder, **how)
        return *measured, json.loads(saved.read_text()) if saving else None


def in_turn(ours: Callable[[], float], peer: Callable[[], float], times: int) -> list[float]:
    """The median seconds of each."""
    return list(map(median, zip(*((ours(), peer()) for _ in range(times)), strict=True)))


def _against(ours: float, name: str, peer: float) -> Row:
    return f"{ours:.1f} s", f"{name}: {peer:.1f} s", f"{ours / peer:.2f}x its time"


def fastest(function: Callable[[], object], times: int = 7) -> float:
    def once() -> float:
        began = time.perf_counter()
        function()
        return time.perf_counter() - began

    return min(once() for _ in range(times))


def _cases(saved: Any) -> int:
    return sum(saved["targets"][0]["counts"].values())


def _opinfo_loop(*words: str) -> float:
    script = Path(__file__).with_name("opinfo_loop.py")
    return float(subprocess.check_output([sys.executable, script, *words]))


def judging() -> Row:
    """Like the peer, without pools and grid_sample."""
    before = _opinfo_loop()
    words = ("--tier", "full", "-k", ITS_OPERATORS, "--jobs", "1")
    seconds, _, saved = command("check", "torch", *words)
    ours, peer = _cases(saved) / seconds, (before + _opinfo_loop()) / 2
    peers = f"OpInfo loop: {peer:,.0f}/s ({_opinfo_loop('unseeded'):,.0f}/s unseeded)"
    return f"{ours:,.0f} cases/s", peers, f"{ours / peer:.2f}x as fast"


def gate() -> Row:
    with TemporaryDirectory() as folder:
        suite = f"import opconform\ntest_it = opconform.suite({KERNEL!r})\n"
        Path(folder, "test_gate.py").write_text(suite)
        plugins = ("--disable-plugin-autoload", "-p", "xdist", "-p", "opconform")
        ours, peer = in_turn(
            lambda: python("-m", "pytest", *plugins, "-n", "2", folder=folder)[0],
            lambda: command("check", KERNEL, "--jobs", "2")[0],
            times=3,
        )
    return _against(ours, "check --jobs 2", peer)


def one_mode() -> Row:
    ours, peer = in_turn(
        lambda: command("check", KERNEL, "-k", "bilinear")[0],
        lambda: python("-c", "import torch", folder=".")[0],
        times=3,
    )
    return _against(ours, "import torch", peer)


def since_earlier(*words: str, now: tuple[str, ...] = ()) -> Row:
    """A command beside the same at an earlier commit. Only today's is given the words `now`."""
    with TemporaryDirectory() as folder:
        root = Path(__file__).parents[1]
        archive = subprocess.check_output(["git", "archive", EARLIER], cwd=root)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        compileall.compile_dir(folder, quiet=1)
        peer = command(*words, tree=Path(folder))[0]
    return _against(command(*words, *now)[0], f"at {EARLIER}", peer)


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


class _Stopwatch:
    seconds = 0.0

    def timing(self, invocation: object) -> "_Stopwatch":
        return self

    def __enter__(self) -> None:
        self.seconds -= time.perf_counter()

    def __exit__(self, *error: object) -> None:
        self.seconds += time.perf_counter()


def jax_matrix() -> Row:
    """Ours includes every compilation. The peer's cases are spread through the same run."""
    import jax

    own, jitting = _Stopwatch(), _Stopwatch()
    target, kernels = InProcess(load(Source("jax")), own), Source("jax").module()
    cases = [case for cell in matrix.cells() for case in matrix.cases(cell)]
    valid = [c for c in cases if c.op in ("interpolate", "pad") and c.ruling.standing == "valid"]
    some = set(sample([case for case in valid if case.dtype == "float32"], 100, 0))
    gc.freeze()
    for case in cases:
        call(target, replace(case, after=None), make_inputs(case))
        if case in some:
            x = jax.device_put(np.ones(case.shape, np.float32))
            with jitting:
                jax.jit(partial(getattr(kernels, case.op), **vars(case.call)))(
                    x
                ).block_until_ready()
    ours, peer = own.seconds / len(cases), jitting.seconds / len(some)
    times = f"{ours * 1e3:.2f} ms a case", f"a jit per shape: {peer * 1e3:.0f} ms"
    return *times, f"{peer / ours:.0f}x as fast"


def jax_bilinear() -> Row:
    import jax

    from opconform.implementations.jax import interpolate

    x = jax.random.uniform(jax.random.key(0), (8, 64, 128, 128))
    own = jax.jit(partial(interpolate, size=(256, 256), mode="bilinear"))
    theirs = jax.jit(partial(jax.image.resize, shape=(8, 64, 256, 256), method="bilinear"))
    ours, peer = (fastest(lambda f=f: f(x).block_until_ready()) * 1e3 for f in (own, theirs))
    return f"{ours:.0f} ms", f"jax.image.resize: {peer:.0f} ms", f"{peer / ours:.2f}x as fast"


def jobs() -> Row:
    """With the time that a shared host withheld."""
    psutil.cpu_times_percent()
    one, two = (command("check", "reference", "-k", "forward", "--jobs", n)[0] for n in "12")
    stolen = getattr(psutil.cpu_times_percent(), "steal", 0)
    ratio = f"{one / two:.2f}x as fast, {stolen}% steal"
    return f"{two:.1f} s with 2", f"{one:.1f} s with 1", ratio


def memory() -> Row:
    """Two more rounds than `full` has make ten times the cases of `quick`."""
    longer = "from opconform.conformance import matrix; matrix.TIERS['full'] += 2"
    (_, usual, few), (_, most, many) = (
        command("check", "torch", "-k", "pad", "--tier", tier, first=longer, weigh=True)
        for tier in ("quick", "full")
    )
    ratio = f"{most / usual:.2f}x at {_cases(many) / _cases(few):.1f}x the cases"
    return f"{most >> 20:,} MiB", f"{usual >> 20:,} MiB for quick", ratio


def waiting(*words: str) -> Row:
    return f"{command(*words)[0]:.2f} s", "", ""


ROWS: dict[str, Callable[[], Row]] = {
    "judging": judging,
    "gate": gate,
    "one-mode": one_mode,
    "bare-check": partial(since_earlier, "check"),
    "first-operators": partial(since_earlier, "check", "reference", now=("-k", ITS_OPERATORS)),
    "sweep": sweep,
    "jax-matrix": jax_matrix,
    "jax-bilinear": jax_bilinear,
    "jobs": jobs,
    "memory": memory,
    "numpy-kernel": partial(waiting, "check", KERNEL),
    "help": partial(waiting, "--help"),
}


def _measure(name: str) -> tuple[str, ...]:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    return name, *ROWS[name]()


if __name__ == "__main__":
    # A process for each row, so that none inherits another's caches or JAX's settings.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rows = list(pool.map(_measure, sys.argv[1:] or ROWS))
    print(tabulate(rows, ["row", "opconform", "peer", "ratio"], "github"))
