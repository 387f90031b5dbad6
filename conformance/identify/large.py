"""Holding a large dump to a convention, without a bound for each of its values.

The exact result is worked out everywhere. The bound is worked out for runs of outputs that are
spread over each axis, and for the outputs that miss the exact result most.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opconform.conformance.identify import excerpts
from opconform.spec import bound
from opconform.spec.dtypes import Array, is_integral, saturation
from opconform.spec.resize.convention import Axis, Integer, Resize
from opconform.spec.resize.plan_answers import _TO_INTEGER
from opconform.spec.resize.taps import taps
from opconform.spec.taps import Table, Taps

# The sources of one plane above which runs are tried first, and above which a dump is large.
SOME_SOURCES, SOURCES = 2**12, 2**20
_WORST = 12


def is_simple(plan: Resize) -> bool:
    """Whether the result is a plain sum of the input's values."""
    return not (plan.copies or any(axis.is_nan for _, axis in plan.axes))


def spread(plan: Resize, shape: Sequence[int]) -> dict[int, Array]:
    return {position: excerpts.runs(shape[position], 4, 3) for position, _ in plan.axes}


def excerpt(
    x: Array, y: Array, plan: Resize, outputs: dict[int, Array]
) -> tuple[Array, Array, bound.Passes]:
    """The sources that these outputs read, the outputs, and the taps between the two."""
    passes, (before, after) = [], ([np.arange(n) for n in each.shape] for each in (x, y))
    for position, axis in plan.axes:
        few, sources = excerpts.excerpt(taps(axis), outputs[position])
        before[position], after[position] = sources - axis.margin, outputs[position]
        passes.append((position, few))
    inside = [each.clip(0, length - 1) for each, length in zip(before, x.shape, strict=True)]
    sources = x[np.ix_(*inside)]
    for position, _ in plan.axes:  # a constant border is one of zeros
        np.moveaxis(sources, position, 0)[before[position] != inside[position]] = 0
    return sources, y[np.ix_(*after)], passes


def _unbordered(axis: Axis) -> Taps:
    """With no weight on a constant border, whose value is 0."""
    whole = taps(axis)
    index = whole.table.index - axis.margin
    inside = index.clip(0, axis.in_size - 1)
    return replace(whole, table=Table(axis.in_size, inside, whole.table.weight * (inside == index)))


def _exact(x: Array, plan: Resize, passes: bound.Passes) -> Array:
    is_fixed, dtype = plan.convention.is_fixed, x.dtype
    # Unless each pass is rounded, any order will do, and along rows NumPy is faster.
    for position, each in passes if is_fixed else sorted(passes, key=lambda each: each[0]):
        x = excerpts.apply(each.table, x, position)
        x = np.floor(x + 0.5).clip(0, 255) if is_fixed else x
    return x.clip(*saturation(dtype)) if is_integral(dtype) else x


def _wrong(
    x: Array, y: Array, plan: Resize, outputs: dict[int, Array], unit: bound.Roundoff | None
) -> float:
    """The share of these outputs that lie outside the bound."""
    x, y, passes = excerpt(x, y, plan, outputs)
    integer = plan.convention.integer
    if plan.convention.is_fixed:
        return float(np.mean(_exact(x, plan, passes) != y))
    if is_integral(x.dtype) and integer is not Integer.LOOSE:
        near = bound.rounded(x, passes, _TO_INTEGER[integer], plan.zero_point, unit)
    else:
        near = bound.forward(x, passes, unit)
    return 0.0 if (wrong := near.compare(y).wrong) is None else float(wrong.mean())


class Large:
    """`x` and `y` are finite and real."""

    def __init__(self, x: Array, y: Array, unit: bound.Roundoff | None) -> None:
        self._x, self._y, self._unit = x, y, unit
        # For each set of tables that is unlike the others: its weights on noise, and the errors.
        self._errors: list[tuple[Array, Array]] = []

    def errors(self, plan: Resize) -> Array:
        """Plans with the same tables share theirs."""
        passes = [(position, _unbordered(axis)) for position, axis in plan.axes]
        if plan.convention.is_fixed:
            return np.asarray(np.abs(_exact(self._x, plan, passes) - self._y))
        noise = np.random.default_rng(0).random(max(self._x.shape))
        sums = np.concatenate([(noise[t.table.index] * t.table.weight).sum(1) for _, t in passes])
        for known, errors in self._errors:
            if known.shape == sums.shape and np.abs(known - sums).max() < 1e-9:
                return errors
        self._errors.append((sums, np.abs(_exact(self._x, plan, passes) - self._y)))
        return self._errors[-1][1]

    def may_fit(self, plan: Resize) -> bool:
        """Whether the runs lie within the bound. This is quick, and rules out most plans."""
        return not _wrong(self._x, self._y, plan, spread(plan, self._y.shape), self._unit)

    def fits(self, plan: Resize) -> bool:
        """For a plan that may."""
        x, y = self._x, self._y
        errors, worst = self.errors(plan), {}
        for position, _ in plan.axes:
            along = errors.max(axis=tuple(set(range(y.ndim)) - {position}))
            worst[position] = np.sort(np.argsort(along)[-_WORST:])
        return not _wrong(x, y, plan, worst, self._unit)

    def misses(self, plan: Resize) -> tuple[float, float]:
        """About how many values lie outside the bound, and the largest error."""
        outputs = {at: excerpts.runs(axis.out_size, 12, 3) for at, axis in plan.axes}
        share = _wrong(self._x, self._y, plan, outputs, self._unit)
        return max(share * self._y.size, 1), float(self.errors(plan).max())
