"""Where a result is wrong, in a form small enough to keep for every failing case."""

import math
from dataclasses import dataclass

import numpy as np

from opconform.spec.answers import Answer, Near, widen
from opconform.spec.dtypes import Array, is_numeric

_SHOWN = 8
# Of a misshapen result, no more elements than this are looked at.
_MEASURED = 2**20


@dataclass(frozen=True, slots=True)
class Difference:
    """`expected` and `got` are a stretch of the last long axis, around the first wrong element."""

    where: tuple[int, ...]
    wrong: int
    size: int
    expected: str
    got: str
    expected_by: str
    largest_error: float
    bound: float | None

    @property
    def summary(self) -> str:
        return f"{self.wrong:,} of {self.size:,} values differ, the first at {list(self.where)}"


def _number(value: np.generic) -> str:
    if value.dtype.kind == "V" or value.dtype.type.__name__.startswith("float8"):
        return f"{value.item():.4g}"
    return str(value)


def show(row: Array, start: int = 0, most: int = _SHOWN) -> str:
    """Up to a few values of a row, with the digits that tell them from their neighbours."""
    numbers = [_number(value).removesuffix(".0") for value in row[start : start + most]]
    before = ["..."] if start else []
    after = ["..."] if start + most < len(row) else []
    return f"[{', '.join(before + numbers + after)}]"


def difference(answer: Answer, pytorch: Array | None, got: Array, wrong: Array) -> Difference:
    """The expected values are PyTorch's where it agrees with the spec, or else the spec's."""
    expected = answer.values if pytorch is None else pytorch
    where = tuple(map(int, np.unravel_index(int(wrong.argmax()), wrong.shape)))
    axis = max((at for at, length in enumerate(got.shape) if length > 1), default=None)
    line = tuple(slice(None) if at == axis else index for at, index in enumerate(where))
    start = 0 if axis is None else max(min(where[axis] - 2, got.shape[axis] - _SHOWN), 0)
    with np.errstate(all="ignore"):
        errors = np.abs(widen(got[wrong]) - widen(expected[wrong]))
    bound = None
    if isinstance(answer, Near):
        bound = float(np.broadcast_to(answer.bound, answer.exact.shape)[where].max())
    return Difference(
        where=where,
        wrong=int(np.count_nonzero(wrong)),
        size=got.size,
        expected=show(np.atleast_1d(expected[line]), start),
        got=show(np.atleast_1d(got[line]), start),
        expected_by="spec" if pytorch is None else "PyTorch",
        largest_error=float(errors.max(initial=0.0, where=np.isfinite(errors))),
        bound=bound,
    )


@np.errstate(all="ignore")
def distance(expected: Array, got: Array) -> float:
    """A measure, in bits, of values that cannot be laid beside the expected ones.

    Rounding hardly moves it. Another order, sign or size of the values does.
    """
    if not is_numeric(got.dtype) or not (got.size and expected.size):
        return 0.0
    ours, theirs = (
        np.nan_to_num(widen(each.flat[:_MEASURED]).ravel(), posinf=0, neginf=0)
        for each in (expected, got)
    )
    scale = np.abs(ours).max() or 1.0
    apart = np.abs(theirs / scale - np.resize(ours, theirs.size) / scale).mean()
    size = np.abs(theirs / scale).mean()
    return min(math.log2(1 + 1024 * apart) + abs(math.log2(size + 2.0**-20)), 1e3)
