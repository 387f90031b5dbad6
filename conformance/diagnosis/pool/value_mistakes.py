"""Ways to get the right windows, and a wrong average, maximum, index or gradient from them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from opconform.conformance.diagnosis.fitting.model import Changes, Mistake, mistakes
from opconform.conformance.diagnosis.fitting.narrowing import NARROW, narrowed_values, through
from opconform.conformance.diagnosis.pool.model import (
    Axis,
    Table,
    Winners,
    count,
    divisor,
    first,
    last,
    lowest,
    product,
)
from opconform.spec.dtypes import DTYPES, Array, DType, is_integral, value_range

DIVISOR_FIX = (
    "divide by the window's taps within the padded input, or within the input itself "
    "without count_include_pad"
)
ADAPTIVE_DIVISOR_FIX = "divide each sum by the size of its own window"
INDEX_FIX = "index = (z * height + y) * width + x, within one channel and without the padding"
START_FIX = "start from the window's first tap, or from -inf or the least integer"
NAN_FIX = "take a tap if it is greater than the best so far, or is NaN"
TIE_FIX = "scan in row-major order, and move on only to a greater value or a NaN"


def _counting(include_pad: bool) -> Changes:
    return {"count": lambda a, *ends: count(replace(a, count_include_pad=include_pad), *ends)}


def _when(include_pad: bool, wrong: Callable[[Axis, Array, Array], Array]) -> Changes:
    def changed(a: Axis, start: Array, stop: Array) -> Array:
        return (wrong if a.count_include_pad == include_pad else count)(a, start, stop)

    return {"count": changed}


def _fixed_divisors() -> Iterator[Mistake]:
    def whole(a: Axis, start: Array, stop: Array) -> Array:
        return np.asarray(stop - start)

    def unpadded_end(a: Axis, start: Array, stop: Array) -> Array:
        return np.asarray(np.minimum(stop, a.n) - start)

    def opposite(a: Axis, start: Array, stop: Array) -> Array:
        return count(replace(a, count_include_pad=not a.count_include_pad), start, stop)

    rule = "pool.divisor.1"
    fix = "with count_include_pad, cut the window at in + padding before you count it"
    overhang = "the divisor counts the overhang of ceil_mode"
    yield from mistakes("divisor", "overhang", rule, fix, [(overhang, _when(True, whole))])
    yield from mistakes("divisor", "padding", rule, DIVISOR_FIX, [
        ("count_include_pad is ignored: the divisor always counts the padding", _counting(True)),
        ("count_include_pad is ignored: the divisor never counts the padding", _counting(False)),
        ("the divisor is always the size of the whole kernel", {"count": whole}),
        ("count_include_pad has the opposite effect", {"count": opposite}),
        ("the divisor leaves out the padding after the input", _when(True, unpadded_end)),
        ("the divisor leaves out the padding before the input",
         _when(True, lambda a, start, stop: count(a, start.clip(0), stop))),
        ("without count_include_pad, the divisor counts the padding before the input",
         _when(False, unpadded_end)),
        ("without count_include_pad, the divisor counts the taps after the input",
         _when(False, lambda a, start, stop: stop - start.clip(0))),
    ])  # fmt: skip

    def overriding(by: Callable[[Sequence[Array], int], Array]) -> Changes:
        return {"divisor": lambda counts, given: by(counts, given) if given else product(counts)}

    fix = "if divisor_override is given, divide the sum by it alone, and once"
    yield from mistakes("divisor", "override", "pool.divisor.2", fix, [
        ("divisor_override is ignored", overriding(lambda counts, by: product(counts))),
        ("divisor_override divides once for each axis",
         overriding(lambda counts, by: divisor(counts, by ** len(counts)))),
        ("divisor_override divides the mean, not the sum",
         overriding(lambda counts, by: product(counts) * by)),
        ("a negative divisor_override is ignored",
         overriding(lambda counts, by: divisor(counts, max(by, 0)))),
        ("the sign of divisor_override is lost",
         overriding(lambda counts, by: divisor(counts, abs(by)))),
    ])  # fmt: skip


def _adaptive_divisors() -> list[Mistake]:
    def always(size: Callable[[Axis], float]) -> Changes:
        return {"count": lambda a, start, stop: np.full(a.m, size(a))}

    return mistakes("divisor", "adaptive", "pool.divisor.1", ADAPTIVE_DIVISOR_FIX, [
        ("every window is divided by in / out", always(lambda a: a.n / a.m)),
        ("every window is divided by in / out, rounded down", always(lambda a: a.n // a.m or 1)),
        ("every window is divided by in / out, rounded up", always(lambda a: -(-a.n // a.m))),
    ])  # fmt: skip


def _summed_in(name: str) -> Changes:
    dtype = DTYPES[name]
    return {"total": lambda rows: rows.astype(dtype).cumsum(-1, dtype)[..., -1].astype(rows.dtype)}


def _integer_arithmetic() -> Iterator[Mistake]:
    def dividing(how: Callable[[Array, Array], Array]) -> Changes:
        return {"quotient": how}

    def half_away(total: Array, by: Array) -> Array:
        whole, rest = np.divmod(np.abs(total), np.abs(by))
        return np.asarray((whole + (2 * rest >= np.abs(by))) * np.sign(total) * np.sign(by))

    rule, fix = "pool.integer.1", "sum in int64, and divide that, truncating toward zero"
    yield from mistakes("integer-rounding", "quotient", rule, fix, [
        ("the quotient is rounded down, not toward zero", dividing(np.floor_divide)),
        ("the quotient is rounded to nearest, not cut", dividing(half_away)),
        ("the quotient is rounded to nearest, not cut", dividing(lambda n, by: np.rint(n / by))),
    ])  # fmt: skip
    for real in ("float64", "float32"):
        dtype = DTYPES[real]
        late = dividing(lambda total, by, t=dtype: total.astype(t) / by.astype(t))  # type: ignore[misc]
        early = {**late, "loaded": lambda x, t=dtype: x.astype(t)}
        ways = [(f"integers are averaged in {real}", each) for each in (early, late)]
        yield from mistakes("precision", "integers", rule, fix, ways)
    yield from mistakes("overflow", "sum", rule, fix, [("sums wrap in int32", _summed_in("int32"))])


def average_mistakes(adaptive: bool, integral: bool) -> Iterator[Mistake]:
    yield from _adaptive_divisors() if adaptive else _fixed_divisors()
    fix = ADAPTIVE_DIVISOR_FIX if adaptive else DIVISOR_FIX
    yield from mistakes("divisor", "missing", "pool.divisor.1", fix, [
        ("the sum is not divided", {"divisor": lambda counts, by: divisor(counts, by or 1)}),
        ("the divisor leaves out an axis", {"count": lambda a, start, stop: np.ones_like(start)}),
    ])  # fmt: skip
    if integral:
        yield from _integer_arithmetic()
        return
    ways = [(f"sums are kept in {name}", _summed_in(name)) for name in NARROW[1:]]
    fix = "keep sums in float32 or wider, and round once at the end"
    yield from mistakes("precision", "narrow", "pool.bound.1", fix, ways)
    yield from narrowed_values("precision", "pool.bound.1")


def _by_columns(marked: Array, table: Table) -> Array:
    order = np.arange(marked.shape[-1]).reshape(table.kernel).T.ravel()
    return np.asarray(order[first(marked[..., order])])


def _unset(index: int) -> Changes:
    return {"index": lambda found: np.where(found.is_lowest, index, found.index)}


def _starting_from(summary: str, value: Callable[[DType], float]) -> list[tuple[str, Changes]]:
    """Where no tap beats that value, the index may never be set."""
    start = {"initial": lambda dtype: max(value(dtype), lowest(dtype))}
    return [(summary, {**start, **index}) for index in ({}, _unset(-1), _unset(0))]


def _of_floats(value: float) -> Callable[[DType], float]:
    return lambda dtype: lowest(dtype) if is_integral(dtype) else value


def _values() -> Iterator[Mistake]:
    rule, fix = "pool.max.1", START_FIX
    zero = "the maximum starts from 0, so a window of negative values gives 0"
    tiny = "the maximum starts from the smallest positive float, as FLT_MIN is"
    yield from mistakes("window", "initial", rule, fix, [
        *_starting_from(zero, lambda dtype: 0),
        *_starting_from(tiny, _of_floats(2.0**-126)),
        *_starting_from(tiny, _of_floats(2.0**-1022)),
    ])  # fmt: skip
    finite = "the maximum starts from a finite value, so a window of -inf does not give -inf"
    yield from mistakes("non-finite", "initial", rule, fix, [
        *_starting_from(finite, lambda dtype: value_range(dtype)[0]),
        *_starting_from(finite, _of_floats(value_range(DTYPES["float32"])[0])),
    ])  # fmt: skip
    fix = "skip the taps outside the input, or pad with -inf or the least integer"
    yield from mistakes("border", "zeros", rule, fix, [
        ("the padding takes part in the maximum, as zeros",
         {"zeros": lambda table: table.padding | table.overhang}),
        ("the padding takes part in the maximum, as zeros", {"zeros": lambda table: table.padding}),
        ("the overhang of ceil_mode takes part in the maximum, as zeros",
         {"zeros": lambda table: table.overhang}),
    ])  # fmt: skip

    def leading(nan: Array, read: Array) -> Array:
        return np.asarray(nan & (read.cumsum(axis=-1) == 1))

    def later(marked: Array) -> Array:
        """Whether each tap is marked, or any after it."""
        return np.asarray(marked[..., ::-1].cumsum(axis=-1)[..., ::-1] > 0)

    forgetting = {
        "rivals": lambda nan, read: read & ~later(nan),
        "nans": lambda nan, read: nan & ~later(read & ~nan),
    }
    yield from mistakes("non-finite", "nan", "pool.max.2", NAN_FIX, [
        ("a NaN is passed over, where it should win", {"nans": lambda nan, read: nan & False}),
        ("a NaN wins only as the first tap of its window", {"nans": leading}),
        ("a NaN gives way to the next tap, and the taps before it are forgotten", forgetting),
        ("a NaN wins only where its window has nothing else",
         {"nans": lambda nan, read: nan & (nan == read).all(axis=-1, keepdims=True)}),
    ])  # fmt: skip
    yield from mistakes("mode", "order", rule, "take the greatest value, by its sign too", [
        ("it takes the minimum", {"key": np.negative}),
        ("it takes the value of greatest magnitude", {"key": np.abs}),
    ])  # fmt: skip
    ways = [(f"values are compared in {name}", {"key": through(name)}) for name in NARROW]
    ways.append(("values are compared in float64", {"key": through("float64")}))
    yield from narrowed_values("value-cast", "accuracy.copy.1")
    yield from mistakes("precision", "narrow", rule, "compare values in their own type", ways)


def _flat(pitches: Callable[[Sequence[Axis]], list[int]], padded: bool = False) -> Changes:
    """Indices with these steps along the axes."""

    def reported(found: Winners) -> Array:
        axes, places = found.table.axes, np.unravel_index(found.index.clip(0), found.table.lengths)
        terms = zip(axes, places, pitches(axes), strict=True)
        return np.asarray(sum((at + a.p * padded) * pitch for a, at, pitch in terms))

    return {"reported": reported}


def _row_major(lengths: Sequence[int]) -> list[int]:
    return [math.prod(lengths[at + 1 :]) for at in range(len(lengths))]


def _reports() -> list[Mistake]:
    def offset(planes: Callable[[Winners], Array]) -> Changes:
        return {"reported": lambda w: w.index + planes(w) * math.prod(w.table.lengths)}

    def padded(axes: Sequence[Axis]) -> list[int]:
        return _row_major([a.n + 2 * a.p for a in axes])

    return mistakes("index", "flat", "pool.index.1", INDEX_FIX, [
        ("indices are counted in the padded plane", _flat(padded, padded=True)),
        ("indices step by the lengths of the padded plane", _flat(padded)),
        ("indices are counted within the window", {"reported": lambda w: w.column}),
        ("indices are counted from the start of the whole input", offset(lambda w: w.plane)),
        ("indices are counted from the first channel", offset(lambda w: w.plane % w.channels)),
        ("indices are counted with the channels last",
         {"reported": lambda w: w.index * w.channels + w.plane % w.channels}),
        ("indices are in column-major order",
         _flat(lambda axes: _row_major([a.n for a in axes][::-1])[::-1])),
        ("indices step by the height where the width is meant",
         _flat(lambda axes: _row_major([a.n for a in (*axes[:-2], *axes[:-3:-1])]))),
        ("indices step by the lengths of the output",
         _flat(lambda axes: _row_major([a.m for a in axes]))),
        ("indices have only the place in the row",
         {"reported": lambda w: w.index % w.table.lengths[-1]}),
        ("indices leave out the depth",
         {"reported": lambda w: w.index % math.prod(w.table.lengths[-2:])}),
        ("indices start from 1", {"reported": lambda w: w.index + 1}),
        *((f"indices pass through {name}", {"reported": lambda w, t=name: through(t)(w.index)})
          for name in ("uint8", "int8", "int16", "uint16", *NARROW)),
    ])  # fmt: skip


def _winners() -> Iterator[Mistake]:
    yield from mistakes("index", "tie", "pool.max.1", TIE_FIX, [
        ("of equal maxima it takes the last, not the first", {"tie": lambda marks, _: last(marks)}),
        ("of equal maxima it takes the first in column-major order", {"tie": _by_columns}),
    ])  # fmt: skip
    nans = [("of several NaN it takes the first, not the last", {"nan_tie": first})]
    yield from mistakes("index", "nan", "pool.max.2", TIE_FIX, nans)
    never = "where a window has only -inf or the least integer, its index is never set"
    fix = "start the index from the window's first tap inside the input"
    yield from mistakes("index", "unset", "pool.index.1", fix, [
        (f"{never} and stays 0", _unset(0)),
        (f"{never} and stays -1", _unset(-1)),
    ])  # fmt: skip


def maximum_mistakes(backward: bool) -> Iterator[Mistake]:
    yield from _winners()
    yield from _values()
    if not backward:
        yield from _reports()
        return
    fix = "give all of a window's gradient to its first maximum"
    yield from mistakes("gradient", "tie", "pool.backward.2", fix, [
        ("a window's gradient is split among equal maxima",
         {"shares": lambda chosen, equal: equal / equal.sum(axis=-1, keepdims=True)}),
        ("each of equal maxima gets all of a window's gradient",
         {"shares": lambda chosen, equal: equal}),
    ])  # fmt: skip
