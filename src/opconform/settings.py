"""`[tool.opconform]` in the user's pyproject.toml."""

import difflib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from opconform import files, loading
from opconform.conformance import matrix
from opconform.conformance.baseline.document import Document
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.selection.keywords import Expression
from opconform.conformance.selection.selection import NO_TIER
from opconform.conformance.typed import choice
from opconform.errors import UsageError
from opconform.options import LEAST_SEARCH, MOST_SECONDS
from opconform.spec.answers import ALLOWANCES

MAX_MEGABYTES = 1
_TABLE = ("tool", "opconform")
TYPES: dict[str, Any] = {
    "targets": list[str],
    "baseline": str,
    "cases": list[str],
    "tier": str,
    "keywords": str,
    "sample": Annotated[int, Meta(ge=1)],
    "search": Annotated[float, Meta(ge=LEAST_SEARCH, le=MOST_SECONDS)],
    "seed": int,
    "convention": str,
    "allow": list[str],
    "strict": bool,
    "array": str,
    "ggml-lib": str,
    "jobs": Annotated[int, Meta(ge=1, le=256)],
    "timeout": Annotated[float, Meta(gt=0, le=sys.float_info.max)],
    "diagnosis-time": Annotated[float, Meta(ge=0, le=MOST_SECONDS)],
}


def _beside(folder: Path, path: str) -> str:
    return path if Path(path).is_absolute() else os.path.relpath(folder / path)


def located(folder: Path, target: str) -> str:
    """A target whose file, if it has one, is named from this folder."""
    source = loading.source(target)
    if not source.is_file:
        return target
    return _beside(folder, source.place) + target.removeprefix(source.place)


def checked(key: str, value: Any) -> Any:
    """The value in its usual spelling. Raises UsageError for one that means nothing."""
    several = isinstance(value, str) and TYPES[key] == list[str]
    try:
        value = msgspec.convert([value] if several else value, TYPES[key])
    except msgspec.ValidationError as error:
        raise UsageError(str(error).replace("Expected", "expected")) from None
    words = {"tier": (*matrix.TIERS, "limits", NO_TIER), "convention": matrix.CONVENTION_NAMES}
    if key in words:
        return choice(value.strip().lower(), words[key], key)
    if key == "allow":
        return [choice(each.strip().lower(), ALLOWANCES.values(), "allowance") for each in value]
    if key == "keywords" and value.strip():
        Expression(value)
    for id in value if key == "cases" else ():
        parse_case(id)
    return value


def find(start: Path) -> Path | None:
    """The nearest pyproject.toml, in this folder or above it."""
    paths = (folder / "pyproject.toml" for folder in (start, *start.parents))
    return next((Path(os.path.relpath(path)) for path in paths if path.is_file()), None)


def _tables(data: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for outer, value in data.items():
        if isinstance(value, dict):
            yield from [(outer,), *((outer, inner) for inner in value)]


def _refuse_near_miss(document: Document) -> None:
    """Settings that go unread would leave a run that passes, and that checks something else."""
    for address in _tables(document.data):
        *above, name = ".".join(address).lower().split(".")
        is_tool = not above or difflib.get_close_matches(above[0], ["tool"], cutoff=0.7)
        if (
            is_tool
            and address != _TABLE
            and difflib.get_close_matches(name, ["opconform"], cutoff=0.88)
        ):
            cause = f"[{'.'.join(address)}] is not read; did you mean [tool.opconform]?"
            lines = (each for each in document.statements if each[: len(address)] == address)
            raise document.error(next(lines, address), cause)


def read(path: Path) -> dict[str, Any]:
    """By the names of the options. Paths in the file are relative to it, and here are not."""
    document = Document(str(path), files.read_text(path, MAX_MEGABYTES))
    _refuse_near_miss(document)
    tools = document.convert(_TABLE[:1], document.data.get("tool", {}), dict[str, Any])
    table = document.convert(_TABLE, tools.get("opconform", {}), dict[str, Any])
    document.check_keys(_TABLE, table, TYPES)
    found = {}
    for key, given in table.items():
        try:
            value = checked(key, given)
        except UsageError as error:
            raise document.error((*_TABLE, key), f"{key}: {error}") from None
        if key == "targets":
            value = [located(path.parent, target) for target in value]
        elif key in ("baseline", "ggml-lib"):
            value = _beside(path.parent, value)
        found[key.replace("-", "_")] = value
    return found
