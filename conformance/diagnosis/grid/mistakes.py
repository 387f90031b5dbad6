"""Ways to get grid_sample wrong."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opconform.conformance.diagnosis.fitting.model import Changes, Mistake, mistakes
from opconform.conformance.diagnosis.fitting.narrowing import NARROW, narrowed_values, through
from opconform.conformance.diagnosis.fitting.sums import overwriting
from opconform.conformance.diagnosis.grid.model import (
    Axes,
    Axis,
    Pair,
    clip,
    coordinate,
    inside,
    mirror,
    scale,
    weights,
)
from opconform.spec.dtypes import Array
from opconform.spec.grid.call import MODES, PADDING_MODES

AXIS_NAMES = {-3: "z", -2: "y", -1: "x"}
COORDINATE_FIX = "c = ((g + 1) * n - 1) / 2, or (g + 1) * (n - 1) / 2 with align_corners"
PRECISION_FIX = "work out coordinates and weights in the grid's own type, or a wider one"
ORDER_FIX = "grid[..., 0] is x and goes with the width, the last axis; then y, then z"
HUGE_FIX = "clamp or reflect the coordinate as a float, and only then make it an integer"
TIE_FIX = "fold the coordinate, and then round it half to even, as rint and nearbyint do"
PADDING_FIXES = {
    "zeros": "each tap outside 0 to n - 1 reads 0, and the others keep their weights",
    "border": "clamp to 0 to n - 1: the coordinate, or in bicubic each tap",
    "reflection": (
        "mirror about -0.5 and n - 0.5, or 0 and n - 1 with align_corners, "
        "as often as needed; then clamp to 0 to n - 1"
    ),
}


def _with(**changes: Any) -> Changes:
    return {"options": lambda a: replace(a, **changes)}


def _placed(place: Callable[[Axis], Array]) -> Changes:
    return {"coordinate": place}


def _by_corners(aligned: bool, place: Callable[[Axis], Array]) -> Changes:
    return _placed(lambda a: (place if a.aligned == aligned else coordinate)(a))


def _coordinates() -> Iterator[Mistake]:
    rule, ways = "grid.coordinate.1", []
    for aligned, word in ((False, "never"), (True, "always")):
        summary = f"align_corners is ignored: corners are {word} aligned"
        only: dict[str, Any] = {
            "coordinate": lambda a, to=aligned: coordinate(replace(a, aligned=to)),
            "scale": lambda a, to=aligned: scale(replace(a, aligned=to)),
        }
        ways += [(summary, _with(aligned=aligned)), (summary, only)]
    opposite = {"options": lambda a: replace(a, aligned=not a.aligned)}
    yield from mistakes("coordinate", "corners", rule, COORDINATE_FIX, [
        *ways,
        ("align_corners has the opposite effect", opposite),
        ("without align_corners, the half-pixel offset is missing",
         _by_corners(False, lambda a: coordinate(a) + 0.5)),
        ("with align_corners, half a pixel is subtracted too",
         _by_corners(True, lambda a: coordinate(a) - 0.5)),
        ("with align_corners, the grid is scaled by n, not n - 1",
         _by_corners(True, lambda a: (a.g + 1) * a.n / 2)),
    ])  # fmt: skip
    yield from mistakes("coordinate", "range", rule, COORDINATE_FIX, [
        ("the grid is taken to run from 0 to 1, not from -1",
         _placed(lambda a: coordinate(replace(a, g=2 * a.g - 1)))),
        ("the grid is taken to count pixels", _placed(lambda a: a.g)),
        ("the grid runs the other way", {"options": lambda a: replace(a, g=-a.g)}),
    ])  # fmt: skip
    truncating = {"floor": lambda a, at: np.trunc(at)}
    summary = "a negative coordinate is cut toward zero, so the wrong cell is blended"
    fix = "take floor(c): a cast to an integer rounds toward zero"
    yield from mistakes("index-rounding", "floor", rule, fix, [(summary, truncating)])


def _stepwise(name: str, a: Axis) -> Array:
    """PyTorch's formula, with each step rounded to this type."""
    kept = through(name)
    shifted = kept(kept(a.g) + 1)
    return kept(shifted / 2 * (a.n - 1)) if a.aligned else kept(kept(shifted * a.n) - 1) / 2


def _precision() -> Iterator[Mistake]:
    def ways() -> Iterator[tuple[str, Changes]]:
        for name in NARROW:
            kept, summary = through(name), f"coordinates are worked out in {name}"
            yield summary, _placed(partial(_stepwise, name))
            yield summary, {"coordinate": lambda a, to=kept: to(coordinate(a))}
            yield summary, {"coordinate": lambda a, to=kept: coordinate(replace(a, g=to(a.g)))}
        for bits, whole in itertools.product((4, 5, 7, 8), (np.rint, np.floor)):
            cut = {"fraction": lambda a, t, by=2**bits, to=whole: to(t * by) / by}
            yield f"a coordinate keeps only {bits} bits of its fraction", cut

    yield from mistakes("precision", "narrow", "grid.bound.1", PRECISION_FIX, ways())
    yield from narrowed_values("precision", "grid.bound.1")


def _overflows() -> list[Mistake]:
    def wrapped(bits: int, a: Axis) -> Array:
        at, half = coordinate(a), 2.0 ** (bits - 1)
        return np.where(np.abs(at) < half, at, (at + half) % (2 * half) - half)

    def least(bits: int, a: Axis) -> Array:
        at, half = coordinate(a), 2.0 ** (bits - 1)
        return np.where(np.abs(at) < half, at, -half)

    ways = [
        (
            f"a huge coordinate overflows an int{bits} before it is clamped",
            _placed(partial(how, bits)),
        )
        for bits in (32, 64, 16)
        for how in (least, wrapped)
    ]
    return mistakes("overflow", "coordinate", "grid.finite.1", HUGE_FIX, ways)


def _taking(names: tuple[str, ...], origins: Mapping[int, int]) -> Changes:
    def given(axes: Axes) -> Axes:
        others = [axes[origins.get(a.place, a.place)] for a in axes]
        pairs = zip(axes, others, strict=True)
        return [replace(a, **{name: getattr(other, name) for name in names}) for a, other in pairs]

    return {"given": given}


def _mixed_axes(rank: int) -> Iterator[Mistake]:
    rule, orders, lengths = "grid.coordinate.1", [], []
    for a, b in itertools.combinations(range(-1, -rank - 1, -1), 2):
        both, exchange = f"{AXIS_NAMES[a]} and {AXIS_NAMES[b]}", {a: b, b: a}
        orders.append((f"{both} of the grid are exchanged", _taking(("g",), exchange)))
        orders.append((f"{both} are exchanged once they are scaled", _taking(("g", "n"), exchange)))
        lengths.append((f"{both} are each scaled by the other's length", _taking(("n",), exchange)))
    for a, b in itertools.permutations(range(-rank, 0), 2):
        summary = f"{AXIS_NAMES[a]} is scaled by the length that goes with {AXIS_NAMES[b]}"
        lengths.append((summary, _taking(("n",), {a: b})))
    yield from mistakes("axes-mixed", "order", rule, ORDER_FIX, orders + lengths)
    first = {"options": lambda a: replace(a, g=np.broadcast_to(a.g[:1], a.g.shape))}
    ways = [("every batch is sampled with the grid of the first", first)]
    yield from mistakes("axes-mixed", "batch", "grid.shape.1", "read grid[n] for input[n]", ways)


def _options(mode: str, rank: int) -> Iterator[Mistake]:
    others = [each for each in MODES if each != mode and (rank == 2 or each != "bicubic")]
    ways = [(f"{mode} behaves as {other}", _with(mode=other)) for other in others]
    fix = f"implement {mode}, or raise NotImplementedError for it"
    yield from mistakes("mode", mode, f"grid.{mode}.1", fix, ways)

    def standing_in(asked: str, other: str, a: Axis) -> Axis:
        return replace(a, padding=other) if a.padding == asked else a

    fix = "implement each padding_mode, or raise NotImplementedError for it"
    yield from mistakes("border", "padding_mode", "grid.padding.1", fix, [
        *((f"padding_mode is ignored: it is always {each}", _with(padding=each))
          for each in PADDING_MODES),
        *((f"the padding {asked} behaves as {other}",
           {"options": partial(standing_in, asked, other)})
          for asked, other in itertools.permutations(PADDING_MODES, 2)),
    ])  # fmt: skip


def _reflections() -> list[Mistake]:
    def about(aligned: bool) -> Changes:
        return {"mirror": lambda a, at: mirror(replace(a, aligned=aligned), at)}

    def once(a: Axis, at: Array) -> Pair:
        low, high = (0, a.size - 1) if a.aligned else (-0.5, a.size - 0.5)
        mirrored = np.where(at < low, 2 * low - at, np.where(at > high, 2 * high - at, at))
        return mirrored, np.where(mirrored == at, 1.0, -1.0)

    def unclamped(a: Axis, at: Array) -> Pair:
        return (at, np.ones_like(at)) if a.padding == "reflection" else clip(a, at)

    return mistakes("border", "reflection", "grid.padding.2", PADDING_FIXES["reflection"], [
        ("reflection is about the centres of the outer pixels, even without align_corners",
         about(True)),
        ("reflection is about the outer edges of the image, even with align_corners", about(False)),
        ("reflection is about the edge that goes with the other align_corners",
         {"mirror": lambda a, at: mirror(replace(a, aligned=not a.aligned), at)}),
        ("a coordinate is reflected only once", {"mirror": once}),
        ("a reflected coordinate is not clamped, so the outer half pixel fades to 0",
         {"clip": unclamped}),
        ("reflection wraps around instead",
         {"mirror": lambda a, at: ((at + 0.5) % a.size - 0.5, np.ones_like(at))}),
    ])  # fmt: skip


def _borders(mode: str) -> Iterator[Mistake]:
    def zeros(change: Callable[[Axis, Array, Array], Array]) -> Changes:
        return {"kept": lambda a, at, own: change(a, at, own) if a.padding == "zeros" else own}

    def only(is_kept: Callable[[Axis, Array], Array]) -> Changes:
        return zeros(lambda a, at, weight: weight * is_kept(a, at)[..., None])

    def rescaled(a: Axis, at: Array, weight: Array) -> Array:
        total = weight.sum(axis=-1, keepdims=True)
        return np.asarray(weight / np.where(total, total, 1))

    rule = "grid.padding.1"
    yield from mistakes("border", "zeros", rule, PADDING_FIXES["zeros"], [
        ("a point past the centres of the outer pixels gives 0, though some of its taps are inside",
         only(lambda a, at: (at >= 0) & (at <= a.size - 1))),
        ("a point outside -1 to 1 gives 0, though some of its taps are inside",
         only(lambda a, at: np.abs(a.g) <= 1)),
        ("the weights of the taps inside the input are scaled up to a sum of 1", zeros(rescaled)),
    ])  # fmt: skip
    yield from mistakes("border", "edge", rule, "a tap is inside if 0 <= tap < n", [
        ("the last pixel of an axis is taken for padding",
         {"inside": lambda a, taps: inside(a, taps) & (taps < a.size - 1)}),
        ("the first pixel of an axis is taken for padding",
         {"inside": lambda a, taps: inside(a, taps) & (taps > 0)}),
    ])  # fmt: skip
    clamped = {"options": lambda a: replace(a, g=a.g.clip(-1, 1))}
    fix = "leave the grid as it is: padding_mode says what lies outside"
    yield from mistakes("border", "grid", rule, fix, [("the grid is clamped to -1 to 1", clamped)])
    past = {"clip": lambda a, at: clip(replace(a, size=a.size + 1), at)}
    ways = [("coordinates are clamped to n, not to n - 1", past)]
    yield from mistakes("border", "clamp", "grid.padding.2", PADDING_FIXES["border"], ways)
    yield from _reflections()
    if mode == "bicubic":
        fix = "leave the coordinate as it is, and clamp or reflect each of the four taps"
        yield from mistakes("border", "bicubic", "grid.bicubic.1", fix, [
            ("bicubic clamps or reflects the coordinate, and not only its taps",
             {"folds": lambda a: True}),
            ("bicubic clamps the coordinate, and not only its taps",
             {"folds": lambda a: a.padding == "border"}),
            ("bicubic clamps or reflects the coordinate in place of its taps",
             {"folds": lambda a: True, "pads_taps": lambda a: False}),
        ])  # fmt: skip


def _roundings() -> Iterator[Mistake]:
    def rounding(how: Callable[[Array], Array]) -> Changes:
        return {"nearest": lambda a, at: how(at)}

    rule = "grid.nearest.1"
    yield from mistakes("index-rounding", "tie", rule, TIE_FIX, [
        ("a tie is rounded up, not to even", rounding(lambda at: np.floor(at + 0.5))),
        ("a tie is rounded away from zero, as round() does, not to even",
         rounding(lambda at: np.copysign(np.floor(np.abs(at) + 0.5), at))),
        ("a tie is rounded down, not to even", rounding(lambda at: np.ceil(at - 0.5))),
        ("nearest adds 0.5 and cuts toward zero", rounding(lambda at: np.trunc(at + 0.5))),
        ("nearest rounds before it reflects, which moves ties",
         {"folds": lambda a: False, "pads_taps": lambda a: True}),
    ])  # fmt: skip
    yield from mistakes("coordinate", "nearest", rule, TIE_FIX, [
        ("nearest rounds the coordinate down", rounding(np.floor)),
        ("nearest cuts the coordinate toward zero", rounding(np.trunc)),
        ("nearest rounds the coordinate up", rounding(np.ceil)),
    ])  # fmt: skip


def _filters(mode: str) -> Iterator[Mistake]:
    rule = f"grid.{mode}.1"
    backwards = {"weights": lambda a, t: tuple(each[..., ::-1] for each in weights(a, t))}
    fix = "give the nearer tap the greater weight"
    yield from mistakes("filter", "order", rule, fix, [("the weights are in reverse", backwards)])
    if mode == "bicubic":
        ways = [
            (f"the cubic's coefficient is {a}, not -0.75", {"weights": partial(weights, cubic=a)})
            for a in (-0.5, -1, -0.6, 0.75)
        ]
        yield from mistakes("filter", "cubic", rule, "use Keys' cubic with a = -0.75", ways)


def _grid_gradients() -> Iterator[Mistake]:
    def slope(change: Callable[[Axis, Array], Array]) -> Changes:
        return {"clip": lambda a, at: (clip(a, at)[0], change(a, at))}

    def gradient(mechanism: str, fix: str, ways: list[tuple[str, Changes]]) -> list[Mistake]:
        worded = [(f"the grid's gradient {text}", how) for text, how in ways]
        return mistakes("gradient", mechanism, "grid.backward.2", fix, worded)

    yield from gradient("scale", "multiply by n / 2, or by (n - 1) / 2 with align_corners", [
        ("is not scaled from pixels to the grid's units", {"scale": lambda a: 1}),
        ("is scaled by n / 2, even with align_corners", {"scale": lambda a: a.n / 2}),
        ("is scaled by (n - 1) / 2, even without align_corners",
         {"scale": lambda a: (a.n - 1) / 2}),
        ("is twice as large", {"scale": lambda a: 2 * scale(a)}),
        ("has the wrong sign", {"scale": lambda a: -scale(a)}),
        ("is zero", {"scale": lambda a: 0}),
    ])  # fmt: skip
    fix = "it is 0 where the folded coordinate is at or beyond 0 or n - 1"
    yield from gradient("clamped", fix, [
        ("is not zeroed where the coordinate is clamped", slope(lambda a, at: np.ones_like(at))),
        ("is not zeroed where the coordinate is just on the edge",
         slope(lambda a, at: (at >= 0) & (at <= a.size - 1))),
    ])  # fmt: skip
    unsigned = {"mirror": lambda a, at: (mirror(a, at)[0], np.ones_like(at))}
    fix = "negate it after an odd number of reflections"
    yield from gradient(
        "sign", fix, [("keeps its sign where the coordinate is reflected", unsigned)]
    )
    fix = "at a whole coordinate c, take the slope from pixel c to c + 1"
    yield from gradient("kink", fix, [
        ("takes the slope to the left of a whole coordinate",
         {"floor": lambda a, c: np.ceil(c) - 1}),
        ("takes the slope to the left of the last pixel",
         {"floor": lambda a, c: np.floor(c) - (c == a.size - 1)}),
    ])  # fmt: skip
    yield from gradient("channels", "add up the terms of all the channels", [
        ("has only the last channel's term", {"over_channels": lambda each: each[:, -1]}),
        ("has only the first channel's term", {"over_channels": lambda each: each[:, 0]}),
        ("is the mean over the channels", {"over_channels": lambda each: each.mean(axis=1)}),
    ])  # fmt: skip
    reverse = {"stacked": lambda along: np.stack(along, -1)}
    yield from gradient("order", ORDER_FIX, [("has its last axis in reverse", reverse)])


def grid_mistakes(mode: str, rank: int, backward: bool) -> list[Mistake]:
    own = _roundings() if mode == "nearest" else _filters(mode)
    found = [*_coordinates(), *own, *_options(mode, rank), *_borders(mode), *_mixed_axes(rank)]
    if backward:
        found += [*_grid_gradients(), *overwriting("grid.backward.1")]
    return [*found, *_overflows(), *_precision()]
