"""What the spec allows in reply to a call, and the comparison of a result with it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeAlias

import numpy as np

from opconform.spec.dtypes import Array, DType, Shape, bits, components, is_integral

# An error of fewer bits beyond its bound moves with rounding, so it should weigh little.
_SLIGHT_BITS = 4


class Standing(StrEnum):
    VALID = "valid"
    OPTIONAL = (
        "optional"  # PyTorch or a preset's library refuses it, yet the spec gives it a meaning
    )
    INVALID = "invalid"
    UNDEFINED = "undefined"  # PyTorch has no repeatable answer


@dataclass(frozen=True)
class Ruling:
    """The standing of a call, and the rule that decides it or that defines its result."""

    standing: Standing
    rule: str


@dataclass(frozen=True)
class Comparison:
    """`wrong` marks the elements that are not allowed, or is None if all are."""

    wrong: Array | None
    of_bound: float = 0.0


@np.errstate(invalid="ignore")
def widen(values: Array) -> Array:
    """Float64 components. The cast of a signalling NaN is expected here, so it is silent."""
    return components(values).astype(np.float64)


def _per_element(mask: Array, shape: Shape) -> Array:
    return mask if mask.shape == shape else np.asarray(mask.any(axis=-1))


@dataclass(frozen=True)
class Bits:
    """Exactly these bits, except that any NaN matches any NaN (rule accuracy.copy.1)."""

    values: Array

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    def compare(self, got: Array) -> Comparison:
        if got.tobytes() == self.values.tobytes():
            return Comparison(None)
        wrong = bits(got) != bits(self.values)
        if not is_integral(self.dtype):
            wrong &= ~(np.isnan(widen(got)) & np.isnan(widen(self.values)))
        return Comparison(_per_element(wrong, self.shape) if wrong.any() else None)

    def moved(self, move: Callable[[Array], Array]) -> "Bits":
        return Bits(move(self.values))

    def around(self, values: Array) -> "Bits":
        return Bits(values)


@dataclass(frozen=True)
class Choice(Bits):
    """Each element has the bits of `values`, or those of one of `others`.

    Elements along the axis `together` must make the same choice. Those in `free` are not judged.
    """

    others: tuple[Array, ...] = ()
    free: Array | None = None
    together: int | None = None

    def compare(self, got: Array) -> Comparison:
        wrong = np.ones(self.shape, bool) if self.free is None else ~self.free
        unlike_own = None
        for values in (self.values, *self.others):
            if (unlike := Bits(values).compare(got).wrong) is None:
                return Comparison(None)
            unlike_own = unlike if unlike_own is None else unlike_own
            if self.together is not None:
                unlike = np.asarray(unlike.any(axis=self.together, keepdims=True))
            wrong = wrong & unlike
        return Comparison(wrong & unlike_own if wrong.any() else None)


@dataclass(frozen=True)
class Near:
    """Each component within `bound` of `exact` (rules accuracy.bound.1 and accuracy.finite.1).

    `may` and `must` mark the outputs that may and that must be non-finite. An infinite bound
    leaves an output unjudged. Where `exact` is the middle of a range of answers, `nominal` is
    the one that exact arithmetic gives.
    """

    dtype: DType
    exact: Array
    bound: Array
    may: Array | None = None
    must: Array | None = None
    nominal: Array | None = None

    @property
    def shape(self) -> Shape:
        return self.exact.shape[:-1] if self.dtype.kind == "c" else self.exact.shape

    @property
    def values(self) -> Array:
        """The exact result, for display."""
        if self.nominal is not None:
            return self.nominal
        shown = self.exact if self.must is None else np.where(self.must, np.nan, self.exact)
        if self.dtype.kind == "c":
            return np.ascontiguousarray(shown).view(np.complex128)[..., 0]
        return shown

    @np.errstate(all="ignore")
    def compare(self, got: Array) -> Comparison:
        values = components(got).astype(np.float64)
        share = np.abs(values - self.exact) / self.bound
        if self.may is not None:
            finite = np.isfinite(values)
            share = np.where(self.may & ~finite, 0.0, share)
            if self.must is not None:
                share = np.where(self.must & finite, np.inf, share)
        worst = float(share.max(initial=0.0))
        if worst <= 1:
            return Comparison(None, worst)
        worst = float(share.max(initial=0.0, where=np.isfinite(share)))
        return Comparison(_per_element(~(share <= 1), self.shape), worst)

    @np.errstate(all="ignore")
    def extent(self, got: Array) -> float:
        """The logarithm of roughly the share of the components that are as wrong as the worst.

        Errors count by their bits beyond the bound, so scaling them all hardly moves it.
        """
        share = np.abs(widen(got) - self.exact) / self.bound
        excess = np.log2(np.where(np.isfinite(share), share, 1).clip(1))
        return float(np.log2((excess.mean() + _SLIGHT_BITS) / (excess.max() + _SLIGHT_BITS)))

    def moved(self, move: Callable[[Array], Array]) -> "Near":
        """The same answer after a copy that rearranges its elements."""

        def moved(values: Array) -> Array:
            return move(np.broadcast_to(values, self.exact.shape))

        masks = (None if mask is None else moved(mask) for mask in (self.may, self.must))
        return Near(self.dtype, moved(self.exact), moved(self.bound), *masks)

    def around(self, values: Array) -> "Near":
        """The same bound about other values."""
        centre = widen(values)
        lost = ~np.isfinite(centre)
        return replace(self, exact=np.where(lost, 0.0, centre), may=lost, must=lost)


Answer: TypeAlias = Bits | Near


@dataclass(frozen=True)
class Allowed:
    """An answer that a rule allows besides the spec's own. None stands for a refusal."""

    rule: str
    answer: Answer | None


@dataclass(frozen=True)
class Expectation:
    """The spec's answer, None for a refusal. The other two are computed only when needed.

    `others` are always allowed. `relaxed` are those of less precise arithmetic, which a user has
    to allow: their rules are the keys of ALLOWANCES.
    """

    answer: Answer | None
    others: Callable[[], Iterable[Allowed]] = tuple
    relaxed: Callable[[], Iterable[Allowed]] = tuple


ALLOWANCES = {"allow.accumulate.1": "accumulate=float16", "allow.integer.1": "integer=rounded"}
