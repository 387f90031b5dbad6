"""The sweep of grid_sample: every length with the coordinates at which kernels part."""

import itertools
import math
from dataclasses import dataclass, replace

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.data import POINT_REACH, POINT_STEPS
from opconform.conformance.judging.calls import SEEDS_APART
from opconform.conformance.sweep.mode import PLAIN, Pairing, SweepMode, Variant
from opconform.spec.grid.call import MODES, PADDING_MODES, GridSample
from opconform.spec.operator import Operand

# The point is given this often, to fill a vector of a kernel's and to leave a tail.
_COPIES = 17
# A grid value of 0 is the middle pixel of such an axis, with or without aligned corners.
_OTHER_LENGTH = 3
# In pixels outward from the centre of an edge pixel: wherever a cubic's taps cross the border.
_NEAR_THE_BORDER = (-1.25, -0.75, -0.25, 0.25, 0.75, 1.25, 1.75)


@dataclass(frozen=True)
class GridMode(SweepMode):
    """The second number of a pair is a grid value, in steps of 1 / POINT_STEPS.

    Such values give an exact coordinate in any order of arithmetic, so a tie is one for all.
    """

    mode: str
    padding_mode: str
    corners: bool
    variant: Variant = PLAIN
    op = "grid_sample"
    groups = ("grid_sample",)
    pairing = Pairing(
        "grid value",
        " at ",
        spell=lambda steps: f"{steps / POINT_STEPS:.7g}",
        legend='"4 at -0.5" is length 4, sampled at the grid value -0.5.',
    )

    def cases(self, n: int, steps: int) -> list[Case]:
        variant, dims = self.variant, self.variant.dims or 2
        shape = (1, 2, *variant.along(dims, n, _OTHER_LENGTH))
        grid = Operand((*[1] * dims, _COPIES, dims), data="point")
        # A grid's last axis has the width first. The seed of the second operand names the point.
        values = 2 * POINT_REACH + 1
        seed = (variant.place * values + steps + POINT_REACH - SEEDS_APART) % (dims * values)
        call = GridSample(grid, self.mode, self.padding_mode, self.corners)
        return [Case(self.op, variant.dtype, shape, call, seed=seed)]

    def seconds(self, first: int, limit: int) -> list[int]:
        """Those on a pixel's centre or half way between two, and those around each border."""
        span = first - 1 if self.corners else first
        apart = POINT_STEPS // math.gcd(max(span, 1), POINT_STEPS)
        exact = range(-POINT_REACH, POINT_REACH + 1, apart)
        near = [POINT_STEPS - 1, POINT_STEPS + 1]
        for pixels in _NEAR_THE_BORDER if span else ():
            near.append(round((first - 1 + 2 * pixels) / span * POINT_STEPS))
        within = [steps for steps in near if abs(steps) <= POINT_REACH]
        return sorted({*exact, *within, *(-steps for steps in within)})

    def varied(self, variant: Variant) -> SweepMode | None:
        fitted = variant.fitted((2, 3))
        return replace(self, variant=fitted) if fitted else None


def modes() -> dict[str, SweepMode]:
    found: dict[str, SweepMode] = {}
    for mode, padding_mode, corners in itertools.product(MODES, PADDING_MODES, (False, True)):
        words = [f"grid_sample/{mode}"]
        if padding_mode != "zeros":
            words.append(padding_mode)
        if corners:
            words.append("corners")
        found["+".join(words)] = GridMode(mode, padding_mode, corners)
    return found
