"""The steps of a working kernel that the fix of each cause would have its author write anew.

The table is model-labelled. A fix is true of a mutant if it rewrites the step that was changed.
"""

import ast

from benchmarks.mutation.mutants import PLAIN, Mutant
from opconform.conformance.diagnosis.finding import Finding

_COORDINATES = {"step", "index", "coordinate", "tables", "taps", "tables.cu", "gather.cu"}
_WEIGHTS = {"filter", "cubic_a", "width", "bins", "taps", "border", "tables.cu"}
_PAD_SOURCES = {"sources", "pad", "amounts", "tables.cu", "gather.cu"}
_SUMS = {"weigh", "scatter", "resize", "finish", "weigh.cu"}
_CASTS = {"casts.cuh", "cast", "pad_value", "fill.cu", "weigh.cu", "finish"}
_ADDRESSES = {"common.cuh", "copy.cuh", "gather.cu", "weigh.cu", "fill.cu"}
_BACKWARD = {"scatter", "taps", "interpolate_backward", "pad_backward", "weigh.cu", "tables.cu"}
_REWRITTEN = {
    "coordinate": _COORDINATES,
    "index-rounding": _COORDINATES,
    "scale": _COORDINATES,
    "unit-axis": _COORDINATES | _WEIGHTS | _PAD_SOURCES | {"interpolate"},
    "axes-mixed": _COORDINATES | _PAD_SOURCES | _ADDRESSES,
    "filter": _WEIGHTS | {"weigh"},
    "mode": _WEIGHTS | _PAD_SOURCES | {"weigh"},
    "border": {"border", "index", "bins"} | _PAD_SOURCES,
    "wrap": _PAD_SOURCES,
    "negative-pad": _PAD_SOURCES,
    "dropped-taps": _WEIGHTS | _SUMS,
    "precision": _SUMS | _CASTS | {"tables.cu"},
    "overflow": _SUMS | _CASTS,
    "integer-rounding": _SUMS | _CASTS | {"tables.cu"},
    "non-finite": _SUMS | _CASTS,
    "value-cast": _CASTS | _ADDRESSES,
    "gradient": _BACKWARD,
    "strides": _ADDRESSES,
    "tail": _ADDRESSES | {"tables.cu"},
    "launch-limit": _ADDRESSES | {"tables.cu"},
}
# Their fixes only say to stop doing what was seen, such as raising, so any step may be the one.
AS_SEEN = {"refuses-valid", "accepts-invalid", "stray-write", "input-modified", "stale-state"}


def changed_step(mutant: Mutant) -> str:
    """The method of the NumPy kernel, or the file of the CUDA source."""
    if mutant.file != PLAIN.name:
        return mutant.file
    methods = (n for n in ast.walk(ast.parse(PLAIN.read_text())) if isinstance(n, ast.FunctionDef))
    return next(n.name for n in methods if n.lineno <= mutant.number <= (n.end_lineno or 0))


def rewrites(found: Finding, step: str) -> bool:
    if step in _COORDINATES and any(start in found.fix for start in ("coordinate =", "source =")):
        return True
    return found.cause in AS_SEEN or step in _REWRITTEN.get(found.cause, ())
