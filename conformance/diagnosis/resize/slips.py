"""Mistakes in single steps of a resize: its step, its edge, its bins and its arithmetic."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

import numpy as np

from opconform.conformance.diagnosis.finding import Explanation
from opconform.conformance.diagnosis.resize.emulation import Mistake, Setting, Taps
from opconform.conformance.diagnosis.resize.fixes import (
    MIXED_AXES_FIX,
    border_fix,
    formula,
    precision_fix,
)
from opconform.conformance.diagnosis.resize.mistakes import wrong_conventions
from opconform.spec.dtypes import DTYPES, Array
from opconform.spec.resize.convention import Axis, Convention, Filter
from opconform.spec.resize.taps import coordinates

_NARROW = ("float32", "float16", "bfloat16")
_KEPT = "copy an axis whose length does not change, whatever its scale factor"


def _scaled(why: Explanation, scale: Callable[[Axis, float], float | None]) -> Mistake:
    """`scale` gives the factor that sets the step, from the axis and the one that was given."""
    return Mistake(why, axis=lambda a, s: replace(a, scale=scale(a, s.scale)) if s.scale else a)


def _of_scale(mechanism: str, summary: str, fix: str, rule: str = "resize.step.1") -> Explanation:
    return Explanation("scale", summary, fix, rule, mechanism)


_IGNORES_SCALE = _scaled(
    _of_scale(
        "ignored",
        "the step is in / out, although a scale_factor was given",
        "step = 1 / scale_factor",
    ),
    lambda axis, given: None,
)
_ALWAYS_SCALES = _scaled(
    _of_scale(
        "always",
        "the step is 1 / scale_factor, even with recompute_scale_factor",
        "with recompute_scale_factor, step = in / out",
    ),
    lambda axis, given: given,
)


def _centred(c: Array, setting: Setting) -> Array:
    """The middle of the outputs lies on the middle of the sources."""
    axis = setting.axis
    if not setting.scale or axis.convention.corners:
        return c
    shift = axis.steps.shift - 0.5
    i = np.arange(axis.out_size) - (axis.out_size - 1) / 2
    return np.asarray(i / setting.scale + (axis.in_size - 1) / 2 - shift)


def _scales(right: Convention) -> Iterator[Mistake]:
    yield _IGNORES_SCALE
    summary = "where out is in or 2 * in, it takes a shortcut, though the scale is not 1 or 2"
    yield _scaled(
        _of_scale("shortcut", summary, "take the shortcut only for a scale_factor of 1 or 2"),
        lambda a, given: None if a.out_size in (a.in_size, 2 * a.in_size) else a.scale,
    )
    summary = "it resamples an axis whose length stays the same"
    yield _scaled(
        _of_scale("kept", summary, _KEPT, "resize.step.3"),
        lambda a, given: given if a.in_size == a.out_size else a.scale,
    )
    yield _ALWAYS_SCALES
    why = _of_scale("whole", "scale_factor is rounded to a whole number", "step = 1 / scale_factor")
    yield _scaled(why, lambda a, given: round(given) if given > 1 else a.scale)
    yield _scaled(why, lambda a, given: int(given) if given > 1 else a.scale)
    summary = "it centres the outputs on the input, which shifts them where in * scale is not whole"
    fix = f"start the grid at the first edge: {formula(right, by_scale=True)}"
    if right.filter is Filter.LINEAR or right.antialias:
        fix += f"; and {_KEPT}"
    yield Mistake(
        Explanation("coordinate", summary, fix, mechanism="centred"), coordinates=_centred
    )


def _with_fields(changes: dict[str, Any], axis: Axis, setting: Setting) -> Axis:
    return replace(axis, convention=replace(axis.convention, **changes))


def _conventions(mode: str, right: Convention) -> Iterator[Mistake]:
    for why, wrong in wrong_conventions(mode, right):
        changes = {name: new for name, new in asdict(wrong).items() if new != getattr(right, name)}
        # Each mode, and aligned corners, has its own rule for when a scale factor sets the step.
        has_own_step = {"filter", "corners", "antialias"} & changes.keys()
        companions = (_ALWAYS_SCALES, _IGNORES_SCALE) if has_own_step else ()
        if changes:
            yield Mistake(why, axis=partial(_with_fields, changes), companions=companions)


def _on_corners(c: Array, setting: Setting) -> Array:
    n, m = setting.axis.in_size, setting.axis.out_size
    return np.arange(m) * ((n - 1) / (m - 1) if m > 1 else 0.0)


def _plain_corners(right: Convention) -> Mistake:
    """What a library does that takes the filter's width from the sizes, whatever the corners."""
    summary = "with antialias and aligned corners, it drops the half pixel and widens by in / out"
    fix = f"{formula(right)}; and widen the filter by (in - 1) / (out - 1)"
    return Mistake(
        Explanation("coordinate", summary, fix, mechanism="corners"),
        axis=partial(_with_fields, {"corners": False}),
        coordinates=_on_corners,
        companions=(_ALWAYS_SCALES,),
    )


def _step_of_another(place: int, axis: Axis, setting: Setting) -> Axis:
    other = setting.axes[place % len(setting.axes)]
    return replace(axis, scale=other.scale or other.out_size / other.in_size)


def _corners_of_another(place: int, c: Array, setting: Setting) -> Array:
    other = setting.axes[place % len(setting.axes)]
    return coordinates(setting.axis) * other.steps.step / (setting.axis.steps.step or 1)


def _other_axes(right: Convention) -> Iterator[Mistake]:
    why = Explanation("axes-mixed", "one axis takes the step of another", MIXED_AXES_FIX)
    for place in range(3):
        if right.corners:
            yield Mistake(why, coordinates=partial(_corners_of_another, place))
        else:
            yield Mistake(why, axis=partial(_step_of_another, place))


def _zeros(source: Array, weight: Array, n: int) -> Taps:
    return source.clip(0, n - 1), weight * ((source >= 0) & (source < n))


def _dropped(source: Array, weight: Array, n: int) -> Taps:
    source, weight = _zeros(source, weight, n)
    return source, weight / weight.sum(axis=1, keepdims=True)


def _mirrored(source: Array, weight: Array, n: int) -> Taps:
    return n - 1 - np.abs(source % max(2 * n - 2, 1) - (n - 1)), weight


def _mirrored_with_edge(source: Array, weight: Array, n: int) -> Taps:
    return np.minimum(source % (2 * n), (-source - 1) % (2 * n)), weight


def _extrapolated(both: bool, source: Array, weight: Array, n: int) -> Taps:
    edge = source.clip(0, n - 1)
    beyond = (source - edge) if both else np.minimum(source, 0)
    inner = (edge - np.sign(beyond)).clip(0, n - 1)
    return np.hstack([edge, inner]), np.hstack([weight * (1 + abs(beyond)), -weight * abs(beyond)])


_EDGES: list[tuple[str, Callable[[Array, Array, int], Taps]]] = [
    ("read 0", _zeros),
    ("are dropped", _dropped),
    ("read the edge", lambda source, weight, n: (source.clip(0, n - 1), weight)),
    ("are mirrored about the edge element", _mirrored),
    ("are mirrored about the edge", _mirrored_with_edge),
    ("wrap around", lambda source, weight, n: (source % n, weight)),
    ("are extrapolated", partial(_extrapolated, True)),
    ("are extrapolated before the start", partial(_extrapolated, False)),
]


def _edges(right: Convention) -> Iterator[Mistake]:
    why = Explanation(
        "coordinate",
        "a negative coordinate is truncated toward zero, so the first outputs read one source on",
        "take floor(coordinate) for the first tap: a cast to an integer rounds -0.25 up to 0",
        mechanism="truncated",
    )
    yield Mistake(why, coordinates=lambda c, s: np.where(c < 0, c + 1, c))
    for words, edge in _EDGES:
        why = Explanation("border", f"taps outside the input {words}", border_fix(right))
        yield Mistake(why, edge=edge)
    fix = f"leave the coordinate as it is, and {border_fix(right)}"
    why = Explanation("border", "the coordinate is clamped to the input", fix)
    yield Mistake(why, coordinates=lambda c, s: c.clip(0, s.axis.in_size - 1))
    yield Mistake(why, coordinates=lambda c, s: c.clip(0, None))


_BINS: list[tuple[str, Callable[[Array, int, int], tuple[Array, Array]]]] = [
    ("a bin's end is rounded down", lambda i, n, m: (i * n // m, (i + 1) * n // m)),
    ("a bin's start is rounded up", lambda i, n, m: (-(-i * n // m), -(-(i + 1) * n // m))),
    ("a bin ends one source late", lambda i, n, m: (i * n // m, (i + 1) * n // m + 1)),
    ("all bins have the same width", lambda i, n, m: (i * n // m, i * n // m - (-n // m))),
    ("all bins have the same width", lambda i, n, m: (i * (n // m), (i + 1) * (n // m))),
]


def _rounded(name: str, values: Array, setting: Setting | None = None) -> Array:
    return values.astype(DTYPES[name]).astype(np.float64)


def _all_in(name: str, c: Array, setting: Setting) -> Array:
    steps, narrow = setting.axis.steps, partial(_rounded, name)
    positions = narrow(narrow(np.arange(len(c))) + steps.offset)
    return narrow(narrow(positions * narrow(np.array(steps.step / steps.divisor))) - steps.shift)


def _running(c: Array, setting: Setting) -> Array:
    steps = setting.axis.steps
    added = np.r_[c[0], np.full(len(c) - 1, steps.step / steps.divisor)]
    return np.asarray(np.cumsum(added, dtype=np.float32), np.float64)


def _fixed_step(
    bits: int, to_integer: Callable[[float], float], c: Array, setting: Setting
) -> Array:
    steps = setting.axis.steps
    step = to_integer(steps.step / steps.divisor * 2**bits) / 2**bits
    return np.asarray((np.arange(len(c)) + steps.offset) * step - steps.shift)


def _arithmetic(right: Convention) -> Iterator[Mistake]:
    def why(summary: str, wider: str) -> Explanation:
        # On short axes, the same arithmetic errs only at ties.
        follows = ("index-rounding",) if right.filter is Filter.NEAREST else ()
        return Explanation("precision", summary, precision_fix(wider), follows=follows)

    for name in _NARROW:
        wider = "float64" if name == "float32" else "float32"
        coarse = replace(why(f"coordinates are rounded to {name}", wider), follows=())
        yield Mistake(coarse, coordinates=partial(_rounded, name))
        yield Mistake(coarse, coordinates=partial(_all_in, name))
        yield Mistake(why(f"weights are rounded to {name}", wider), weights=partial(_rounded, name))
    summary = "the step is added once for each output, so coordinates drift"
    fix = "multiply the output's index by the step"
    yield Mistake(replace(why(summary, ""), fix=fix), coordinates=_running)
    for bits in (16, 12, 10, 8):
        fixed = why(f"the step is kept with {bits} binary places, so coordinates drift", "float32")
        for to_integer in (np.floor, np.rint, np.ceil):
            yield Mistake(fixed, coordinates=partial(_fixed_step, bits, to_integer))


@cache
def known_mistakes(mode: str, right: Convention) -> list[Mistake]:
    """The likelier first."""
    found = list(_conventions(mode, right))
    if right.corners and right.antialias:
        found.insert(0, _plain_corners(right))
    if right.filter is Filter.BINS:
        named = ((Explanation("filter", words, formula(right)), bins) for words, bins in _BINS)
        found = [*(Mistake(why, bins=bins) for why, bins in named), *found]
    elif right.filter is not Filter.WINDOW:
        found += [*_scales(right), *_other_axes(right)]
    if right.filter not in (Filter.NEAREST, Filter.BINS):
        found += _edges(right)
    return [*found, *_arithmetic(right)]
