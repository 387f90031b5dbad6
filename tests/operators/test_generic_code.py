"""Generic code finds a family by its name, and imports none."""

import ast
from pathlib import Path

import pytest

import opconform
from opconform.spec.operators import FAMILIES

PACKAGE = Path(opconform.__file__).parent
GENERIC = [
    *(f"conformance/{stage}/*.py" for stage in ("cases", "judging", "workers", "results")),
    *(f"conformance/{stage}/*.py" for stage in ("diagnosis", "sweep", "reproducers", "baseline")),
    *(f"conformance/vectors/{name}.py" for name in ("export", "grading", "manifest", "outputs")),
    *(f"reports/{name}.py" for name in ("page", "pictures", "sweep_text", "markdown", "terminal")),
    "conformance/matrix/__init__.py",
    "conformance/runner.py",
    "implementations/programs/*.py",
]


def imported_families(path):
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{each.name}" for each in node.names]
        elif isinstance(node, ast.Import):
            names += [each.name for each in node.names]
    # The pool of workers is not the family of that name.
    names = [name for name in names if ".workers." not in name]
    return {part for name in names for part in name.split(".") if part in FAMILIES}


@pytest.mark.parametrize("pattern", GENERIC)
def test_generic_modules_import_no_family(pattern):
    generic = [path for path in PACKAGE.glob(pattern) if path.stem not in FAMILIES]
    assert generic
    assert {path.name: found for path in generic if (found := imported_families(path))} == {}


def test_the_import_of_a_family_is_seen():
    assert imported_families(PACKAGE / "conformance/sweep/pad.py") == {"pad"}
