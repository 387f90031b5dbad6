"""Tracing inputs and outputs to the conventions that explain them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opconform.conformance.diagnosis.resize.mistakes import contrasts
from opconform.conformance.identify import excerpts, large
from opconform.conformance.identify.candidates import Candidate, by_scale, candidates, keywords
from opconform.conformance.identify.separation import Pair, separate
from opconform.spec import bound
from opconform.spec.answers import Bits, widen
from opconform.spec.dtypes import DTYPES, Array, is_integral, working
from opconform.spec.resize.convention import Filter, Resize
from opconform.spec.resize.interpolate import MODES, Interpolate
from opconform.spec.resize.plan_answers import answer

FORMAT = 1
# The outputs of each axis, and the planes, on which every candidate is tried first.
_GLANCED_OUTPUTS, _GLANCED_PLANES = 128, 4
_ELEMENTS_AT_ONCE = 2**20
# A call that misses by this share of the data's own spread is no nearer than any other.
_UNRELATED = 0.5


@dataclass(frozen=True)
class Sample:
    """An input and its output, each as (planes, resized axes...), in the same dtype."""

    x: Array
    y: Array


@dataclass(frozen=True, kw_only=True)
class Closest:
    """`differing` is the share of the values that are not the call's, within the bound.

    `contrasts` says how the convention that fits differs from the call's.
    """

    torch: dict[str, Any]
    largest_error: float
    differing: float
    contrasts: list[str]


@dataclass(frozen=True, kw_only=True)
class Traced:
    """`groups` has the `fits` in sets that agree at every size tried; `separating` parts the sets.

    `torch` has the keywords of each PyTorch call that reproduces the data. Where none does,
    `closest` is the nearest, unless the data is unlike any resize of its input. Where the input is
    `plain`, it does not tell conventions apart.
    """

    fits: list[str]
    torch: list[dict[str, Any]]
    groups: list[list[str]]
    separating: list[Pair]
    closest: Closest | None = None
    plain: bool = False


@dataclass(frozen=True, kw_only=True)
class Identification(Traced):
    """For a live target, `modes` has each mode apart, and `fits` and `torch` gather them.

    `steps` has a pipeline that does more than resize; `fits` and `torch` are then of its resize.
    """

    format: int = FORMAT
    kind: str = "identification"
    subject: str
    notes: list[str] = field(default_factory=list)
    modes: dict[str, Traced] = field(default_factory=dict)
    steps: dict[str, str] = field(default_factory=dict)


def _real(values: Array) -> Array:
    return widen(values.real if values.dtype.kind == "c" else values)


@np.errstate(all="ignore")
def _glance(sample: Sample, plan: Resize) -> float:
    """The miss on a few outputs, as a share of their spread."""
    planes = np.unique(np.linspace(0, len(sample.x) - 1, _GLANCED_PLANES).astype(int))
    if sample.x[0].size > large.SOURCES:
        outputs = large.spread(plan, sample.y.shape)
        x, y, passes = large.excerpt(sample.x, sample.y, plan, outputs)
        x, y = x[planes], y[planes]
    else:
        outputs = {
            at: np.unique(np.linspace(0, axis.out_size - 1, _GLANCED_OUTPUTS).astype(int))
            for at, axis in plan.axes
        }
        x, y, passes = large.excerpt(sample.x[planes], sample.y[planes], plan, outputs)
    x, y = np.nan_to_num(_real(x), posinf=0, neginf=0), _real(y)
    for position, each in passes:
        x = excerpts.apply(each.table, x, position)
    known = np.isfinite(y)
    if not known.any():
        return 0.0
    spread = max(y[known].std(), x[known].std(), float(is_integral(sample.y.dtype)) * 8)
    return float(
        np.sqrt(np.mean((x - y)[known] ** 2)) / max(spread, np.abs(y[known]).max() * 1e-2, 1e-300)
    )


def _roundoff(sample: Sample) -> bound.Roundoff | None:
    """A dump in float64 may well have been computed with float32 coordinates."""
    return bound.roundoff(DTYPES["float32"]) if working(sample.x.dtype) == np.float64 else None


def _misses(sample: Sample, plan: Resize, *, count: bool = False) -> tuple[int, float]:
    """The values outside the bound, and the largest error. Stops at the first, unless `count`."""
    unit = _roundoff(sample)
    step = max(_ELEMENTS_AT_ONCE // max(sample.x[0].size, sample.y[0].size), 1)
    wrong, largest = 0, 0.0
    for start in range(0, len(sample.x), step):
        x, y = sample.x[start : start + step], sample.y[start : start + step]
        expected = answer(x, replace(plan, out_shape=y.shape), unit)
        if (mask := expected.compare(y).wrong) is not None:
            with np.errstate(all="ignore"):
                errors = np.abs(widen(y[mask]) - widen(expected.values[mask]))
            wrong += int(mask.sum())
            largest = max(largest, float(errors.max(initial=0, where=np.isfinite(errors))))
            if not count:
                break
    return wrong, largest


def _pytorch_copies(sample: Sample, call: Interpolate) -> bool:
    """Whether live PyTorch picks these very sources. Its kernels differ among themselves."""
    from torch.nn.functional import interpolate

    from opconform.implementations.loading.tensors import from_numpy

    x, y = sample.x, sample.y
    real = np.float64 if x.dtype == np.float64 else np.float32
    for position, length in enumerate(x.shape[1:], 1):
        ramp = np.arange(length, dtype=real).reshape(-1, *[1] * (x.ndim - 1 - position))
        ramp = np.broadcast_to(ramp, (1, 1, *sample.x.shape[1:])).copy()
        index = interpolate(from_numpy(ramp), **keywords(call)).numpy()[0]
        line = np.moveaxis(index, position, -1).reshape(-1, y.shape[position])[0]
        x = x.take(line.astype(np.intp), axis=position)
    return Bits(x).compare(y).wrong is None


class _Tracer:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self._fitting: dict[tuple[int, Resize], bool] = {}
        self._glances: dict[tuple[int, Resize], float] = {}
        self.distances: dict[Candidate, float] = {}
        self._special = any(not np.isfinite(_real(each.y[:1])).all() for each in samples)
        self._large: large.Large | None = None
        x, y = samples[0].x, samples[0].y
        is_large = len(samples) == 1 and x[0].size > large.SOME_SOURCES and x.dtype.kind != "c"
        if is_large and np.isfinite(y).all() and np.isfinite(x).all():
            self._large = large.Large(x, y, _roundoff(samples[0]))

    def _holds(self, sample: Sample, plan: Resize) -> bool:
        if self._large and large.is_simple(plan):
            if not self._large.may_fit(plan):
                return False
            if sample.x[0].size > large.SOURCES:
                return self._large.fits(plan)
        return not _misses(sample, plan)[0]

    def _count(self, sample: Sample, plan: Resize) -> tuple[float, float]:
        if self._large and large.is_simple(plan) and sample.x[0].size > large.SOURCES:
            return self._large.misses(plan)
        return _misses(sample, plan, count=True)

    def _plans(self, candidate: Candidate) -> list[tuple[int, Sample, Resize]]:
        plans = (
            (at, s, candidate.plan(s.x.shape, s.y.shape, s.x.dtype))
            for at, s in enumerate(self._samples)
        )
        return [(at, sample, plan) for at, sample, plan in plans if plan is not None]

    def fits(self, candidate: Candidate) -> bool:
        plans = self._plans(candidate)
        if 2 * len(plans) <= len(self._samples):
            return False
        for at, sample, plan in plans:
            if (at, plan) not in self._glances:
                self._glances[at, plan] = _glance(sample, plan)
        distance = max(self._glances[at, plan] for at, _, plan in plans)
        self.distances[candidate] = distance
        if distance > _UNRELATED and not self._special:
            return False
        how = candidate.how
        if isinstance(how, Interpolate) and MODES[how.mode].filter is Filter.NEAREST:
            # Its kernels part at ties only, and on a long axis at most every other output is one.
            _, sample, plan = plans[0]
            is_long = self._large and min(sample.y.shape[1:]) > _GLANCED_OUTPUTS // 2
            if is_long and _misses(sample, plan, count=True)[0] > 0.8 * sample.y.size:
                return False
            return all(_pytorch_copies(s, candidate.call(s.y.shape[1:])) for _, s, _ in plans)
        for at, sample, plan in plans:
            if (at, plan) not in self._fitting:
                self._fitting[at, plan] = self._holds(sample, plan)
            if not self._fitting[at, plan]:
                return False
        return True

    def keywords(self, candidate: Candidate) -> dict[str, Any]:
        options = keywords(candidate.call(self._samples[0].y.shape[1:]))
        return (
            options
            if len(self._samples) == 1
            else {k: v for k, v in options.items() if k != "size"}
        )

    def closest(self, fitting: Sequence[Candidate]) -> Closest | None:
        calls = [each for each in self.distances if isinstance(each.how, Interpolate)]
        if fitting:
            filter = self._plans(fitting[0])[0][2].convention.filter
            calls = [each for each in calls if MODES[each.how.mode].filter is filter] or calls
        # A scale factor has more ways to be near by chance, so it must be much nearer.
        best = min(
            calls, key=lambda c: self.distances[c] * (1 + ("by scale" in c.name)), default=None
        )
        if best is None:
            return None
        misses = [self._count(sample, plan) for _, sample, plan in self._plans(best)]
        differing = sum(count for count, _ in misses) / sum(s.y.size for s in self._samples)
        if self.distances[best] > _UNRELATED and differing > 0.5 and not fitting:
            return None
        largest = max(error for _, error in misses)
        conventions = [self._plans(each)[0][2].convention for each in (*fitting[:1], best)]
        return Closest(
            torch=self.keywords(best),
            largest_error=largest,
            differing=differing,
            contrasts=contrasts(*conventions) if fitting else [],
        )


def _is_flat(sample: Sample) -> bool:
    """Whether each plane has one finite value, before and after."""
    values = sample.x[(slice(None), *[slice(1)] * (sample.x.ndim - 1))]
    return bool(
        np.isfinite(values).all() and all((each == values).all() for each in (sample.y, sample.x))
    )


def _keeps_flat(candidate: Candidate, sample: Sample) -> bool:
    """Weights sum to 1, so only a constant border, or a weight of NaN, changes a flat plane."""
    plan = candidate.plan(sample.x.shape, sample.y.shape, sample.x.dtype)
    if plan is None or any(axis.is_nan for _, axis in plan.axes):
        return False
    return not (plan.margins and sample.y.any()) or _glance(sample, plan) < 1e-6


def trace(samples: Sequence[Sample]) -> Traced:
    """The samples have one rank and one dtype. With several, `torch` gives no size."""
    tracer, first = _Tracer(samples), samples[0]
    count = first.x.ndim - 1
    if len(samples) == 1 and _is_flat(first):
        kept = [each for each in candidates(count, first.x.dtype) if _keeps_flat(each, first)]
        calls = [tracer.keywords(each) for each in kept if isinstance(each.how, Interpolate)]
        names = [each.name for each in kept]
        return Traced(fits=names, torch=calls, groups=[], separating=[], plain=True)
    fitting = list(filter(tracer.fits, candidates(count, first.x.dtype)))
    alike, separating = separate(fitting)
    # Some scale factor often happens to pick another library's sources, so it is the last resort.
    if len(samples) == 1 and not fitting:
        scaled = [each for each in by_scale(first.x.shape, first.y.shape) if tracer.fits(each)]
        # Neighbouring scales pick the same sources; the plainest of each mode stands for them.
        plainest = list({each.name.split()[1]: each for each in reversed(scaled)}.values())
        fitting = plainest[::-1]
        alike = [fitting] if fitting else []
    calls = [tracer.keywords(each) for each in fitting if isinstance(each.how, Interpolate)]
    return Traced(
        fits=[each.name for each in fitting],
        torch=calls,
        groups=[[each.name for each in same] for same in alike],
        separating=separating,
        closest=None if calls else tracer.closest(fitting),
    )
