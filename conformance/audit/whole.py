"""The output of a whole model, held to PyTorch's. No bound can be derived for it."""

from dataclasses import dataclass, replace

import numpy as np

from opconform.conformance.audit.record import DIFFERS, FAILS, SAME, Output
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, is_integral

# Larger values mark what is masked, and say nothing of the size of the others.
_SENTINEL = 1e9


@dataclass
class Ran:
    """PyTorch's outputs, and the target's or else its `failure`.

    `substituted` counts the calls that a target computed, if it is no converter.
    `also_expected` are PyTorch's outputs where topk takes the first of equal values.
    """

    expected: list[Array]
    got: list[Array] | None = None
    failure: str = ""
    substituted: int | None = None
    also_expected: list[Array] | None = None


@np.errstate(all="ignore")
def _error(expected: Array, got: Array) -> tuple[float, str]:
    """As a share of the largest value; for integers, the share of them that differ."""
    if is_integral(expected.dtype):
        wrong = np.count_nonzero(expected != got)
        return wrong / expected.size, f"{wrong:,} of its {expected.size:,} integers differ"
    ours, theirs = widen(expected), widen(got)
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if lost := np.count_nonzero(~(finite | (ours == theirs) | np.isnan(ours) & np.isnan(theirs))):
        return np.inf, f"{lost:,} of its values are NaN or Inf on one side only"
    sizes, apart = np.abs(ours[finite]), np.abs(ours - theirs)[finite]
    largest = sizes.max(initial=0.0, where=sizes < _SENTINEL)
    error = (apart / np.maximum(sizes, largest or 1.0)).max(initial=0.0)
    return float(
        error
    ), f"it is off by up to {apart.max(initial=0.0):.3g}, in values up to {largest:.3g}"


def _of_output(expected: Array, got: Array) -> tuple[float, str]:
    if expected.shape != got.shape:
        return np.inf, f"it has the shape {got.shape}, where PyTorch has {expected.shape}"
    return _error(expected, got) if expected.size else (0.0, "it is empty")


def _compare(ran: Ran, inputs: str, tolerance: float) -> Output:
    if ran.got is None:
        return Output(inputs=inputs, outcome=FAILS, detail=ran.failure)
    if len(ran.got) != len(ran.expected):
        detail = f"it has {len(ran.got)} outputs, where PyTorch has {len(ran.expected)}"
        return Output(inputs=inputs, outcome=DIFFERS, detail=detail)
    errors = list(map(_of_output, ran.expected, ran.got))
    worst = max(range(len(errors)), key=lambda place: errors[place][0])
    error, detail = errors[worst]
    return Output(
        inputs=inputs,
        outcome=SAME if error <= tolerance else DIFFERS,
        error=error if np.isfinite(error) else None,
        detail=f"in output {worst} of {len(errors)}, {detail}" if len(errors) > 1 else detail,
    )


def compare(ran: Ran, inputs: str, tolerance: float) -> Output:
    found = _compare(ran, inputs, tolerance)
    if found.outcome == DIFFERS and ran.also_expected is not None:
        other = _compare(replace(ran, expected=ran.also_expected), inputs, tolerance)
        if other.outcome == SAME:
            return replace(other, proviso="where topk takes the first of equal values, as it may")
    return found
