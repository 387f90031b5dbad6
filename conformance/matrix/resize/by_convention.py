"""The cases of resize and its backward: a preset's own options, across sizes and layouts."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple
from functools import cache
from typing import Any

from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw
from opconform.conformance.matrix.pairwise import pairwise
from opconform.conformance.matrix.resize import interpolate_lists as lists
from opconform.conformance.matrix.resize.ties import tie_pairs
from opconform.conformance.matrix.resize.variant import RATIOS, Pair
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES, is_integral
from opconform.spec.resize.by_convention import CONVENTIONS, AnyConvention, ByConvention
from opconform.spec.resize.convention import (
    BOXES,
    WORDED,
    Convention,
    Coordinate,
    Filter,
    Integer,
    Order,
    Single,
)
from opconform.spec.resize.presets import PRESETS
from opconform.spec.resize.presets.preset import NOT_MODELLED
from opconform.spec.rules import Refused

# One dtype for each way of loading, summing and storing.
_CUSTOM_DTYPES = ("float32", "float64", "bfloat16", "complex64", "uint8", "int16")
_CUSTOM_RANKS = (4, 1, 2, 3, 5)
_REFUSALS_PER_REASON = 6


def _custom(draw: Draw, filter: str) -> list[AnyConvention]:
    """Every pair of values of a Convention's fields that fits the dtype."""
    unfit: set[str] = {Single.NAN} if not draw.is_float else set()
    if draw.cell.dtype != "uint8":
        unfit |= {Integer.FIXED_POINT, Integer.FIXED_22}
    choices: dict[str, Sequence[Any]] = {
        **{name: [word for word in kind if word not in unfit] for name, kind in WORDED.items()},
        "filter": [filter],
        "corners": (False, True),
        "antialias": (False, True),
        "cubic_a": (-0.75, -0.5),
        "lobes": (2, 3),
        "constant": (0, 7),
    }
    if filter in BOXES:
        choices |= {"coordinate": [Coordinate.HALF_PIXEL], "corners": [False]}
    return [Convention(**row) for row in pairwise(choices, draw.rng)]


def _resized(convention: AnyConvention, rank: int) -> Sequence[int]:
    return range(rank) if isinstance(convention, Convention) else convention.spatial(rank)


def _refusal(convention: AnyConvention, rank: int, dtype: str) -> Refused | None:
    out = tuple(5 if at in _resized(convention, rank) else 3 for at in range(rank))
    try:
        convention.lower((3,) * rank, out, DTYPES[dtype])
    except Refused as refusal:
        return refusal
    return None


@cache
def _conventions(
    name: str, mode: str, dtype: str
) -> tuple[list[AnyConvention], list[list[AnyConvention]]]:
    """Those that can enlarge; and by reason, the refused ones one field away from those."""
    preset = PRESETS[name]
    every: list[AnyConvention] = [each for each in preset.combinations() if each.mode == mode]
    outcomes = [(each, _refusal(each, preset.ranks[0], dtype)) for each in every]
    valid = [each for each, refusal in outcomes if refusal is None]
    near = {
        (at, fields[:at], fields[at + 1 :])
        for fields in map(astuple, valid or every[:1])
        for at in range(len(fields))
    }
    refused = defaultdict(list)
    for each, refusal in outcomes:
        if refusal and refusal.rule != NOT_MODELLED:
            fields = astuple(each)
            if any((at, fields[:at], fields[at + 1 :]) in near for at in range(len(fields))):
                refused[refusal.reason].append(each)
    return valid, list(refused.values())


class _Maker:
    """Makes a cell's cases, taking its conventions in turn."""

    def __init__(self, draw: Draw, conventions: list[AnyConvention], ranks: Sequence[int]) -> None:
        self.draw, self.ranks = draw, ranks
        self._conventions = itertools.cycle(draw.rng.sample(conventions, len(conventions)))
        self.count = len(conventions)

    def case(
        self,
        pair: Pair,
        others: str = "grow",
        which: int | None = None,
        rank: int | None = None,
        **details: Any,
    ) -> Case:
        """The pair on one resized axis, and small pairs on the others."""
        draw, convention = self.draw, next(self._conventions)
        rank = rank or draw.pick(self.ranks)
        resized = _resized(convention, rank)
        small = (2, 3) if len(resized) > 2 or max(pair) > 300 else (3, 4, 5)
        pairs = [(n, n) for n in draw.distinct(rank, 1, 3 if rank > 2 else 4)]
        for at in resized:
            n = draw.pick(small)
            pairs[at] = {
                "grow": (n, n + draw.between(1, 2)),
                "shrink": (n + 1, n),
                "double": (n, 2 * n),
                "half": (2 * n, n),
            }.get(others, (n, n))
        pairs[draw.pick(resized) if which is None else resized[-1 - which % len(resized)]] = pair
        shape, out = zip(*pairs, strict=True)
        return draw.case(shape, ByConvention(convention, out), **details)

    def bare(self, pair: Pair, channels: int = 1, **details: Any) -> Case:
        """The pair on each resized axis, or if it is long on the last alone.

        The last of the other axes has the channels, and the rest have length 1.
        """
        convention, rank = next(self._conventions), self.ranks[0]
        # A convention that resizes any axis is given an image.
        resized = list(_resized(convention, rank))[-2:]
        pairs = dict.fromkeys(resized if max(pair) < 10 else resized[-1:], pair)
        if others := [at for at in range(rank) if at not in resized]:
            pairs[others[-1]] = channels, channels
        shape, out = zip(*(pairs.get(at, (1, 1)) for at in range(rank)), strict=True)
        return self.draw.case(shape, ByConvention(convention, out), **details)


def _geometry(make: _Maker) -> Iterator[Case]:
    choices: dict[str, Sequence[Any]] = {
        "layout": axes.LAYOUTS,
        "ratio": tuple(RATIOS),
        "which": (0, 1, 2, 3),
        "rank": make.ranks,
        "others": ("grow", "shrink", "same"),
        "data": ("noise", "wide" if make.draw.is_float else "contrast"),
        "out": axes.OUTS,
    }
    for row in make.draw.rows(choices, 3):
        yield make.case(RATIOS[row.pop("ratio")](make.draw, 12), **row)


def _each_convention(make: _Maker) -> Iterator[Case]:
    """Every convention grows and shrinks on plain data, whatever the other blocks gave it.

    In float32 it also doubles and halves every axis at once, where fast paths live.
    """
    ratios = ["grow", "shrink"]
    if make.draw.is_main:
        ratios += ["double", "half"]
    for ratio in ratios:
        for _ in range(make.count):
            yield make.case(RATIOS[ratio](make.draw, 12), ratio)


def _pairs(make: _Maker) -> Iterator[Case]:
    """Short lengths, where roundings tie and borders meet; and where arithmetic picks the index."""
    pairs = [(n, m) for n in range(1, 9) for m in range(1, 9)]
    if "nearest" in make.draw.cell.mode:
        ties = tie_pairs("nearest") + tie_pairs("nearest-exact")
        pairs += [pair for kind in ties for pair in kind[:6]]
    for n, m in make.draw.share(pairs, 4):
        yield make.case((n, m), "grow" if n < m else "shrink")


def _values(make: _Maker) -> Iterator[Case]:
    kinds = ["constant", "index", "contrast"]
    if make.draw.is_float:
        kinds += ["large", "tiny"]
    for data, ratio in itertools.product(kinds, ("grow", "shrink")):
        yield make.case(RATIOS[ratio](make.draw, 12), ratio, data=data)
    yield make.case(RATIOS["grow"](make.draw, 12), after="data")


def _long(make: _Maker) -> Iterator[Case]:
    """Vector tails, coordinates that a narrow type cannot hold, and CUDA's grid limit."""
    for length in make.draw.share(axes.TAILS, 4):
        yield make.case((max(length * 2 // 3, 2), length), layout=make.draw.pick(axes.OFFSETS))
    yield make.case((2500, 3001), "same")
    if make.draw.is_main and not make.draw.round:
        yield make.case((251, axes.LAUNCH[-1]), "same", rank=min(make.ranks))


def _has_no_running_sum(case: Case) -> bool:
    assert isinstance(case.call, ByConvention)
    return getattr(case.call.convention, "order", None) != Order.RUNNING


def _narrow(make: _Maker) -> Iterator[Case]:
    """The faults of narrow.py: fixed point, fixed buffers, overflow, repeats and stray reads."""
    draw, rank = make.draw, min(make.ranks)
    for which in (0, 1):
        for pair in lists.MEDIUM:
            yield make.case(pair, "same", which, rank)
        long, short = lists.WINDOWS[-1 - which]
        yield make.case((long, short), "same", rank=rank, data="slope")
    if draw.backward:
        yield make.case(lists.WINDOWS[-1][::-1], "same", rank=rank, data="slope")
    if draw.is_main and not (draw.round or draw.backward):
        # So long a running sum drifts right out of the input, where no convention has a meaning.
        longest = (make.bare(lists.PAST_32_BITS) for _ in range(make.count))
        yield from itertools.islice(filter(_has_no_running_sum, longest), 1)
    yield make.bare((2, 3), axes.COUNTS[-1])
    yield make.case(RATIOS["grow"](draw, 6), after="same")
    for page, layout in axes.AT_PAGES:
        yield make.bare((2, 3), 3, layout=layout, out=layout, page=page)


_BLOCKS: tuple[Callable[[_Maker], Iterator[Case]], ...] = (
    _geometry,
    _each_convention,
    _pairs,
    _values,
    _long,
)


def cells(name: str) -> Iterator[Cell]:
    """Those of one convention."""
    preset = PRESETS.get(name)
    modes = preset.choices["mode"] if preset else [each.value for each in Filter]
    dtypes = preset.dtypes + preset.refused_dtypes if preset else _CUSTOM_DTYPES
    for mode, dtype in itertools.product(modes, dtypes):
        yield Cell("resize", f"{name}/{mode}", dtype)
        if not is_integral(DTYPES[dtype]):
            yield Cell("resize_backward", f"{name}/{mode}", dtype)


def _options(draw: Draw) -> tuple[list[AnyConvention], list[list[AnyConvention]], Sequence[int]]:
    """The cell's valid conventions, its refused ones by reason, and its ranks."""
    name, _, mode = draw.cell.mode.partition("/")
    if name in PRESETS:
        return *_conventions(name, mode, draw.cell.dtype), CONVENTIONS[name].ranks
    return _custom(draw, mode), [], _CUSTOM_RANKS


def valid_conventions(draw: Draw) -> tuple[list[AnyConvention], Sequence[int]]:
    """Those of the cell, and the ranks that they take."""
    valid, _, ranks = _options(draw)
    return valid, ranks


def narrow_cases(draw: Draw) -> Iterator[Case]:
    """Those of the second edition."""
    valid, ranks = valid_conventions(draw)
    drawn = _narrow(_Maker(draw, valid, ranks)) if valid else ()
    return (case for case in drawn if case.ruling.standing is not Standing.UNDEFINED)


def cases(draw: Draw) -> Iterator[Case]:
    valid, refused, ranks = _options(draw)
    drawn: list[Case] = []
    if valid:
        make = _Maker(draw, valid, ranks)
        drawn += (case for block in _BLOCKS for case in block(make))
    for alike in refused:
        make = _Maker(draw, alike, ranks)
        drawn += (make.case((3, 5)) for _ in range(_REFUSALS_PER_REASON))
    return (case for case in drawn if case.ruling.standing is not Standing.UNDEFINED)
