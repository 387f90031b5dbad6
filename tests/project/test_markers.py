"""Which tests a command line selects."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from markers import ON_REQUEST

TESTS = Path(__file__).parents[1]
MARKED = """
import pytest

def test_plain(): ...

@pytest.mark.slow
def test_slow(): ...

@pytest.mark.limits
def test_limits(): ...
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "selected"),
    [
        ("", ["plain", "slow"]),
        ("not slow", ["plain"]),
        ("not (limits and slow)", ["plain", "slow"]),
        ("limits", ["limits"]),
        ("limits or not slow", ["plain", "limits"]),
    ],
)
def test_a_heavy_test_runs_only_if_its_marker_is_asked_for(tmp_path, expression, selected):
    (tmp_path / "test_marked.py").write_text(MARKED)
    words = ["--disable-plugin-autoload", "-p", "markers", "--co", "-q", "-m", expression]
    environment = os.environ | {"PYTHONPATH": str(TESTS)}
    command = [sys.executable, "-m", "pytest", *words]
    listed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert [line.split("::test_")[1] for line in listed.splitlines() if "::" in line] == selected


@pytest.mark.parametrize("marker", ON_REQUEST)
def test_tox_asks_for_each_marker_and_the_guide_lists_it(marker):
    assert re.search(rf"pytest .*-m {marker}\b", (TESTS.parent / "tox.ini").read_text())
    assert f"| `{marker}` |" in (TESTS.parent / "CONTRIBUTING.md").read_text()


def test_no_folder_of_tests_can_hide_a_package():
    assert [path.parent.name for path in TESTS.glob("*/__init__.py")] == ["kernels"]
