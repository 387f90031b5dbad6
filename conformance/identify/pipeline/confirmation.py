"""Completing a pipeline with its colours and padding, and holding it to every value of a result."""

from dataclasses import dataclass, replace

import numpy as np

from opconform.conformance.identify.pipeline.steps import (
    ONCE,
    Arithmetic,
    Overflow,
    Padding,
    Pipeline,
    Rounds,
)
from opconform.spec.dtypes import DTYPES, Array, float_info, is_integral
from opconform.spec.resize.convention import Filter

# In levels. Float32 arithmetic, and constants of five digits, stay well below this.
SLIGHT = 0.1
# Two correct uint8 resizes differ in up to this share of values, as at sizes with many ties.
_MOST_ROUNDED_OTHERWISE = 0.35
# A filter that overshoots can make two levels of one, and measured taps are less exact.
_TWO_APART, _TWO_APART_IF_MEASURED = 2e-4, 5e-3
# OpenCV's fixed point, which rounds once, leaves the exact result in up to this share of values.
ROUNDED_ONCE = 0.2
_REGRESSED = 12_000
_PADDINGS = ("edge", "reflect", "symmetric", "wrap")


@dataclass(frozen=True)
class Miss:
    """In levels: the largest error, and the share of values with more than a slight one."""

    largest: float
    differing: float
    explained: bool

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.explained, self.differing if self.explained else self.largest

    @property
    def is_exact(self) -> bool:
        return self.explained and self.differing < 0.01


@dataclass(frozen=True)
class Fit:
    pipeline: Pipeline
    miss: Miss

    @property
    def is_tight(self) -> bool:
        """Whether it is as near as the right steps are, so that no better need be looked for."""
        is_once = self.pipeline.arithmetic == ONCE and self.miss.differing < ROUNDED_ONCE
        return self.miss.is_exact or (self.miss.explained and is_once)


def resolution(values: Array) -> float:
    """How far storing may have moved a value. Halves count as such even when widened again."""
    if is_integral(values.dtype):
        return 0.0
    some = values.ravel()[:: values.size // _REGRESSED + 1].astype(float)
    peak = float(np.abs(some).max(initial=0, where=np.isfinite(some)))
    if np.array_equal(some, np.rint(some)):
        return 0.0
    # Float16 is also computed in, so it may have been rounded several times.
    for name, roundings in (("bfloat16", 1), ("float16", 3)):
        with np.errstate(over="ignore"):
            if np.array_equal(some.astype(DTYPES[name]).astype(float), some):
                unit = float(float_info(DTYPES[name]).eps) / 2
                # Multiples of 1/128 or 1/256 are halves by nature, with no rounding.
                is_exact = values.itemsize > 2 and np.array_equal(some * 256, np.rint(some * 256))
                return 0.0 if is_exact else roundings * unit * 2 ** np.floor(np.log2(peak))
    return 0.0


def _line(x: Array, y: Array) -> tuple[float, float]:
    x_mean, y_mean = x.sum() / len(x), y.sum() / len(y)
    centred = x - x_mean
    scale = centred @ (y - y_mean) / max(centred @ centred, 1e-12)
    return scale, y_mean - scale * x_mean


def _row(levels: Array, values: Array, are_whole: bool) -> tuple[float, float]:
    scale, offset = _line(levels, values)
    # Values far from the line, as where an overflow differs, are left out.
    misses = np.abs(values - scale * levels - offset)
    if not (kept := misses <= 8 * misses.mean()).all() and kept.any():
        scale, offset = _line(levels[kept], values[kept])
    for _ in range(2 if are_whole else 0):
        own = (values - offset) / (scale or 1)
        turns = (2 * np.pi * own[:: len(own) // 300 + 1]).astype(np.float32)
        phase = np.arctan2(np.sin(turns).sum(), np.cos(turns).sum()) / (2 * np.pi)
        scale, offset = _line(np.rint(own - phase), values)
    return scale, offset


def normalization(levels: Array, values: Array, arithmetic: Arithmetic) -> tuple[Array, Array]:
    """The scale and offset of each row, as columns.

    Whole levels are read off the values themselves, so another rounding does not bias the line.
    """
    are_whole = arithmetic.rounds is not Rounds.NEVER
    lines = np.array([_row(x, y, are_whole) for x, y in zip(levels, values, strict=True)])
    return lines[:, :1], lines[:, 1:]


@np.errstate(all="ignore")
def miss(levels: Array, own: Array, pipeline: Pipeline, slack: float) -> Miss:
    """`own` has the result's values as levels, and `slack` what their dtype may have lost."""
    arithmetic, tolerance = pipeline.arithmetic, SLIGHT + slack
    # A coordinate in float32 is off by this share of a pixel.
    tolerance += 255 * 2.0**-22 * max(span.source for span in pipeline.spans)
    errors = np.subtract(own, levels, dtype=np.float32)
    np.abs(errors, out=errors)
    if arithmetic.overflow is Overflow.WRAPPED:
        errors = np.minimum(errors, np.abs(256 - errors))
    largest = float(np.nan_to_num(errors.max(), nan=np.inf, posinf=np.inf))
    wrong = errors[~(errors <= tolerance)]
    differing = wrong.size / errors.size
    if arithmetic.rounds is Rounds.NEVER:
        return Miss(largest, differing, largest <= tolerance + 0.4 * bool(pipeline.measured))
    two_apart = _TWO_APART if pipeline.convention.filter in (Filter.CUBIC, Filter.LANCZOS) else 0
    two_apart = _TWO_APART_IF_MEASURED if pipeline.measured else two_apart
    explained = (
        largest <= 2 + tolerance
        and differing <= _MOST_ROUNDED_OTHERWISE
        and np.count_nonzero(wrong > 1 + tolerance) <= two_apart * errors.size
        and np.abs(wrong - np.rint(wrong)).max(initial=0) <= tolerance
    )
    return Miss(largest, differing, bool(explained))


def shown(pipeline: Pipeline) -> tuple[slice, slice]:
    """The rows and columns of the result that no padding reaches."""
    if not any(any(span.early_margins) for span in pipeline.spans):
        rows, columns = (slice(s.content.start, s.content.stop) for s in pipeline.spans)
        return rows, columns
    found = []
    for span, table in zip(pipeline.spans, pipeline.tables(), strict=True):
        outside = ((table.index < 0) | (table.index >= span.source)) & (table.weight != 0)
        clear = np.flatnonzero(~outside.any(axis=1)) + span.content.start
        found.append(slice(clear[0], clear[-1] + 1) if len(clear) else slice(0, span.size))
    return found[0], found[1]


def _constant(pipeline: Pipeline, planes: Array, own: Array) -> Padding:
    """The result is linear in the value, so it is solved for where that has the most weight."""
    if any(any(span.margins) for span in pipeline.spans):
        padded = np.ones(own.shape[1:], bool)
        padded[tuple(slice(s.content.start, s.content.stop) for s in pipeline.spans)] = False
        return Padding(levels=tuple(np.median(own[:, padded], axis=1).tolist()))
    unrounded = replace(pipeline, arithmetic=Arithmetic(Rounds.NEVER, Overflow.KEPT))
    dark, light = (
        replace(unrounded, padding=Padding(levels=(level,))).levels(planes) for level in (0.0, 1.0)
    )
    share = (light - dark)[0]
    most = share >= min(0.9 * share.max(), 0.9999)
    levels = np.median((own - dark)[:, most] / share[most], axis=1)
    rounds = pipeline.arithmetic.rounds is not Rounds.NEVER
    return Padding(levels=tuple((np.rint(levels) if rounds else levels).tolist()))


@np.errstate(all="ignore")
def confirm(pipeline: Pipeline, planes: Array, result: Array, lost: float) -> Fit:
    """`result` is in planes, and `lost` is its resolution."""
    pipeline = replace(pipeline, padding=None)
    levels = pipeline.levels(planes)
    rows, columns = shown(pipeline)
    every = int(np.sqrt(levels[0, rows, columns].size / _REGRESSED * len(levels))) + 1
    few = (
        each[:, rows, columns][:, ::every, ::every].reshape(len(each), -1).astype(float)
        for each in (levels, result)
    )
    scale, offset = normalization(next(few), next(few), pipeline.arithmetic)
    own = np.subtract(result, offset[:, None], dtype=np.float32)
    own /= scale[:, None].astype(np.float32)
    scales, offsets = (tuple(each.ravel().tolist()) for each in (scale, offset))
    pipeline = replace(pipeline, scale=scales, offset=offsets)
    slack = slack_of(result, lost, scale)
    inner = miss(levels[:, rows, columns], own[:, rows, columns], pipeline, slack)
    if not (pipeline.pads and inner.explained):
        return Fit(pipeline, inner)
    fits = []
    for padding in (_constant(pipeline, planes, own), *map(Padding, _PADDINGS)):
        padded = replace(pipeline, padding=padding)
        fits.append(Fit(padded, miss(padded.levels(planes), own, padded, slack)))
        if fits[-1].miss.explained:
            break
    return min(fits, key=lambda fit: fit.miss.rank)


def slack_of(result: Array, lost: float, scale: Array) -> float:
    """In levels. Integers that are not levels themselves have been rounded once more."""
    least = float(np.abs(scale).min())
    if is_integral(result.dtype) and 0.25 < least < 4 and np.abs(np.abs(scale) - 1).max() > 0.002:
        return 0.5 / least
    return min(lost / least, 1.0) if least else 0.0
