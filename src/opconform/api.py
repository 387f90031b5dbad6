"""Checks from Python. pytest imports this at every start, so the work is imported late."""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

from opconform.errors import UsageError

if TYPE_CHECKING:
    from opconform.conformance.audit.record import Audit
    from opconform.conformance.results.record import Run

Target: TypeAlias = str | os.PathLike[str] | ModuleType | Callable[..., Any]


class Options(TypedDict, total=False):
    """The keys of `[tool.opconform]`. `settings=False` ignores that table."""

    baseline: str | os.PathLike[str]
    cases: Sequence[str]
    tier: str
    keywords: str
    sample: int
    search: float
    seed: int
    convention: str
    allow: Sequence[str]
    strict: bool
    array: str
    ggml_lib: str | os.PathLike[str]
    jobs: int
    timeout: float
    diagnosis_time: float
    settings: bool


def _text(target: Target) -> str:
    """Workers load a target afresh, so a module or a function must be found by its name."""
    if isinstance(target, str | os.PathLike):
        return os.fspath(target)
    if isinstance(target, ModuleType):
        module, function = target, ""
    else:
        module = sys.modules.get(getattr(target, "__module__", ""), sys.modules["__main__"])
        function = next((f":{n}" for n, each in vars(module).items() if each is target), "")
    if module.__name__ == "__main__" or not (function or module is target):
        raise UsageError(
            f"cannot load {target!r} in a worker: define it at the top level of a module other "
            "than the script that is running"
        )
    # A package of the user's own must not be taken for our reference.
    by_name = module.__package__ and module.__name__ != "reference"
    in_file = not by_name and (getattr(module, "__file__", None) or "").endswith(".py")
    return f"{module.__file__ if in_file else module.__name__}{function}"


def _plain(value: Any) -> Any:
    """Values go to another process, which may not be able to import their classes."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(_plain, value))
    if isinstance(value, int | float | None):
        return value
    raise UsageError(f"expected text, a number or a list as an option, not {value!r:.80}")


def _given(targets: Sequence[Target], options: Options) -> dict[str, Any]:
    if targets and "targets" in options:
        raise UsageError("give the targets once: by position, or as targets=")
    given = {"targets": list(map(_text, targets)), **options}
    return {name: _plain(value) for name, value in given.items()}


def _check(given: dict[str, Any]) -> "Run":
    from pathlib import Path

    from opconform import baselines
    from opconform.request import from_python

    request = from_python(given, Path.cwd())
    known = baselines.prepare(request.baseline, request.names, update=False)
    return baselines.apply(request.run(known), request.baseline, known)[0]


def check(*targets: Target, **options: Unpack[Options]) -> "Run":
    """Runs `opconform check` and returns the run, whose `status` is that command's exit status.

    The run's other attributes are the fields of a saved run. Raises UsageError where the command
    could not run.
    """
    from opconform import apart

    run: Run = apart.call("opconform.api:_check", _given(targets, options))
    return run


def assert_conforms(*targets: Target, **options: Unpack[Options]) -> None:
    """Raises AssertionError with the report, unless the targets conform or match the baseline."""
    __tracebackhide__ = True
    from opconform.reports import terminal

    if (run := check(*targets, **options)).status:
        raise AssertionError(terminal.render(run))
    for note in run.notes:
        if not note.startswith("From "):  # any other says what a pass does not cover
            warnings.warn(note, stacklevel=2)


def audit(
    model: Target,
    *,
    on: Target | Sequence[Target],
    shapes: Sequence[str | Sequence[int]] = (),
    tolerance: float | None = None,
    fix: str | os.PathLike[str] | None = None,
    baseline: str | os.PathLike[str] | None = None,
    array: str | None = None,
    ggml_lib: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    diagnosis_time: float | None = None,
) -> "Audit":
    """Runs `opconform audit` and returns the audit, whose `status` is that command's exit status.

    `model` is the function that returns the module and its inputs, or its name. The audit's other
    attributes are the fields of a saved one. Raises UsageError where the command could not run.
    """
    from opconform import apart

    if hasattr(model, "state_dict"):
        raise UsageError("audit takes a function that returns the module and its example inputs")
    targets: Sequence[Any] = on if isinstance(on, list | tuple) else [on]
    listed = _plain([shapes] if isinstance(shapes, str) else shapes)
    if any(isinstance(each, int) for each in listed):
        raise UsageError(f"shapes is a list of shapes: write [{shapes}]")
    given = {
        "on": list(map(_text, targets)),
        "shapes": [each if isinstance(each, str) else str(each) for each in listed],
        "tolerance": tolerance,
        "fix": fix,
        "baseline": baseline,
        "array": array,
        "ggml_lib": ggml_lib,
        "jobs": jobs,
        "timeout": timeout,
        "diagnosis_time": diagnosis_time,
    }
    plain = {name: _plain(value) for name, value in given.items() if value is not None}
    found: Audit = apart.call("opconform.auditing:from_python", _text(model), plain)
    return found


def suite(*targets: Target, **options: Unpack[Options]) -> Callable[[], None]:
    """Assigned to a name in a pytest file, this becomes a test for each cell of the matrix."""

    def tests() -> None:
        raise UsageError("opconform.suite needs opconform's pytest plugin, which is not loaded")

    vars(tests)["opconform_suite"] = _given(targets, options)
    return tests
