"""The lines of a dying process's standard error that say why it died."""

import os
import re
from pathlib import Path

_MOST_BYTES = 2**16
_MOST_LINES = 6
_MOST_CHARACTERS = 300
# The frames of Rust, gdb, the sanitizers, glibc and Python, and the headings of those.
_BACKTRACE = re.compile(
    r"""\s*(\d+:\s|\#\d+\s|at\s\S+:\d+|File\s".*",\sline|frame\s\#\d|\[\w+\s.*LWP)
    | .*\[0x[0-9a-f]+\]$ | (stack\s)?backtrace: | Traceback | note:\s.*(backtrace|BACKTRACE)""",
    re.VERBOSE,
)
_MESSAGE = re.compile(
    r"panicked at|assert|abort|fatal|terminate called|Sanitizer|runtime error", re.IGNORECASE
)


def last_words(path: Path) -> tuple[str, ...]:
    """From the first line that announces a failure, or else the last lines; without backtraces."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _MOST_BYTES, 0))
        lines = file.read().decode(errors="replace").splitlines()
    lines = [line[:_MOST_CHARACTERS] for line in lines if line.strip()]
    said = [line for line in lines if not _BACKTRACE.match(line)] or lines
    first = next((at for at, line in enumerate(said) if _MESSAGE.search(line)), None)
    return tuple(said[-_MOST_LINES:] if first is None else said[first : first + _MOST_LINES])
