"""The conventions that data may be traced to: PyTorch's calls, and every preset's options."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any

from opconform.conformance.sweep.resize.lengths import mode_key, pytorch_calls
from opconform.spec.dtypes import DTYPES, DType, Shape, is_integral, name_of
from opconform.spec.resize.convention import Convention, Coordinate, Filter, Order, Resize, Rounding
from opconform.spec.resize.interpolate import MODES, Interpolate
from opconform.spec.resize.presets import PRESETS, Preset
from opconform.spec.rules import Refused

_SCALES_PER_AXIS = 6
_EXACT = Convention(filter=Filter.NEAREST, coordinate=Coordinate.TOP_LEFT, order=Order.PRODUCT)
_BARE = {
    "nearest in exact integers": _EXACT,
    "nearest-exact in exact integers": replace(_EXACT, coordinate=Coordinate.CENTRE),
    "nearest with aligned corners, halves up": replace(
        _EXACT, corners=True, rounding=Rounding.HALF_UP
    ),
    "nearest with aligned corners, halves to even": replace(
        _EXACT, corners=True, rounding=Rounding.HALF_EVEN
    ),
}


@dataclass(frozen=True)
class Candidate:
    name: str
    how: Interpolate | Preset | Convention

    def _frame(self, count: int) -> tuple[int, Sequence[int]]:
        """A rank that it takes, and the axes that it resizes there: at least `count`."""
        how = self.how
        if isinstance(how, Convention):
            return count, range(count)
        ranks = MODES[how.mode].ranks if isinstance(how, Interpolate) else how.ranks
        for rank in ranks:
            resized = range(2, rank) if isinstance(how, Interpolate) else how.spatial(rank)
            if len(resized) >= count:
                return rank, resized
        raise Refused("convention.shape.1", f"{self.name} does not resize {count} axes")

    def call(self, sizes: Shape) -> Interpolate:
        """PyTorch's call for these output lengths. An axis that the mode adds has length 1."""
        assert isinstance(self.how, Interpolate)
        added = len(self._frame(len(sizes))[1]) - len(sizes)
        if isinstance(self.how.scale_factor, tuple):
            return replace(self.how, scale_factor=(1.0,) * added + self.how.scale_factor)
        return replace(self.how, size=(1,) * added + sizes)

    def plan(self, shape: Shape, out: Shape, dtype: DType) -> Resize | None:
        """For arrays of (planes, resized axes...). None if it refuses these sizes."""
        count = len(shape) - 1
        try:
            rank, resized = self._frame(count)
            places = list(resized)[-count:]
            # A preset may treat an axis of length 1 apart, so its other resized axes get 2.
            filler = 1 if isinstance(self.how, Interpolate) else 2
            own, own_out = (
                tuple(
                    dict(zip(places, each[1:], strict=True)).get(at, filler if at in resized else 1)
                    for at in range(rank)
                )
                for each in (shape, out)
            )
            if isinstance(self.how, Interpolate):
                plan = self.call(out[1:]).lower(own, dtype)
            else:
                plan = self.how.lower(own, own_out, dtype)
        except Refused:
            return None
        axes = tuple((places.index(at) + 1, axis) for at, axis in plan.axes if at in places)
        return replace(plan, out_shape=out, axes=axes)


def keywords(call: Interpolate) -> dict[str, Any]:
    """As `torch.nn.functional.interpolate` takes them, and as JSON holds them."""
    given = {name: getattr(call, name) for name in ("size", "scale_factor") if getattr(call, name)}
    options: dict[str, Any] = {name: list(value) for name, value in given.items()}
    options["mode"] = call.mode
    if MODES[call.mode].interpolates:
        options["align_corners"] = bool(call.align_corners)
    return options | ({"antialias": True} if call.antialias else {})


def _pytorch(count: int) -> Iterator[Interpolate]:
    for each in pytorch_calls():
        call, ranks = each.call, MODES[each.call.mode].ranks
        # A signal can go through the modes that only images have, as an image of one row.
        only_images = count == 1 and ranks == (4,) and (call.mode != "bilinear" or call.antialias)
        if count + 2 in ranks or only_images:
            yield call


def _of_preset(preset: type[Preset], dtype: DType) -> Iterator[Candidate]:
    """One for each convention. Those that need an unknown number, or fit anything, are left out."""
    seen = set()
    for options in preset.combinations():
        if getattr(options, "constant", 0) or getattr(options, "border", "") == "undefined":
            continue
        candidate = Candidate(f"{preset.name} {options.key}", options)
        plans = [candidate.plan((1, n, n), (1, m, m), dtype) for n, m in ((3, 5), (5, 3))]
        essence = tuple(
            each and each.convention.essential(integers=is_integral(dtype)) for each in plans
        )
        if any(plans) and (options.mode, essence) not in seen:
            seen.add((options.mode, essence))
            yield candidate


@cache
def candidates(count: int, dtype: DType) -> list[Candidate]:
    """For this many resized axes, PyTorch's first."""
    found = [Candidate(f"pytorch {mode_key(call)}", call) for call in _pytorch(count)]
    for preset in PRESETS.values():
        stored = dtype if name_of(dtype) in preset.dtypes else DTYPES["float32"]
        copies_only = is_integral(dtype) and stored != dtype
        own = _of_preset(preset, stored)
        found += (each for each in own if not copies_only or "nearest" in each.how.mode)
    return found + [Candidate(name, convention) for name, convention in _BARE.items()]


def _plain_scales(n: int, m: int) -> list[float]:
    """The shortest decimals, and simplest fractions, that take a length of n to m."""
    found = []
    for denominator in (1, 2, 10, 4, 3, 20, 100, 8, 1000):
        first = math.ceil(Fraction(m * denominator, n))
        found += [k / denominator for k in range(first, first + _SCALES_PER_AXIS)]
    return [scale for scale in dict.fromkeys(found) if int(n * scale) == m]


def by_scale(shape: Shape, out: Shape) -> list[Candidate]:
    """PyTorch's calls with a scale factor whose product with the length is not whole."""
    each_axis = [_plain_scales(n, m) for n, m in zip(shape[1:], out[1:], strict=True)]
    common = [s for s in each_axis[0] if all(s in other for other in each_axis)]
    tried = [(scale,) * len(each_axis) for scale in common[: 3 * _SCALES_PER_AXIS]]
    tried += itertools.product(
        *(scales[: _SCALES_PER_AXIS // len(each_axis)] for scales in each_axis)
    )
    return [
        Candidate(
            f"pytorch {mode_key(call)} by scale {', '.join(f'{s:g}' for s in scales)}",
            replace(call, scale_factor=scales),
        )
        for scales in dict.fromkeys(tried)
        for call in _pytorch(len(each_axis))
        if not call.align_corners and call.mode != "area"
    ]
