"""Writing results, so that a failure leaves the old file as it was."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from opconform.implementations.errors import UsageError


def check_writable(path: Path) -> None:
    """Finds the usual mistakes before a long run, not after it."""
    folder = path.resolve().parent
    if not folder.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else folder, os.W_OK):
        raise UsageError(f"cannot write {path}: permission denied")


def write(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            path.write_bytes(content)
            return
        final = path.resolve()
        partial = final.with_name(f".{final.name}.{os.getpid()}.partial")
        try:
            partial.write_bytes(content)
            partial.replace(final)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def write_json(path: Path, record: Any) -> None:
    write(path, (json.dumps(asdict(record), indent=1, allow_nan=False) + "\n").encode())
