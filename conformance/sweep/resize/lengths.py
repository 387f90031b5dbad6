"""What a sweep runs for one input and output length, in PyTorch's modes and in the presets'."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.sweep.mode import PLAIN, SweepMode, Variant
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES
from opconform.spec.resize import interpolate as resize
from opconform.spec.resize.by_convention import ByConvention
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets import PRESETS, Preset

# Longer than any sweep goes, so that every pair differs from it in both its lengths.
_UNSWEPT = 4099, 4111


@dataclass(frozen=True)
class ResizeMode(SweepMode):
    """(1, 1, 2, in) -> (2, out), with as many axes of length 2 as the rank needs."""

    call: Interpolate
    rank: int
    variant: Variant = PLAIN
    op = "interpolate"

    @property
    def copies(self) -> bool:
        return "nearest" in self.call.mode

    def requests(self, n: int, m: int) -> list[dict[str, Any]]:
        """The options that ask for the output length.

        One scale is the ratio of the lengths, whose product with `n` may fall a hair short of `m`.
        With the other, that product is not whole, so the step is not the ratio of the lengths.
        """
        along, dims = self.variant.along, self.rank - 2
        if not self.variant.scales:
            return [{"size": along(dims, m, 2)}]
        scales = (scale for scale in (m / n, (m + 0.5) / n) if n * scale >= 1)
        return [{"scale_factor": along(dims, scale, 1.0)} for scale in scales]

    def case(self, n: int, request: dict[str, Any], data: str) -> Case:
        shape = (1, 1, *self.variant.along(self.rank - 2, n, 2))
        return Case(self.op, self.variant.dtype, shape, replace(self.call, **request), data=data)

    def cases(self, n: int, m: int) -> list[Case]:
        kinds = self.variant.copied_data if self.copies else ("noise",)
        return [self.case(n, request, data) for data in kinds for request in self.requests(n, m)]

    def example(self) -> Case | None:
        """A scale is a constant of the graph, and so is the window that area is exported as."""
        if self.variant.scales or self.call.mode == "area":
            return None
        return self.cases(*_UNSWEPT)[0]

    def varied(self, variant: Variant) -> SweepMode | None:
        ranks = (self.rank, *resize.MODES[self.call.mode].ranks)
        fitted = variant.fitted((rank - 2 for rank in ranks), has_scales=True)
        return ResizeMode(self.call, (fitted.dims or 0) + 2, fitted) if fitted else None


@dataclass(frozen=True)
class PresetMode(SweepMode):
    """The same, on the last axes that the preset resizes."""

    preset: Preset
    variant: Variant = PLAIN
    op = "resize"

    def cases(self, n: int, m: int) -> list[Case]:
        variant = self.variant
        rank = variant.dims + 2 if variant.dims else self.preset.ranks[0]
        spatial = self.preset.spatial(rank)
        twos, swept = dict.fromkeys(spatial[-2:], 2), spatial[-1 - variant.place]
        shape, out = (
            tuple((twos | {swept: length}).get(at, 1) for at in range(rank)) for length in (n, m)
        )
        kinds = variant.copied_data if "nearest" in self.preset.mode else ("noise",)
        call = ByConvention(self.preset, out)
        return [Case(self.op, variant.dtype, shape, call, data=data) for data in kinds]

    def varied(self, variant: Variant) -> SweepMode | None:
        if (variant.axis, variant.dims) == (PLAIN.axis, None):
            return replace(self, variant=replace(variant, scales=False))
        ranks = (r for r in self.preset.ranks if len(self.preset.spatial(r)) > variant.place)
        fitted = variant.fitted(rank - 2 for rank in ranks)
        return replace(self, variant=fitted) if fitted else None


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


def preset_modes(name: str, dtype: str) -> dict[str, SweepMode]:
    """One choice of options for each convention that the preset lowers a mode to."""
    seen, found = set(), dict[str, SweepMode]()
    every = (PresetMode(each, Variant(dtype=dtype)) for each in PRESETS[name].combinations())
    for mode in filter(_is_valid, every):
        preset, case = mode.preset, mode.cases(3, 5)[0]
        lowered = preset.lower(case.shape, case.forward_shape, DTYPES[case.dtype]).convention
        if (key := (preset.mode, replace(lowered.essential(), constant=0))) not in seen:
            seen.add(key)
            found[preset.key] = mode
    return found
