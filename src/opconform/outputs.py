"""Which files an output may replace: empty ones, devices, and what opconform itself wrote there."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from opconform import files
from opconform.errors import UsageError

_HEAD_BYTES = 4096
# How each kind of output begins.
_SAVED = r"""\{\s*"format":\s*\d+,\s*"(environment|kind)"|\{\s*"fits":"""
_REPORT = (
    r"<!doctype html>.*<title>opconform"
    r"|(<\?xml[^>]*>\s*)?<testsuites?\b"
    r"|\| *target *\| *result *\||`{3,}text\s+opconform \d"
    r"|# How real systems differ from PyTorch"
)
_SCRIPT = r'''# Exits with 0 once this fault is gone|""".*Prints the library's result'''
_FIX = '"""A fix for an export, written by opconform audit'
# A report can be made again from a saved run, so it may give way to one, but not the reverse.
_REPLACES = {"json": f"{_SAVED}|{_REPORT}", "script": _SCRIPT, "fix": _FIX}


def check_replaceable(option: str, path: Path, kind: str) -> None:
    """Raises UsageError if writing this kind of output to the path would lose something."""
    if files.is_stream(path) or not path.exists():
        return
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace").lstrip()
    if head and not re.match(_REPLACES.get(kind, _REPORT), head, re.DOTALL):
        what = "a saved run" if re.match(_SAVED, head) else "not an earlier output of this kind"
        raise UsageError(
            f"--{option} would overwrite {path}, which is {what}: name another file, or remove it"
        )


def check(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Finds, before a long run, an output that cannot be written or that would lose a file.

    `outputs` go by the name of their option.
    """
    taken = {os.path.realpath(path) for path in inputs if path}
    for option, path in outputs.items():
        if path is None:
            continue
        files.check_writable(path)
        if os.path.realpath(path) in taken and not files.is_stream(path):
            raise UsageError(f"--{option} would overwrite {path}, which this command also uses")
        check_replaceable(option, path, "json" if option.endswith("json") else option)
        taken.add(os.path.realpath(path))
