"""The conventions that a pipeline's resize may follow, each with the calls that follow it."""

from dataclasses import replace
from functools import cache

from opconform.conformance.identify.candidates import Candidate, candidates
from opconform.spec.dtypes import DTYPES
from opconform.spec.resize.convention import Convention, Coordinate, Filter, Rounding

# Where ONNX Runtime breaks no tie in a way of its own.
_SHAPES = (1, 7, 7), (1, 3, 3)


def _essence(convention: Convention) -> Convention:
    """The arithmetic of a coordinate shows only where it picks a pixel."""
    plain = replace(convention.essential(), single=Convention.single)
    if plain.filter is Filter.NEAREST:
        return plain
    return replace(plain, precision=Convention.precision, order=Convention.order)


@cache
def known() -> dict[Convention, list[Candidate]]:
    """PyTorch's first."""
    found: dict[Convention, list[Candidate]] = {}
    for candidate in candidates(2, DTYPES["float32"]):
        if plan := candidate.plan(*_SHAPES, DTYPES["float32"]):
            found.setdefault(_essence(plan.convention), []).append(candidate)
    return found


def is_centred(convention: Convention) -> bool:
    """Whether it lays the result's edges on the image's."""
    return not convention.corners and lead(convention) == (0.5, 0.0)


def lead(convention: Convention) -> tuple[float, float]:
    """Output i is centred `(i + first) * step + second` pixels from the image's edge."""
    if convention.filter is Filter.BINS:
        return 0.5, 0.0
    first = 0.0 if convention.coordinate is Coordinate.TOP_LEFT else 0.5
    second = 0.0 if convention.coordinate is Coordinate.HALF_PIXEL else 0.5
    if convention.filter is Filter.NEAREST:
        second += {Rounding.FLOOR: -0.5, Rounding.CEIL: 0.5}.get(convention.rounding, 0.0)
    return first, second
