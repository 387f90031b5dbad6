"""Targets that are files, as people keep and save them."""

import os
import py_compile
import subprocess
import sys
from pathlib import Path

import pytest

CASE = "--case", "pad:int8:1x2x5:mode=reflect:pad=1,2"
HELPER = "from opconform.reference import pad as right\n"


@pytest.mark.parametrize(
    "files",
    [
        {
            "pkg/__init__.py": "from .kernel import pad",
            "pkg/kernel.py": "from .helper import right",
        },
        {"pkg/kernel.py": "from .helper import right"},
        {
            "pkg/__init__.py": "",
            "pkg/sub/__init__.py": "",
            "pkg/sub/kernel.py": "from ..helper import right",
        },
        # A file with no relative import needs nothing of its package.
        {"pkg/__init__.py": "import absent", "pkg/kernel.py": "from helper import right"},
    ],
    ids=["package", "namespace", "nested", "alone"],
)
def test_a_file_in_a_package_loads(cli, files):
    for name, text in {**files, "pkg/helper.py": HELPER}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\npad = right" if name.endswith("kernel.py") else text)
    assert cli("check", max(files), *CASE, save=True).counts["pass"] == 1


@pytest.mark.slow
def test_its_reproducer_runs_too(cli):
    Path("pkg").mkdir()
    Path("pkg/helper.py").write_text(HELPER)
    Path("pkg/kernel.py").write_text(
        "from .helper import right\npad = lambda *a, **k: -right(*a, **k)"
    )
    assert cli("check", "pkg/kernel.py", *CASE, "--repro", "out").status == 1
    run = subprocess.run([sys.executable, *Path("out").iterdir()], capture_output=True, text=True)
    assert "the values differ" in run.stderr


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf16_is_named(cli, encoding):
    Path("kernel.py").write_text(f"{HELPER}pad = right", encoding)
    run = cli("check", "kernel.py", *CASE)
    assert (run.status, "UTF-16" in run.output, "None" in run.output) == (2, True, False)


def test_an_edit_within_the_same_second_is_seen(cli):
    for sign, status in (("+", 0), ("-", 1)):
        Path("kernel.py").write_text(f"{HELPER}pad = lambda *a, **k: {sign}right(*a, **k)")
        os.utime("kernel.py", (1e9, 1e9))
        assert cli("check", "kernel.py", *CASE).status == status
        py_compile.compile("kernel.py")
