"""Python's checks run in a process of their own."""

import importlib.util
from pathlib import Path

import pytest

import opconform

FULL = {"keywords": "full and int8 and 1d", "jobs": 1}
# /proc has the environment with which a process was started, which is what the loader reads.
AT_START = """
def full(shape, value, dtype):
    y = reference.full(shape, value, dtype)
    return y * 0 if b"BUILD=broken" in open("/proc/self/environ", "rb").read() else y
"""


@pytest.mark.slow
def test_a_changed_environment_reaches_the_loader(cli, kernel, monkeypatch):
    path = kernel(AT_START)
    assert opconform.check(path, **FULL).status == 0
    monkeypatch.setenv("BUILD", "broken")
    assert opconform.check(path, **FULL).status == 1


def test_a_pass_of_our_own_kernels_warns(cli):
    with pytest.warns(UserWarning, match="none of your code was checked"):
        opconform.assert_conforms(**FULL, sample=1)


def test_a_package_called_reference_is_the_users(cli):
    Path("reference").mkdir()
    Path("reference/__init__.py").write_text("def full(shape, value, dtype): pass")
    found = importlib.util.spec_from_file_location("reference", "reference/__init__.py")
    assert opconform.check(importlib.util.module_from_spec(found), **FULL).status == 1
