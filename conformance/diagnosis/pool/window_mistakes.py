"""Ways to get the number of windows wrong, or what each one reads."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from opconform.conformance.diagnosis.fitting.model import Changes, Mistake, mistakes
from opconform.conformance.diagnosis.pool.model import Axes, Axis, bounds, length, source
from opconform.spec.dtypes import Array

Way: TypeAlias = tuple[str, Changes]
Bounds: TypeAlias = tuple[Array, Array]

AXIS_NAMES = {-3: "depth", -2: "height", -1: "width"}
FIXED_FIX = "output i reads i * stride - padding + j * dilation, for j < kernel, where that exists"
ADAPTIVE_FIX = "output i reads from i * in // out up to ((i + 1) * in + out - 1) // out, exclusive"
_SIZE_FIX = (
    "out = (in + 2 * padding - dilation * (kernel - 1) - 1) / stride + 1, "
    "rounded down, or up with ceil_mode"
)
_LAST_FIX = "with ceil_mode, drop the last window if (out - 1) * stride >= in + padding"
_LEADING_FIX = "find a window's end first, then step its start by the dilation until it is inside"
_ARGUMENTS = {"k": "kernel size", "s": "stride", "p": "padding", "d": "dilation"}
_LIMITS = [2**power - less for power in range(2, 13) for less in (0, 1) if power > 5 or not less]


def _on_each(change: Callable[[Axis], Mapping[str, Any]]) -> Callable[[Axes], Axes]:
    return lambda axes: [replace(a, **change(a)) for a in axes]


def _either_stage(summary: str, change: Callable[[Axes], Axes]) -> list[Way]:
    """A wrong argument may reach the output size too, or only the windows."""
    return [(summary, {"given": change}), (summary, {"placed": change})]


def _sized(**changes: Any) -> Changes:
    return {"length": lambda a: length(replace(a, **changes))}


def _ceiled(drops: Callable[[Axis, int], bool]) -> Changes:
    """`drops` is given where the last window would start, counted from the padding's start."""

    def ceiled(a: Axis) -> int:
        last = -((a.extent - a.n - 2 * a.p) // a.s)
        return last + 1 - drops(a, last * a.s) if a.ceil_mode else length(a)

    return {"length": ceiled}


def _sizes() -> Iterator[Mistake]:
    late = "with ceil_mode, the last window starts in the padding or past the input"
    yield from mistakes("window", "last window", "pool.size.2", _LAST_FIX, [
        (late, _ceiled(lambda a, at: False)),
        (f"{late}, where there is no padding", _ceiled(lambda a, at: a.p > 0 and at >= a.n + a.p)),
        ("with ceil_mode, the last window starts in the padding",
         _ceiled(lambda a, at: at >= a.n + 2 * a.p)),
        ("with ceil_mode, the last window starts just after the input",
         _ceiled(lambda a, at: at > a.n + a.p)),
        ("with ceil_mode, a last window that starts inside the input is dropped",
         _ceiled(lambda a, at: at >= a.n)),
    ])  # fmt: skip
    yield from mistakes("output-size", "length", "pool.size.1", _SIZE_FIX, [
        ("ceil_mode is ignored", _sized(ceil_mode=False)),
        ("the output length is rounded up without ceil_mode", _sized(ceil_mode=True)),
        ("the output length leaves out the dilation", _sized(d=1)),
        ("the output length leaves out the padding", _sized(p=0)),
        ("the output length counts the padding on one side only",
         {"length": lambda a: length(replace(a, n=a.n - a.p))}),
        ("the output length takes a window to span kernel * dilation",
         {"length": lambda a: length(replace(a, k=a.k * a.d, d=1))}),
        ("the output length is in / stride, rounded down", {"length": lambda a: a.n // a.s}),
        ("the output length is in / stride, rounded up", {"length": lambda a: -(-a.n // a.s)}),
    ])  # fmt: skip


def _moved(move: Callable[[Axis, Array, Array], Bounds]) -> Changes:
    return {"bounds": lambda a: move(a, *bounds(a))}


def _starting(start: Callable[[Axis, Array], Array]) -> Changes:
    """Windows of the right size, in other places."""
    return _moved(lambda a, own, _: (start(a, own), start(a, own) + a.extent))


def _undilated(axes: Axes) -> Axes:
    return [replace(a, k=a.extent, d=1) for a in axes]


def _fixed_windows() -> Iterator[Mistake]:
    def window(mechanism: str, ways: list[Way], fix: str = FIXED_FIX) -> list[Mistake]:
        return mistakes("window", mechanism, "pool.window.1", fix, ways)

    yield from window("dilation", [
        *_either_stage("dilation is ignored", _on_each(lambda a: {"d": 1})),
        ("a dilated window also reads the elements between its taps", {"placed": _undilated}),
        ("the padding is multiplied by the dilation",
         {"placed": _on_each(lambda a: {"p": a.p * a.d})}),
    ])  # fmt: skip
    yield from window("leading padding", [
        ("a dilated window that starts in the padding is cut at 0, which moves its taps",
         _moved(lambda a, start, stop: (start.clip(0), stop))),
        ("a window that starts in the padding is moved inside, and keeps its size",
         _starting(lambda a, start: start.clip(0))),
    ], _LEADING_FIX)  # fmt: skip
    yield from window("padding", [
        *_either_stage("padding is ignored", _on_each(lambda a: {"p": 0})),
        ("windows start at i * stride, without the padding", _starting(lambda a, at: at + a.p)),
        ("the padding is added to a window's start", _starting(lambda a, at: at + 2 * a.p)),
        ("the padding is subtracted twice", _starting(lambda a, at: at - a.p)),
        ("windows start at (i - padding) * stride", _starting(lambda a, at: (a.i - a.p) * a.s)),
        ("windows are centred on i * stride", _starting(lambda a, at: a.i * a.s - a.extent // 2)),
    ])  # fmt: skip
    yield from window("stride", [
        ("without a stride it steps by 1, not by the kernel size",
         {"given": _on_each(lambda a: {"s": a.s if a.stride_given else 1})}),
        *_either_stage("it steps by the kernel size, whatever the stride",
                       _on_each(lambda a: {"s": a.k})),
        *_either_stage("it steps by 1, whatever the stride", _on_each(lambda a: {"s": 1})),
    ], "step by the stride, which is the kernel size if none is given")  # fmt: skip
    yield from window("overhang", [
        ("a window that overhangs the end is moved back inside",
         _starting(lambda a, at: np.minimum(at, max(a.n + a.p - a.extent, -a.p)))),
    ])  # fmt: skip


def _ends(rule: str, fix: str) -> Iterator[Mistake]:
    yield from mistakes("window", "ends", rule, fix, [
        ("each window has one tap too many", _moved(lambda a, start, stop: (start, stop + a.d))),
        ("each window lacks its last tap", _moved(lambda a, start, stop: (start, stop - a.d))),
        ("each window lacks its first tap", _moved(lambda a, start, stop: (start + a.d, stop))),
    ])  # fmt: skip
    yield from mistakes("border", "edge", rule, "a tap is inside if 0 <= tap < in", [
        ("the last element of an axis is taken for padding",
         {"source": lambda a, taps: source(replace(a, n=a.n - 1), taps)}),
        ("the first element of an axis is taken for padding",
         {"source": lambda a, taps: np.where(taps > 0, source(a, taps), -1)}),
    ])  # fmt: skip


def _borders() -> list[Mistake]:
    def mirrored(a: Axis, taps: Array) -> Array:
        return np.asarray(a.n - 1 - np.abs(taps % max(2 * a.n - 2, 1) - (a.n - 1)))

    return mistakes("border", "outside", "pool.window.1", "skip the taps outside the input", [
        ("taps outside the input read its edge", {"source": lambda a, t: t.clip(0, a.n - 1)}),
        ("taps outside the input wrap around", {"source": lambda a, t: t % a.n}),
        ("taps before the input wrap around to its end, as negative indices do",
         {"source": lambda a, t: source(a, np.where(t < 0, t + a.n, t))}),
        ("taps outside the input are reflected", {"source": mirrored}),
    ])  # fmt: skip


def _of_size(size: Callable[[Axis], int], step: Callable[[Axis], int] | None = None) -> Changes:
    """Adaptive windows that are all as long, and with `step` evenly spaced too."""

    def changed(a: Axis) -> Bounds:
        start = bounds(a)[0] if step is None else a.i * step(a)
        return start, np.minimum(start + size(a), a.n)

    return {"bounds": changed}


def _in_floats(real: type[np.floating[Any]], divides_last: bool) -> Changes:
    def changed(a: Axis) -> Bounds:
        i, n, m = np.arange(a.m + 1).astype(real), real(a.n), real(a.m)
        edges = i * n / m if divides_last else i * (n / m)
        return np.floor(edges[:-1]).astype(int), np.ceil(edges[1:]).astype(int).clip(0, a.n)

    return {"bounds": changed}


def _adaptive_windows() -> Iterator[Mistake]:
    def down(a: Axis) -> int:
        return a.n // a.m

    def up(a: Axis) -> int:
        return -(-a.n // a.m)

    def floored(a: Axis) -> Array:
        return np.asarray((a.i + 1) * a.n // a.m)

    def rounded(a: Axis, more: int) -> Array:
        return np.asarray((2 * (a.i + more) * a.n + a.m) // (2 * a.m))

    fixed, rule = "it pools with one fixed kernel", "pool.adaptive.1"
    yield from mistakes("window", "fixed kernel", rule, ADAPTIVE_FIX, [
        (f"{fixed}, and a stride of in // out",
         _of_size(lambda a: a.n - (a.m - 1) * down(a), down)),
        (f"{fixed} and stride, of in // out", _of_size(down, down)),
        (f"{fixed} and stride, of in // out or 1", _of_size(*[lambda a: down(a) or 1] * 2)),
        (f"{fixed} and stride, of in / out rounded up", _of_size(up, up)),
        (f"{fixed} of in / out rounded up, and a stride of in // out", _of_size(up, down)),
        ("every window is as long as in / out rounded up", _of_size(up)),
        ("every window is as long as in // out", _of_size(lambda a: down(a) or 1)),
    ])  # fmt: skip
    end = "the end of a window is rounded down, not up"
    yield from mistakes("window", "rounding", rule, ADAPTIVE_FIX, [
        (end, _moved(lambda a, start, _: (start, np.maximum(floored(a), start + 1)))),
        (end, _moved(lambda a, start, _: (start, floored(a)))),
        ("a window that ends on a whole number takes one element more",
         _moved(lambda a, start, _: (start, np.minimum(floored(a) + 1, a.n)))),
        ("the start of a window is rounded up, not down",
         _moved(lambda a, _, stop: (np.minimum(-(-a.i * a.n // a.m), stop - 1), stop))),
        ("the start of a window is rounded up, not down",
         _moved(lambda a, _, stop: (-(-a.i * a.n // a.m), stop))),
        ("the ends of a window are rounded to nearest, not outward",
         {"bounds": lambda a: (rounded(a, 0), rounded(a, 1))}),
    ])  # fmt: skip
    off = "so one that is a whole number can land on the next element"
    yield from mistakes("index-rounding", "step", rule, f"in integers, {ADAPTIVE_FIX}", [
        *((f"the ends of windows are multiples of a {real.__name__} step, {off}",
           _in_floats(real, False)) for real in (np.float32, np.float64)),
        (f"the ends of windows are worked out in float32, {off}", _in_floats(np.float32, True)),
    ])  # fmt: skip


def _taking(names: str, origins: Mapping[int, int]) -> Callable[[Axes], Axes]:
    """Each axis in `origins` has these arguments of another."""
    return lambda axes: [
        replace(a, **{name: getattr(axes[origins.get(a.place, a.place)], name) for name in names})
        for a in axes
    ]


def _mixings(rank: int) -> Iterator[tuple[str, dict[int, int]]]:
    places = range(-rank, 0)
    for a, b in itertools.combinations(places, 2):
        yield f"of the {AXIS_NAMES[a]} and of the {AXIS_NAMES[b]} are exchanged", {a: b, b: a}
    for origin in places if rank > 2 else ():
        yield f"of the {AXIS_NAMES[origin]} is used for every axis", dict.fromkeys(places, origin)
    for a, b in itertools.permutations(places, 2):
        yield f"of the {AXIS_NAMES[b]} is used for the {AXIS_NAMES[a]}", {a: b}


def _mixed_axes(rank: int, adaptive: bool) -> Iterator[Mistake]:
    named = {"m": "output size"} if adaptive else {**_ARGUMENTS, "kspd": "whole set of arguments"}
    for names, noun in named.items():
        ways = []
        for words, origins in _mixings(rank):
            both = _either_stage(f"the {noun} {words}", _taking(names, origins))
            ways += both[:1] if adaptive else both
        fix = f"give each axis its own {noun}, in the order of the axes"
        yield from mistakes("axes-mixed", noun, "pool.args.1", fix, ways)


def _limits(rule: str) -> list[Mistake]:
    def ways(most: int) -> Iterator[Way]:
        summary = f"only the first {most:,} taps of a window are read"
        shorter = _moved(lambda a, start, stop: (start, np.minimum(stop, start + most * a.d)))
        yield f"{summary} on each axis", shorter
        first = {"source": lambda a, t: np.where(np.arange(t.shape[1]) < most, source(a, t), -1)}
        yield f"{summary} on each axis", first
        yield summary, {"read": lambda read: read & (read.cumsum(axis=-1) <= most)}

    fix = "loop over the whole window, however long it is"
    return mistakes("dropped-taps", "limit", rule, fix, itertools.chain(*map(ways, _LIMITS)))


def window_mistakes(rank: int, adaptive: bool) -> list[Mistake]:
    rule, fix = ("pool.adaptive.1", ADAPTIVE_FIX) if adaptive else ("pool.window.1", FIXED_FIX)
    own = list(_adaptive_windows()) if adaptive else [*_sizes(), *_fixed_windows(), *_borders()]
    return [*own, *_ends(rule, fix), *_mixed_axes(rank, adaptive), *_limits(rule)]
