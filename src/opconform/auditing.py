"""One audit as it was asked for, by the command line or from Python."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from opconform import baselines, files, loading, options, outputs, settings
from opconform.conformance.audit.pinning import recorded_name
from opconform.conformance.audit.record import SAME, Audit
from opconform.conformance.audit.run import Asked, audit
from opconform.conformance.audit.shapes import parse_shapes, shapes_text
from opconform.conformance.baseline.file import Baseline
from opconform.conformance.runner import RunOptions
from opconform.errors import UsageError
from opconform.implementations.loading.python_files import named_function
from opconform.implementations.loading.source import Source
from opconform.reports.wording import counted, plain

MOST_SHAPES = 16


def _sources(on: Sequence[str], array: str | None, ggml_lib: str | None) -> list[Source]:
    if not on:
        raise UsageError("an audit needs a target, such as onnx/onnxruntime")
    sources = [loading.source(each, array=array, ggml_lib=ggml_lib) for each in dict.fromkeys(on)]
    # Beside kernels, --array is for those.
    if not all(each.builtin and each.builtin.converts for each in sources):
        sources = [
            replace(e, array=None) if e.builtin and e.builtin.converts else e for e in sources
        ]
    return sources


def _asked(
    model: str, sources: list[Source], shapes: Sequence[str], tolerance: float, wants_fix: bool
) -> Asked:
    if (named := named_function(model)) is None:
        raise UsageError(
            f"{model} names no function: write file.py:function, which returns the module and its "
            "example inputs. opconform loads no file of weights itself"
        )
    if not 0 <= tolerance < math.inf:
        raise UsageError(f"the tolerance must be a finite number of 0 or more, not {tolerance}")
    if len(shapes) > MOST_SHAPES:
        raise UsageError(f"{len(shapes)} shapes are more than the limit of {MOST_SHAPES}")
    parsed = list(dict.fromkeys(map(parse_shapes, shapes)))
    command = ["opconform", "audit", model]
    command += [word for source in sources for word in ("--on", source.text)]
    command += dict.fromkeys(word for source in sources for word in source.arguments[1:])
    command += [word for each in parsed for word in ("--shape", shapes_text(each))]
    if tolerance != options.DEFAULT_TOLERANCE:
        command += ["--tolerance", repr(tolerance)]
    return Asked(
        named=named,
        sources=sources,
        shapes=parsed,
        tolerance=tolerance,
        wants_fix=wants_fix,
        command=command,
    )


def hold(found: Audit, path: Path | None, known: Baseline | None) -> tuple[Audit, list[str]]:
    """Holds it to the baseline that `baselines.prepare` gave, or else records it."""
    run, said = baselines.apply(found.run, path, known)
    return found.with_gates(run), said


def _write_fix(found: Audit, text: str, path: Path) -> tuple[Audit, str]:
    if not text:
        is_right = not any(call.fails for route in found.routes for call in route.calls)
        why = "no call needs mending" if is_right else "no rewrite mends a call"
        return found, plain(f"{path} was not written, since {why}.")
    files.write(path, text.encode())
    mended = {(c.line, c.words) for r in found.routes for c in r.calls if c.mend and c.mend.rewrite}
    said = f"Wrote {path}, which mends {counted(len(mended), 'call')}: export inside its mended()."
    if left := [r.name for r in found.routes if any(each.outcome != SAME for each in r.mended)]:
        said += f" Even so, the whole model does not agree on {', '.join(left)}."
    return replace(found, fix=str(path)), plain(said)


def run(
    model: str,
    *,
    on: Sequence[str],
    shapes: Sequence[str] = (),
    tolerance: float = options.DEFAULT_TOLERANCE,
    fix: Path | None = None,
    baseline: Path | None = None,
    update: bool = False,
    array: str | None = None,
    ggml_lib: str | None = None,
    written: dict[str, Path | None] | None = None,
    **running: Any,
) -> tuple[Audit, list[str]]:
    """With a line for each file that it changed. `written` has the reports that will follow.

    `running` are fields of RunOptions.
    """
    asked = _asked(model, _sources(on, array, ggml_lib), shapes, tolerance, fix is not None)
    names = [recorded_name(source.name) for source in asked.sources]
    if baseline and len(set(names)) < len(names):
        raise UsageError("two targets have the same name, and a baseline goes by name")
    outputs.check({"fix": fix, **(written or {})}, [baseline])
    known = baselines.prepare(baseline, names, update)
    given = {name: value for name, value in running.items() if value is not None}
    defaults: dict[str, Any] = {"jobs": options.default_jobs(), "timeout": options.DEFAULT_TIMEOUT}
    found, text = audit(asked, RunOptions(**defaults | given))
    said = []
    if fix:
        found, line = _write_fix(found, text, fix)
        said.append(line)
    found, recorded = hold(found, baseline, known)
    return found, [*said, *recorded]


def from_python(model: str, given: dict[str, Any]) -> Audit:
    """Like `run`, for values that no command line has checked."""
    for name in ("jobs", "timeout", "diagnosis_time", "array"):
        if name in given:
            try:
                settings.checked(name.replace("_", "-"), given[name])
            except UsageError as error:
                raise UsageError(f"{name}: {error}") from None
    if not isinstance(given.get("tolerance", 0), int | float):
        raise UsageError(f"the tolerance must be a number, not {given['tolerance']!r}")
    paths: dict[str, Any] = {
        name: Path(given[name]) for name in ("fix", "baseline") if name in given
    }
    return run(model, **given | paths)[0]
