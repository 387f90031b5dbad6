"""What a sweep runs for one input and output length, in PyTorch's modes and in the presets'."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from opconform.conformance.cases.case import Case
from opconform.conformance.sweep.mode import SweepMode
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES
from opconform.spec.resize import interpolate as resize
from opconform.spec.resize.by_convention import ByConvention
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets import PRESETS, Preset


@dataclass(frozen=True)
class ResizeMode(SweepMode):
    """float32 (1, 1, 2, in) -> (2, out), with as many axes of length 2 as the rank needs."""

    call: Interpolate
    rank: int
    op = "interpolate"

    def cases(self, n: int, m: int) -> list[Case]:
        twos = (2,) * (self.rank - 3)
        return [Case(self.op, "float32", (1, 1, *twos, n), replace(self.call, size=(*twos, m)))]


@dataclass(frozen=True)
class PresetMode(SweepMode):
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


def _is_valid(mode: SweepMode) -> bool:
    return mode.cases(3, 5)[0].ruling.standing is Standing.VALID


def mode_key(call: Interpolate, name: str = "") -> str:
    """The mode's name, or this one, and then `+` and each option that the mode can do without."""
    words = [name or call.mode]
    if call.align_corners:
        words.append("corners")
    if call.antialias and call.mode != "lanczos":
        words.append("antialias")
    return "+".join(words)


def pytorch_calls() -> Iterator[ResizeMode]:
    """Each of PyTorch's modes with each of its options."""
    flags = (False, True)
    for (name, mode), antialias, corners in itertools.product(resize.MODES.items(), flags, flags):
        call = Interpolate(mode=name, align_corners=corners or None, antialias=antialias)
        swept = ResizeMode(call, 4 if 4 in mode.ranks else mode.ranks[0])
        if _is_valid(swept):
            yield swept


def preset_modes(name: str) -> dict[str, SweepMode]:
    """One choice of options for each convention that the preset lowers a mode to."""
    seen, found = set(), dict[str, SweepMode]()
    for mode in filter(_is_valid, map(PresetMode, PRESETS[name].combinations())):
        preset, case = mode.preset, mode.cases(3, 5)[0]
        lowered = preset.lower(case.shape, case.forward_shape, DTYPES[case.dtype]).convention
        if (key := (preset.mode, replace(lowered.essential(), constant=0))) not in seen:
            seen.add(key)
            found[preset.key] = mode
    return found
