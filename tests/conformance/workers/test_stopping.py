"""Runs that are stopped from outside."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from processes import survivors

# A function that is called through PyDLL keeps the interpreter's lock.
HANGS = """
import ctypes

def hang():
    open("started", "w").close()
    ctypes.PyDLL(None).sleep(600)

def full(shape, value, dtype):
    if dtype == np.float64:
        hang()
    return reference.full(shape, value, dtype)

def pad(x, pad, mode):
    return hang() if mode == "reflect" else reference.pad(x, pad, mode)
"""
CHECK = "check", "my_kernels.py", "-k", "full and (float32 or float64 or int8)"


def stopped(stop, *words):
    """What the command printed and its status. None of its processes may be left."""
    command = [sys.executable, "-m", "opconform", *words, "--jobs", "1", "--timeout", "500"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        while not Path("started").exists() and process.poll() is None:
            time.sleep(0.05)
        family = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, stop)  # as a CI runner and a closing terminal do
        output = process.communicate(timeout=60)[0]
    assert survivors(family) == []
    assert "Traceback" not in output
    return output, process.returncode


@pytest.mark.slow
def test_a_target_that_holds_the_interpreter_does_not_outlive_a_killed_run(cli, kernel):
    kernel(HANGS)
    assert stopped(signal.SIGKILL, *CHECK) == ("", -signal.SIGKILL)


@pytest.mark.slow
def test_nor_does_the_fresh_target_of_a_diagnosis(cli, kernel):
    again = """
import os

if os.path.exists("loaded"):
    hang()
open("loaded", "w").close()
full = lambda shape, value, dtype: np.zeros(shape, dtype)
"""
    kernel(HANGS + again)
    words = "check", "my_kernels.py", "--case", "full:float32:3:value=1"
    assert stopped(signal.SIGKILL, *words) == ("", -signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP], ids=lambda stop: stop.name)
def test_a_stopped_run_prints_and_saves_what_it_judged_and_is_no_pass(cli, kernel, stop):
    kernel(HANGS)
    record = "--baseline", "known.toml", "--update-baseline"
    output, status = stopped(
        stop, *CHECK[:2], "reference", *CHECK[2:], *record, "--json", "run.json"
    )
    assert status == 128 + stop
    assert "my_kernels is unfinished" in output
    assert "conforms" not in output
    assert not Path("known.toml").exists()
    first, second = json.loads(Path("run.json").read_text())["targets"]
    assert [cell["dtype"] for cell in first["cells"]] == ["float32"]
    assert first["counts"]["pass"] > 50
    assert (first["unfinished"], second["unfinished"]) == (True, True)
    assert cli("report", "run.json").status == 2
    assert cli("report", "run.json", *record).status == 2
    assert "<failure" in cli("report", "run.json", "--format", "junit").output


@pytest.mark.slow
def test_a_stopped_sweep_is_no_pass(cli, kernel):
    kernel(HANGS)
    words = "sweep", "my_kernels.py", "--max", "3", "--json", "sweep.json"
    output, status = stopped(signal.SIGTERM, *words)
    assert (status, "is unfinished" in output) == (143, True)
    assert cli("report", "sweep.json").status == 1
