"""Importing a Python file by its path, alone or as a part of its package."""

import ast
import codecs
import importlib
import importlib.machinery
import importlib.util
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from opconform.errors import UsageError


def check(path: Path) -> None:
    """Raises UsageError for a file that Python cannot take for source."""
    if not path.is_file():
        raise UsageError(f"{path}: no such file")
    with path.open("rb") as file:
        head = file.read(1024)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        raise UsageError(f"{path} is UTF-16 or UTF-32, which Python cannot run: save it as UTF-8")
    if b"\0" in head and path.suffix == ".py":
        raise UsageError(f"{path} has null bytes; if it is UTF-16, save it as UTF-8")
    if b"\0" in head:
        raise UsageError(f"{path} is not Python; run a program as exec:COMMAND")


def package_of(path: Path) -> Path | None:
    """The folder of its outermost package, if the file needs one for its relative imports."""
    tree = ast.parse(path.read_bytes(), str(path))
    levels = [node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    if not any(levels):
        return None
    top = path.parents[min(max(levels), len(path.parents)) - 1]
    while top != top.parent and (top.parent / "__init__.py").is_file():
        top = top.parent
    return top


def inside(package: Path, path: Path) -> list[str]:
    """The parts of the file's module name, after that of the package."""
    return [part for part in path.relative_to(package).with_suffix("").parts if part != "__init__"]


def _run(name: str, file: Path, is_package: bool = False) -> ModuleType:
    # A file called torch.py or random.py must not replace the module of that name.
    name = f"_target_{name}" if name in sys.modules else name
    loader = importlib.machinery.SourceFileLoader(name, str(file))
    folders = [str(file.parent)] if is_package else None
    found = importlib.util.spec_from_file_location(
        name, file, loader=loader, submodule_search_locations=folders
    )
    assert found is not None
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    if file.exists():  # a package need have no __init__.py
        # Cached bytecode misses an edit of the same size within the same second.
        exec(loader.source_to_code(file.read_bytes(), str(file)), vars(module))
    return module


def import_file(path: Path) -> ModuleType:
    path = path.resolve()
    package = package_of(path)
    if package is None:
        sys.path.insert(0, str(path.parent))
        return _run(path.stem, path)
    sys.path.insert(0, str(package.parent))
    top = _run(package.name.replace(".", "_"), package / "__init__.py", is_package=True)
    return importlib.import_module(".".join([top.__name__, *inside(package, path)]))


def named_function(text: str) -> tuple[str, str] | None:
    """The two parts of `file.py:function` or `module:function`. A file is checked."""
    if not (match := re.fullmatch(r"(.{2,}):([^\W\d][\w.]*)", text)):
        return None
    if match[1].endswith(".py"):
        check(Path(match[1]))
    return match[1], match[2]


def find_function(place: str, name: str) -> Callable[..., Any]:
    """Imports the file or the module. The name may have dots."""
    if place.endswith(".py") or Path(place).is_file():
        check(Path(place))
        found: Any = import_file(Path(place))
    else:
        sys.path.insert(0, str(Path.cwd()))
        found = importlib.import_module(place)
    for part in name.split("."):
        if not hasattr(found, part):
            raise UsageError(f"{place} has no {name}")
        found = getattr(found, part)
    if not callable(found):
        raise UsageError(f"{name} in {place} is a {type(found).__name__}, not a function")
    function: Callable[..., Any] = found
    return function
