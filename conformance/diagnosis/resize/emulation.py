"""A resize with mistakes put into it, and whether that gives a target's own output."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import worst_place
from opconform.conformance.diagnosis.resize.lengths import given_scales, lowered, plain_axes
from opconform.conformance.judging.judge import Trial
from opconform.spec.answers import Near, widen
from opconform.spec.dtypes import Array, is_integral, saturation
from opconform.spec.resize.convention import Axis, Border, Filter, Rounding
from opconform.spec.resize.taps import coordinates, filter_weight, span
from opconform.spec.taps import Table

# Of a larger case, only the plane with the largest error is emulated.
_WHOLE = 1000
_MOST_WAYS = 64
_FEW = 16
# The sources and the weights of each output.
Taps = tuple[Array, Array]


class Setting(NamedTuple):
    """One axis as the spec has it, the scale factor that was given, and all the resized axes."""

    axis: Axis
    scale: float | None
    axes: tuple[Axis, ...]


@dataclass(frozen=True, eq=False)
class Mistake:
    """Changes some of the steps by which the table of an axis is made.

    `edge` takes the place of the border. A kernel with this mistake may well have one of
    `companions` too, by the same slip.
    """

    why: Explanation
    axis: Callable[[Axis, Setting], Axis] | None = None
    coordinates: Callable[[Array, Setting], Array] | None = None
    bins: Callable[[Array, int, int], tuple[Array, Array]] | None = None
    edge: Callable[[Array, Array, int], Taps] | None = None
    weights: Callable[[Array], Array] | None = None
    companions: tuple["Mistake", ...] = ()


def tie_sides(axis: Axis, c: Array, slip: Array) -> list[Array]:
    """The source that nearest picks for each coordinate, when that slips down, and up."""
    c = c + {Rounding.FLOOR: 0.0, Rounding.CEIL: 1.0}.get(axis.convention.rounding, 0.5)
    indices = (np.floor(c + way * np.minimum(slip, 0.3)).astype(np.int64) for way in (-1, 1))
    return [index.clip(0, axis.in_size - 1) for index in indices]


def _window(axis: Axis, c: Array, mistakes: Sequence[Mistake]) -> Taps:
    if axis.convention.filter not in (Filter.BINS, Filter.WINDOW):
        steps = axis.steps
        source = np.floor(c - steps.radius).astype(np.int64)[:, None] + 1 + np.arange(steps.taps)
        return source, filter_weight(axis.convention, source - c[:, None], steps.stretch)
    first, last = span(axis)
    for bins in filter(None, (each.bins for each in mistakes)):
        first, stop = bins(np.arange(axis.out_size), axis.in_size, axis.out_size)
        last = np.maximum(np.minimum(stop, axis.in_size) - 1, first)
    source = first[:, None] + np.arange((last - first).max() + 1)
    return source, (source <= last[:, None]).astype(np.float64)


def _bordered(axis: Axis, source: Array, weight: Array, mistakes: Sequence[Mistake]) -> Taps:
    n, border = axis.in_size, axis.convention.border
    inside = (source >= 0) & (source < n)
    edge = next((each.edge for each in mistakes if each.edge), None)
    if border is Border.DROP and not edge:
        weight = weight * inside
    if axis.convention.normalises:
        weight = weight / weight.sum(axis=1, keepdims=True)
    if edge:
        return edge(source, weight, n)
    return source.clip(0, n - 1), weight * inside if border is Border.CONSTANT else weight


@lru_cache(maxsize=512)
@np.errstate(all="ignore")
def _tables(setting: Setting, mistakes: tuple[Mistake, ...]) -> list[Table]:
    """One table; or for nearest, one for each side of its ties."""
    axis = setting.axis
    for changed in filter(None, (each.axis for each in mistakes)):
        axis = changed(axis, setting)
    c = coordinates(axis)
    for moved in filter(None, (each.coordinates for each in mistakes)):
        c = np.nan_to_num(moved(c, setting), posinf=axis.in_size).clip(-1e9, 1e9)
    if axis.convention.filter is Filter.NEAREST:
        down, up = tie_sides(axis, c, 2.0**-21 * (np.abs(c) + 1))
        sides = [up] if np.array_equal(down, up) else [up, down]
        return [Table(axis.in_size, index[:, None], np.ones((len(c), 1))) for index in sides]
    source, weight = _bordered(axis, *_window(axis, c, mistakes), mistakes)
    for rounded in filter(None, (each.weights for each in mistakes)):
        weight = rounded(weight)
    return [Table(axis.in_size, source, weight)]


def _is_same(a: Table, b: Table) -> bool:
    return np.array_equal(a.index, b.index) and np.array_equal(a.weight, b.weight)


class Observation:
    """What a target made of finite values, forward or backward."""

    def __init__(self, trial: Trial, got: Array, slack: float) -> None:
        case, plan = trial.case, lowered(trial.case)
        where = worst_place(trial) or (0,) * got.ndim
        single = plain_axes(case) if case.elements > _WHOLE else ()
        plane = tuple(
            slice(i, i + 1) if at in single else slice(None) for at, i in enumerate(where)
        )
        self._x, self._got = (widen(each[plane].real) for each in (trial.x, got))
        self._dtype, self._backward = got.dtype, case.operator.backward
        self.copies = plan.copies
        self.size = self._x.size + self._got.size
        axes, scales = tuple(axis for _, axis in plan.axes), given_scales(case)
        self._settings = {at: Setting(axis, scales.get(at), axes) for at, axis in plan.axes}
        has_constant = plan.margins and not self._backward
        self._constant = plan.convention.constant if has_constant else 0.0
        self._largest = np.abs(self._got).max(initial=0.0, where=np.isfinite(self._got))
        self._is_judged = np.ones(self._got.shape, bool)
        self._tolerance = 0.0 if plan.copies else slack * self._largest
        if isinstance(trial.answer, Near):
            bound = np.broadcast_to(trial.answer.bound, trial.answer.exact.shape)[plane]
            self._is_judged = np.isfinite(bound[..., 0] if got.dtype.kind == "c" else bound)
            self._tolerance += 2 * bound.max(initial=0.0, where=np.isfinite(bound))
        if is_integral(got.dtype) and not plan.copies:
            self._tolerance += len(axes) + 1

    @classmethod
    def of(cls, trial: Trial, slack: float = 0.0) -> "Observation | None":
        """`slack` is a share of the largest value that rounding may add to any error."""
        got, case = trial.reply.values, trial.case
        if got is None or trial.answer is None or got.shape != case.result_shape:
            return None
        axes = lowered(case).axes
        is_whole = axes and all(case.shape[at] == axis.in_size for at, axis in axes)
        if not (is_whole and got.size and trial.x.size) or any(axis.is_nan for _, axis in axes):
            return None
        is_finite = np.isfinite(widen(trial.x)).all() and np.isfinite(widen(got)).any()
        return cls(trial, got, slack) if is_finite else None

    def _results(self, tables: Sequence[list[Table]]) -> Iterator[Array]:
        """Each that the kernel may give. Integers may saturate after each axis, or only once."""
        limits = saturation(self._dtype) if is_integral(self._dtype) else ()
        ways = (True, False) if limits else (False,)
        for chosen, saturates in itertools.product(itertools.product(*tables), ways):
            y = self._x - self._constant
            for position, table in zip(self._settings, chosen, strict=True):
                y = table.apply(y, position, transposed=self._backward)
                y = y.clip(*limits) if saturates else y
            yield (y + self._constant).clip(*limits) if limits else y + self._constant

    @np.errstate(all="ignore")
    def _miss(self, tables: Sequence[list[Table]]) -> float:
        """A NaN on one side alone counts as an error as large as any value."""
        misses = np.full(self._got.shape, np.inf)
        for y in self._results(tables):
            own = np.abs(y - self._got)
            if not np.isfinite(own).all():
                is_lopsided = np.isfinite(y) != np.isfinite(self._got)
                own = np.where(np.isfinite(own), own, is_lopsided * (1 + self._largest))
            np.minimum(misses, own, out=misses)
        return float(np.max(misses, initial=0.0, where=self._is_judged))

    @cached_property
    def _right(self) -> list[list[Table]]:
        return [_tables(setting, ()) for setting in self._settings.values()]

    @cached_property
    def error(self) -> float:
        """That of the target, where either side of a tie counts as right."""
        return self._miss(self._right)

    def _ways(self, choices: Sequence[tuple[Mistake, ...]]) -> Iterator[Sequence[list[Table]]]:
        """Each axis with one of these sets of mistakes, or with none; but not all with none."""
        each_axis = []
        for setting, right in zip(self._settings.values(), self._right, strict=True):
            distinct = [right]
            for own in (_tables(setting, mistakes) for mistakes in choices):
                if not any(_is_same(own[0], other[0]) for other in distinct):
                    distinct.insert(-1, own)
            each_axis.append(distinct)
        ways = itertools.islice(itertools.product(*each_axis), _MOST_WAYS)
        return (
            way for way in ways if any(a is not b for a, b in zip(way, self._right, strict=True))
        )

    def _allows(self, miss: float) -> bool:
        return miss <= max(self._tolerance, 0.01 * self.error)

    def miss(self, *mistakes: Mistake) -> float:
        """The largest difference from the result with these mistakes on every axis."""
        return self._miss([_tables(setting, mistakes) for setting in self._settings.values()])

    def agrees(self, *mistakes: Mistake) -> bool:
        """Whether that is within rounding. It may be so because they change nothing here."""
        return self._allows(self.miss(*mistakes))

    def shows(self, choices: Sequence[tuple[Mistake, ...]], *, clearly: bool = True) -> bool:
        """Whether these give the output, on all axes or on some.

        If `clearly`, they must also come much nearer to it than the right tables do.
        """
        if clearly and not self.error:
            return False
        # Among a few values, chance comes near; and many a mistake gives about zero.
        nearer = 3 if self._got.size > _FEW else 20
        most = min(self.error, self._largest) / nearer if clearly else self.error
        return any(
            self._allows(miss) and miss < max(most, 1e-300)
            for miss in map(self._miss, self._ways(choices))
        )
