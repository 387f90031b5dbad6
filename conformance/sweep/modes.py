"""What a sweep runs for one pair of numbers, in each of its modes."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from opconform.conformance.cases.case import Case
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES
from opconform.spec.pad import call as pad
from opconform.spec.pad.call import Pad
from opconform.spec.resize import interpolate as resize
from opconform.spec.resize.by_convention import ByConvention
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets import PRESETS, Preset


@dataclass(frozen=True)
class ResizeMode:
    """float32 (1, 1, 2, in) -> (2, out), with as many axes of length 2 as the rank needs."""

    call: Interpolate
    rank: int
    op = "interpolate"

    def cases(self, n: int, m: int) -> list[Case]:
        twos = (2,) * (self.rank - 3)
        return [Case(self.op, "float32", (1, 1, *twos, n), replace(self.call, size=(*twos, m)))]


@dataclass(frozen=True)
class PresetMode:
    """The same, on the last two axes that the preset resizes."""

    preset: Preset
    op = "resize"

    def cases(self, n: int, m: int) -> list[Case]:
        rank = self.preset.ranks[0]
        *_, height, width = self.preset.spatial(rank)
        shape, out = (
            tuple({height: 2, width: length}.get(at, 1) for at in range(rank)) for length in (n, m)
        )
        return [Case(self.op, "float32", shape, ByConvention(self.preset, out))]


@dataclass(frozen=True)
class PadMode:
    """float32 (1, 2, length), padded by the amount before, and then after.

    The other side gets 1 where it can, since a crop matters most to what is read beside it.
    """

    mode: str
    op = "pad"

    def cases(self, n: int, amount: int) -> list[Case]:
        """None for an amount that has no answer."""
        for other in (1, 0) if n > 1 else (0,):
            calls = (Pad((amount, other), self.mode), Pad((other, amount), self.mode))
            cases = [Case(self.op, "float32", (1, 2, n), call) for call in calls]
            if cases[0].ruling.standing in (Standing.VALID, Standing.OPTIONAL):
                return cases
        return []


SweepMode: TypeAlias = ResizeMode | PresetMode | PadMode


def seconds(mode: SweepMode, first: int, limit: int) -> list[int]:
    """The numbers that are paired with this input length."""
    if isinstance(mode, PadMode):
        return [amount for amount in range(-first, limit + 1) if mode.cases(first, amount)]
    return list(range(1, limit + 1))


def _is_valid(mode: SweepMode) -> bool:
    return mode.cases(3, 5)[0].ruling.standing is Standing.VALID


def mode_key(call: Interpolate) -> str:
    optional = call.antialias and call.mode != "lanczos"
    return call.mode + "+corners" * bool(call.align_corners) + "+antialias" * optional


def pytorch_calls() -> Iterator[ResizeMode]:
    """Each of PyTorch's modes with each of its options."""
    flags = (False, True)
    for (name, mode), antialias, corners in itertools.product(resize.MODES.items(), flags, flags):
        call = Interpolate(mode=name, align_corners=corners or None, antialias=antialias)
        swept = ResizeMode(call, 4 if 4 in mode.ranks else mode.ranks[0])
        if _is_valid(swept):
            yield swept


def _preset_modes(name: str) -> Iterator[tuple[str, SweepMode]]:
    """One setting for each convention that the preset lowers a mode to."""
    seen = set()
    for mode in filter(_is_valid, map(PresetMode, PRESETS[name].combinations())):
        preset, case = mode.preset, mode.cases(3, 5)[0]
        lowered = preset.lower(case.shape, case.forward_shape, DTYPES[case.dtype]).convention
        if (key := (preset.mode, replace(lowered.essential(), constant=0))) not in seen:
            seen.add(key)
            yield preset.key, mode


def modes(convention: str | None = None) -> dict[str, SweepMode]:
    """By their keys: a mode's name, and then `+` and each option."""
    if convention:
        return dict(_preset_modes(convention))
    resizes: dict[str, SweepMode] = {mode_key(each.call): each for each in pytorch_calls()}
    return resizes | {name: PadMode(name) for name in pad.MODES}
