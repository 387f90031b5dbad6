"""Values that pass through a narrower type."""

from collections.abc import Callable

from opconform.conformance.diagnosis.fitting.model import Mistake, mistakes
from opconform.spec.dtypes import DTYPES, Array

NARROW = ("float32", "float16", "bfloat16")


def through(name: str) -> Callable[[Array], Array]:
    return lambda values: values.astype(DTYPES[name]).astype(values.dtype)


def narrowed_values(cause: str, rule: str) -> list[Mistake]:
    """For a model with the steps `loaded` and `stored`."""
    steps = {"loaded": "inputs", "stored": "results"}
    ways = [(f"{steps[s]} pass through {t}", {s: through(t)}) for s in steps for t in NARROW]
    return mistakes(cause, "narrow", rule, "keep values in their own type, or a wider one", ways)
