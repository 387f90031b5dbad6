"""Reading files within a limit, and writing them so that a failure leaves the old one."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from opconform.errors import UsageError


def read_text(path: Path, megabytes: int) -> str:
    """UTF-8, with or without a byte-order mark, and with its line ends as they are."""
    try:
        with path.open("rb") as file:
            content = file.read(megabytes * 2**20 + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > megabytes * 2**20:
        raise UsageError(f"{path} is larger than the limit of {megabytes} MiB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8; save it in that encoding") from None


def is_stream(path: Path) -> bool:
    """A pipe or a device, which is written to, never replaced. /dev/stdout may lead to a file."""
    is_descriptor = re.fullmatch(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+", str(path))
    return bool(is_descriptor) or (path.exists() and not path.is_file())


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other processes that change this file waiting, and leaves nothing beside it."""
    final = path.resolve()
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(final.with_name(f".{final.name}.lock")):
            yield
    else:
        import fcntl

        # The file itself is replaced by each write, so the lock is on its folder.
        folder = os.open(final.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)


def check_writable(path: Path) -> None:
    """Finds the usual mistakes before a long run, not after it."""
    folder = path.resolve().parent
    if not folder.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else folder, os.W_OK):
        raise UsageError(f"cannot write {path}: permission denied")


def write(path: Path, content: bytes) -> None:
    try:
        if is_stream(path):
            with path.open("ab") as stream:
                stream.write(content)
            return
        final = path.resolve()
        partial = final.with_name(f".{final.name}.{os.getpid()}.partial")
        try:
            partial.write_bytes(content)
            if final.exists():
                shutil.copymode(final, partial)
            partial.replace(final)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        pass  # its reader has left, which loses nothing
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def write_json(path: Path, record: Any) -> None:
    write(path, (json.dumps(asdict(record), indent=1, allow_nan=False) + "\n").encode())
