"""The manifest of a folder of vectors. docs/other-languages.md describes its JSON."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from opconform.conformance.cases.case import VAST, Case
from opconform.conformance.cases.ids import case_id, fingerprint, parse_case
from opconform.errors import UsageError
from opconform.implementations.programs.requests import Request
from opconform.spec.dtypes import FLOAT8, DType, name_of

# A bundle has the first format that can hold its cases, which is also its version of the protocol.
FORMATS = (1, 2)
NAME = "manifest.json"
MAX_BYTES = 2**27


def stored_as(dtype: DType) -> DType:
    """The .npy format has no name for some dtypes, so their bits are stored as integers."""
    has_no_name = name_of(dtype) in ("bfloat16", *FLOAT8)
    return np.dtype(f"u{dtype.itemsize}") if has_no_name else dtype


def digest(request: Request) -> str:
    """Equal for two calls only if a kernel cannot tell them apart."""
    found = hashlib.sha256(" ".join(request.words("shape", "strides", "offset")).encode())
    for name, array in request.arrays.items():
        if name == "x" or name not in request.written:
            found.update(array.view.tobytes())
    return found.hexdigest()[:32]


def seal(digests: Sequence[str]) -> str:
    """The number of cases and a digest of them all, which show a manifest that was cut."""
    return f"{len(digests)} {fingerprint(' '.join(sorted(digests))):016x}"


@dataclass(frozen=True)
class Entry:
    """What grading needs of one case. The rest of its entry is for the device."""

    case: Case
    digest: str
    output: Path


def inside(folder: Path, path: Path) -> Path:
    if folder.resolve() not in path.resolve().parents:
        raise UsageError(f"{path} is outside {folder}")
    return path


def exportable(case: Case) -> Case:
    if case.is_vast:
        raise UsageError(f"{case_id(case)} has more than {VAST:,} elements, too many for vectors")
    if case.page:
        raise UsageError(f"{case_id(case)} needs an unreadable page, which vectors cannot hold")
    return case


def further(output: Path, result: str) -> Path:
    """The output file of a further result, beside that of the first."""
    return output.with_suffix(f".{result}{output.suffix}")


def _entry(folder: Path, given: Any) -> Entry:
    for name in ("id", "digest", "output"):
        if not (isinstance(given, dict) and isinstance(given.get(name), str)):
            raise UsageError(f'a case has no text "{name}"')
    if not given["output"].isprintable():
        raise UsageError(f"{given['output'][:200]!r} is not the name of a file")
    case = exportable(parse_case(given["id"]))
    return Entry(case, given["digest"], inside(folder, folder / given["output"]))


def _entries(folder: Path, content: bytes) -> tuple[list[Entry], bool]:
    try:
        given = json.loads(content)
    except ValueError as error:
        raise UsageError(f"it is not JSON: {error}") from None
    except RecursionError:
        raise UsageError("it is nested too deeply") from None
    if not (isinstance(given, dict) and isinstance(given.get("cases"), list) and given["cases"]):
        raise UsageError('it has no list of "cases"')
    if given.get("format") not in FORMATS:
        known = " and ".join(map(str, FORMATS))
        raise UsageError(f"it has format {given.get('format')!r:.40}, and only {known} are known")
    entries = [_entry(folder, each) for each in given["cases"]]
    if "seal" in given and given["seal"] != seal([entry.digest for entry in entries]):
        raise UsageError(
            f"it lists {len(entries):,} of the {str(given['seal']).partition(' ')[0]:.20} cases "
            "that were exported, or other ones; to grade only some, give --case"
        )
    return entries, "seal" in given


def read(folder: Path) -> tuple[list[Entry], bool]:
    """Its cases, and whether it has a seal. Raises UsageError if it cannot be used."""
    path = folder / NAME
    if not path.is_file():
        raise UsageError(f"{folder} has no {NAME}: opconform vectors writes one")
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES:,} bytes")
    try:
        return _entries(folder, path.read_bytes())
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
