"""An operator is added to a copy of the package by new files alone, as the manual describes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import opconform

MANUAL = Path(__file__).parents[2] / "docs/architecture.md"
IGNORES_STRIDES = """
import numpy as np

def flip(x, dims):
    if not all(0 <= axis < x.ndim for axis in dims):
        raise ValueError(dims)
    return np.flip(np.ndarray(x.shape, x.dtype, x.base, offset(x)), dims).copy()

def offset(x):
    return x.ctypes.data - x.base.ctypes.data
"""


def test_the_manuals_operator_is_checked_diagnosed_and_reported(tmp_path):
    package = shutil.copytree(Path(opconform.__file__).parent, tmp_path / "opconform")
    files = re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", MANUAL.read_text(), re.S | re.M)
    assert len(files) == 3
    for name, text in files:
        with (package / name).open("x") as file:
            file.write(text)
    (tmp_path / "mine.py").write_text(IGNORES_STRIDES)

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, *words]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)

    outputs = ["--json", "run.json", "--html", "run.html", "--repro", "out", "--jobs", "1"]
    run = python("-m", "opconform", "check", "torch", "mine.py", "-k", "flip", *outputs)
    assert run.returncode == 1, run.stderr
    torch, mine = json.loads((tmp_path / "run.json").read_text())["targets"]
    assert torch["counts"]["pass"] > 20
    assert torch["findings"] == []
    assert [finding["cause"] for finding in mine["findings"]] == ["strides"]
    assert "flip" in (tmp_path / "run.html").read_text()
    (script,) = (tmp_path / "out").iterdir()
    assert b"the values differ" in python(script).stderr
