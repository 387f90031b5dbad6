"""What a tap table that was read back says about the kernel behind it."""

from dataclasses import replace

import numpy as np

from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.lab import Diagnosis
from opconform.conformance.diagnosis.resize.fixes import formula, mode_fix, precision_fix
from opconform.conformance.diagnosis.resize.impulses import Reading
from opconform.spec.dtypes import Array
from opconform.spec.resize.convention import Axis, Filter, Integer, Rounding
from opconform.spec.resize.taps import coordinates, filter_weight, nearest_index, span, taps

# The most that bfloat16, the coarsest float, moves a coordinate, as a share of its size.
_COARSEST = 2.0**-7
_UNSMOOTHED = (Filter.NEAREST, Filter.BINS, Filter.WINDOW)
_MOST_TERMS = 5


def matrix(axis: Axis) -> Array:
    """A row for each output and a column for each source, without any margin."""
    convention = replace(axis.convention, integer=Integer.LOOSE)
    whole = taps(replace(axis, convention=convention)).table.matrix
    return whole[:, axis.margin : axis.margin + axis.in_size]


def inner_rows(axis: Axis) -> Array:
    """The outputs that no border can affect, or all if there is none."""
    first, last = span(axis)
    inner = (first > 0) & (last < axis.in_size - 1)
    return inner if inner.sum() > 2 else np.ones(axis.out_size, bool)


def _distance(weights: Array, axis: Axis, rows: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.abs(matrix(axis) - weights)[rows].max(), nan=np.inf))


def differs(reading: Reading, axis: Axis) -> bool:
    return _distance(reading.weights, axis, inner_rows(axis)) > reading.noise


def _row(weights: Array, noise: float) -> str:
    sources = np.flatnonzero(~(np.abs(weights) <= noise))
    terms = [f"{weights[at]:.3g} * x[{at}]" for at in sources[:_MOST_TERMS]]
    row = " + ".join([*terms, "..."] if len(sources) > _MOST_TERMS else terms)
    return row.replace("+ -", "- ") or "0"


def first_wrong_row(reading: Reading, axis: Axis) -> str:
    """In words, away from the border if there is one there. "" if all are right."""
    right = matrix(axis)
    wrong = ~(np.abs(reading.weights - right) <= reading.noise).all(axis=1)
    if not wrong.any():
        return ""
    at = int((wrong * (1 + inner_rows(axis))).argmax())
    got, expected = (_row(each[at], reading.noise) for each in (reading.weights, right))
    return f"for {axis.in_size} -> {axis.out_size}, output {at} is {got}, and not {expected}"


def _line(outputs: Array, positions: Array) -> tuple[float, float, float]:
    """The slope and intercept of the best line, and the worst miss."""
    if len(outputs) < 2:
        return 0.0, float(positions[0]), np.inf
    slope, intercept = np.polyfit(outputs, positions, 1)
    return slope, intercept, float(np.abs(slope * outputs + intercept - positions).max())


def _moved(axis: Axis, slope: float, intercept: float, digits: int) -> Diagnosis:
    steps = axis.steps
    step = steps.step / steps.divisor
    lines = []
    for a, b in ((slope, intercept), (step, steps.offset * step - steps.shift)):
        sign = "-" if round(b, digits) < 0 else "+"
        lines.append(f"{round(a, 6) + 0.0:.{digits}g} * i {sign} {abs(b):.{digits}f}")
    summary = (
        f"for {axis.in_size} -> {axis.out_size}, output i lies at about {lines[0]}, not {lines[1]}"
    )
    # Memory that is read with the wrong strides can lie on a line too, but not on one so near.
    near = 0.3 * step < slope < 2 * step and abs(intercept) < 2 + 2 * step
    return Diagnosis(Explanation("coordinate", summary, formula(axis.convention)), fitted=near)


def _imprecise() -> Diagnosis:
    summary, fix = "coordinates are rounded to a narrow type", precision_fix("float32")
    return Diagnosis(Explanation("precision", summary, fix, "accuracy.bound.1"))


def _wrong_index(index: Array, axis: Axis) -> Diagnosis | None:
    rounding, c = axis.convention.rounding, coordinates(axis)
    # How far each coordinate would have to move, to round to the index that was read.
    middle = index + {Rounding.FLOOR: 0.5, Rounding.CEIL: -0.5}.get(rounding, 0.0)
    wrong = index != nearest_index(axis)
    slip = (np.abs(c - middle) - 0.5)[wrong]
    if (slip <= np.minimum(_COARSEST * (np.abs(c[wrong]) + 1), 0.2)).all():
        return _imprecise()
    free = np.flatnonzero((index > 0) & (index < axis.in_size - 1))
    if len(free) < 3:
        return None
    slope, intercept, miss = _line(free, middle[free])
    return _moved(axis, slope, intercept, 2) if miss < 0.75 else None


def _centres(weights: Array, axis: Axis) -> tuple[Array, float]:
    """Where the right filter must stand to give each row, and the worst miss of any weight."""
    sources = np.arange(axis.in_size)
    centres = weights @ sources
    for reach in (0.5, 0.02, 0.001):
        tried = centres[:, None] + np.linspace(-reach, reach, 41)
        rows = filter_weight(axis.convention, sources - tried[..., None], axis.steps.stretch)
        with np.errstate(all="ignore"):
            misses = np.abs(rows / rows.sum(axis=-1, keepdims=True) - weights[:, None]).max(axis=-1)
        misses = np.nan_to_num(misses, nan=np.inf)
        centres = tried[np.arange(len(tried)), misses.argmin(axis=1)]
    return centres, float(misses.min(axis=1).max())


@np.errstate(all="ignore")
def _wrong_weights(reading: Reading, axis: Axis) -> Diagnosis | None:
    weights, noise, right = reading.weights, reading.noise, axis.convention
    rows = inner_rows(axis)
    # A row that reads an edge source may have been clamped there.
    clear = rows & (np.abs(weights[:, [0, -1]]).max(axis=1) <= noise)
    rows = clear if clear.sum() > 2 else rows
    outputs, c = np.flatnonzero(rows), coordinates(axis)[rows]
    if right.filter not in _UNSMOOTHED:
        centres, miss = _centres(weights[rows], axis)
        slope, intercept, bend = _line(outputs, centres)
        moved = np.abs(centres - c)
        straight = bend <= min(max(4 * noise * axis.steps.stretch, 1e-3), moved.max() / 4)
        if miss <= 2 * noise and straight:
            return _moved(axis, slope, intercept, 3)
        is_slight = (moved <= _COARSEST * (np.abs(c) + 2)).all()
        if is_slight and miss <= max(2 * noise, min(moved.max() / 4, 0.01)):
            return _imprecise()
        # Any two weights that sum to 1 are those of a line, at some coordinate.
        is_ambiguous = axis.steps.taps == 2 and (np.floor(centres) == np.floor(c)).mean() > 0.9
        if miss <= 2 * noise and not is_ambiguous:
            summary = "it samples at the wrong coordinates"
            return Diagnosis(Explanation("coordinate", summary, formula(right)))
    sums = weights[rows].sum(axis=1)
    spread = (
        np.abs(np.arange(axis.in_size) - c[:, None]) > axis.steps.radius + 3 * axis.steps.stretch
    )
    if np.abs(weights[rows][spread]).max(initial=0.0) > noise:
        return None
    summary = "the weights are not those of the filter"
    if np.abs(sums - 1).max() > 4 * noise:
        summary = f"an output's weights sum to {sums[np.abs(sums - 1).argmax()]:.5g}, not 1"
    return Diagnosis(Explanation("filter", summary, mode_fix(right)))


def _by_shape(reading: Reading, axis: Axis, mode: str) -> Diagnosis | None:
    weights, rows = reading.weights, inner_rows(axis)
    index = np.nan_to_num(weights).argmax(axis=1)
    copies = np.abs(weights - np.eye(axis.in_size)[index])[rows].max() <= reading.noise
    if axis.convention.filter is Filter.NEAREST:
        if copies:
            return _wrong_index(
                np.where(rows | (weights.max(axis=1) > 0.5), index, nearest_index(axis)), axis
            )
        blends = np.abs(weights[rows].sum(axis=1) - 1).max() <= 4 * reading.noise
        why = Explanation("mode", f"{mode} blends several sources", formula(axis.convention))
        return Diagnosis(why) if blends else None
    if copies and np.abs(index - coordinates(axis))[rows].max() <= axis.steps.radius + 1:
        why = Explanation(
            "mode",
            f"{mode} copies single sources, as nearest does",
            mode_fix(axis.convention),
            follows=("filter",),
        )
        return Diagnosis(why, fitted=True)
    return _wrong_weights(reading, axis)


def fit(reading: Reading, axis: Axis, mode: str) -> Diagnosis | None:
    """For a table that differs from the right one away from the border."""
    weights, rows = reading.weights, inner_rows(axis)
    # A result that does not follow the input at all says nothing about weights.
    if not np.isfinite(weights[rows]).all() or np.abs(weights[rows]).max() <= reading.noise:
        return None
    found = _by_shape(reading, axis, mode)
    few_taps = axis.convention.filter is Filter.BINS and axis.in_size < axis.out_size
    if found and few_taps and found.why.cause == "mode":
        # When area enlarges, it is so close to nearest that wrong bins can make it that.
        return replace(found, why=replace(found.why, follows=("filter",)))
    return found
