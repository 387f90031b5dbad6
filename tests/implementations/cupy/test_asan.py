"""The CUDA kernels on the host under AddressSanitizer, which sees past the guards and in tables."""

import os
import shlex
import subprocess
import sys

import pytest

from opconform.implementations.loading.builtin import compiler

pytestmark = pytest.mark.asan

# A GPU faults at a vector that is not aligned, where the host may not.
SANITIZERS = ("-fsanitize=address,alignment", "-fsanitize-undefined-trap-on-error")

PLANTED = """
from opconform.implementations.cupy import host
from opconform.implementations.cupy.device import source

right = "FOR_EACH(i, a.out_size) a.source[i] = pad_source(a, i - a.before);"
assert right in source()
pad = host.kernels(source().replace(right, right.replace("a.out_size", "a.out_size + 1"))).pad
"""


@pytest.fixture(scope="module")
def check():
    def library(name):
        return subprocess.check_output([*compiler(), f"-print-file-name={name}"], text=True).strip()

    environment = os.environ | {
        "CXX": shlex.join([*compiler(), *SANITIZERS, "-g"]),
        # Python is not built with it, so it is loaded first; and it must find C++'s exceptions.
        "LD_PRELOAD": f"{library('libasan.so')} {library('libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0:print_legend=0",
    }

    def run(*words):
        command = [sys.executable, "-m", "opconform", "check", *words]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def test_our_kernels_touch_no_memory_but_their_own(check):
    run = check("cupy-host", "--sample", os.environ.get("ASAN_SAMPLE", "4000"))
    assert run.returncode == 0, run.stdout + run.stderr


def test_a_write_past_a_table_is_a_crash(check, tmp_path):
    (tmp_path / "planted.py").write_text(PLANTED)
    case = "pad:int8:2x3:mode=reflect:pad=1,1:layout=stepped"
    run = check(str(tmp_path / "planted.py"), "--case", case)
    assert run.returncode == 1, run.stdout + run.stderr
    assert "CRASH" in run.stdout
    assert "AddressSanitizer: heap-buffer-overflow" in run.stdout
