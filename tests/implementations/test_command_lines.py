import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opconform.implementations.programs.process import split


@pytest.mark.parametrize("platform", ["linux", "win32"])
@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r"build\kernel.exe --in C:\tmp\1", [r"build\kernel.exe", "--in", r"C:\tmp\1"]),
        (r"python ..\..\_new\k.py #1", ["python", r"..\..\_new\k.py", "#1"]),
        (r'"C:\Program Files\k.exe" -v', [r"C:\Program Files\k.exe", "-v"]),
        (r"'C:\my dir\k.exe' -v", [r"C:\my dir\k.exe", "-v"]),
        (r'''"C:\O'Brien\k.exe" a\b "it's"''', [r"C:\O'Brien\k.exe", r"a\b", "it's"]),
    ],
)
def test_a_windows_path_keeps_its_backslashes(monkeypatch, platform, command, words):
    monkeypatch.setattr(sys, "platform", platform)
    assert split(command) == words


@pytest.mark.parametrize(
    ("platform", "words"),
    [("linux", [r"\host", "my dir"]), ("win32", [r"\\host", "my\\", "dir"])],
)
def test_a_backslash_escapes_only_outside_windows(monkeypatch, platform, words):
    monkeypatch.setattr(sys, "platform", platform)
    assert split(r"\\host my\ dir") == words


@given(st.lists(st.text("a. \\'\"#", max_size=5), max_size=3))
def test_words_that_are_quoted_for_a_shell_come_back(words):
    assert split(shlex.join(words)) == words
