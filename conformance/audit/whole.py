"""The output of a whole model, held to PyTorch's. No bound can be derived for it."""

from dataclasses import dataclass, field, replace

import numpy as np

from opconform.conformance.audit.record import DIFFERS, FAILS, SAME, Output
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, is_integral

# Larger values mark what is masked, and say nothing of the size of the others.
_SENTINEL = 1e9
# Another order of the same terms changes a sum by less than this share of the largest value.
_ROUNDING = 1e-5


@dataclass
class Ran:
    """PyTorch's outputs, and the target's or else its `failure`.

    `substituted` counts the calls that a target computed, if it is no converter.
    `other_ties` has PyTorch's outputs where topk takes the first of equal values, and then those
    for other orders.
    """

    expected: list[Array]
    got: list[Array] | None = None
    failure: str = ""
    substituted: int | None = None
    other_ties: list[list[Array]] = field(default_factory=list)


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


@np.errstate(all="ignore")
def _is_open(expected: Array, *others: Array) -> Array:
    """Marks the elements that change with the order of equal values."""
    values = widen(expected)
    largest = np.abs(values).max(initial=0.0, where=np.abs(values) < _SENTINEL)
    slack = 0.0 if is_integral(expected.dtype) else _ROUNDING * largest
    same = [np.isclose(widen(each), values, 0, slack, equal_nan=True) for each in others]
    return np.asarray(~np.all(same, axis=0))


def _but_for_ties(ran: Ran, inputs: str, tolerance: float) -> Output | None:
    """The comparison of the elements that PyTorch does determine, if there are any."""
    every = [ran.expected, ran.got or [], *ran.other_ties]
    if len({tuple(each.shape for each in outputs) for outputs in every}) > 1:
        return None
    marks = list(map(_is_open, ran.expected, *ran.other_ties))
    left_out, size = sum(int(each.sum()) for each in marks), sum(each.size for each in marks)
    if not 0 < left_out < size:
        return None
    got = list(map(np.where, marks, ran.expected, every[1]))
    proviso = (
        f"not checked: {left_out:,} of its {size:,} values, which depend on how topk orders "
        "equal values"
    )
    return replace(_compare(replace(ran, got=got), inputs, tolerance), proviso=proviso)


def compare(ran: Ran, inputs: str, tolerance: float) -> Output:
    found = _compare(ran, inputs, tolerance)
    if found.outcome != DIFFERS or not ran.other_ties:
        return found
    first = _compare(replace(ran, expected=ran.other_ties[0]), inputs, tolerance)
    if first.outcome == SAME:
        return replace(first, proviso="where topk takes the first of equal values, as it may")
    rest = _but_for_ties(ran, inputs, tolerance)
    return rest if rest and rest.outcome == SAME else found
