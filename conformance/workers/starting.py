"""How workers start. This imports little, so that PyTorch can load while the parent does."""

import multiprocessing
import os
import sys
from functools import cache
from typing import Any

DEFAULTS = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    # The judge's matrices are small, and idle BLAS threads would spin on the other workers' cores.
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc maps each large array afresh, and every page of it faults.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
}


@cache
def context() -> Any:
    """A fork server imports PyTorch once, so a fresh worker takes milliseconds, not seconds.

    The first call starts the server, and does not wait for it. Windows cannot fork, and macOS's
    own frameworks do not survive a fork, so there each worker is a new interpreter.
    """
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    # Workers are killed, so the tracker frees any lock that a target made. It need not say so.
    sys.warnoptions.append("ignore:resource_tracker:UserWarning")
    if sys.platform in ("win32", "darwin"):
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(["opconform.conformance.workers.preload"])
    forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")
