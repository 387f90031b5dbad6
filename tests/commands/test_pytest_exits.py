"""The plugin's effect on a pytest run's exit status."""

import subprocess
import sys
from pathlib import Path

import pytest

PYTEST = [
    sys.executable,
    "-m",
    "pytest",
    "-p",
    "opconform.pytest_plugin",
    "--disable-plugin-autoload",
]
NO_FLOAT64 = """
def full(shape, value, dtype):
    if dtype == np.float64:
        raise NotImplementedError("no float64")
    return reference.full(shape, value, dtype)
"""
# pluggy 1.0 has these options, and no others.
OLD_PLUGGY = """
import pytest

def hookimpl(hookwrapper=False, optionalhook=False, tryfirst=False, trylast=False, specname=None):
    return lambda function: function

pytest.hookimpl = hookimpl
del pytest.Parser, pytest.CallInfo, pytest.TestReport, pytest.Config  # pytest 6 has none of these
import opconform.pytest_plugin
"""


@pytest.mark.slow
def test_selecting_only_cells_that_are_recorded_as_unsupported_is_no_failure(cli, kernel):
    words = "full and (float32 or float64)"
    cli("check", kernel(NO_FLOAT64), "-k", words, "--baseline", "known.toml", "--update-baseline")
    call = f"opconform.suite('my_kernels.py', baseline='known.toml', keywords={words!r})"
    Path("test_gate.py").write_text(f"import opconform\ntest_all = {call}")
    run = subprocess.run([*PYTEST, "-k", "float64"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert "1 skipped" in run.stdout
    assert "computed no case, since these are all unsupported" in run.stdout
    assert cli("check", "my_kernels.py", "-k", "float64").status == 1


def test_the_saved_run_replaces_no_source(cli, kernel):
    before = kernel(NO_FLOAT64).read_text()
    run = subprocess.run([*PYTEST, "--opconform-json", "my_kernels.py"], capture_output=True)
    assert (run.returncode, Path("my_kernels.py").read_text()) == (4, before)


def test_the_plugin_loads_under_an_old_pluggy():
    subprocess.run([sys.executable, "-c", OLD_PLUGGY], check=True)
