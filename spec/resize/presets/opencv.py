"""cv2.resize on an image of (height, width) or (height, width, channels) (rule preset.opencv.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from opconform.spec.dtypes import DType, Shape
from opconform.spec.resize.convention import (
    Border,
    Convention,
    Coordinate,
    Filter,
    Order,
    Resize,
)
from opconform.spec.resize.presets.preset import Preset, not_modelled

_MODES = {
    "nearest": Convention(
        filter=Filter.NEAREST, coordinate=Coordinate.TOP_LEFT, order=Order.RECIPROCAL
    ),
    "nearest-exact": Convention(
        filter=Filter.NEAREST, coordinate=Coordinate.CENTRE, order=Order.RUNNING
    ),
    "linear": Convention(filter=Filter.LINEAR),
    "cubic": Convention(filter=Filter.CUBIC),
    "lanczos4": Convention(filter=Filter.LANCZOS, lobes=4),
    "area": Convention(filter=Filter.COVERAGE, border=Border.DROP),
}


def _slips(n: int, m: int) -> bool:
    """Whether a source index rounds to one too few, so that its neighbour's weight 1 wraps to 0."""
    if m <= n:
        return False
    i, growth = np.arange(m), m / n
    weight = i + 1 - (np.floor(i * (1 / growth)) + 1) * growth
    return bool((weight.astype(np.float32) >= 1).any())


@dataclass(frozen=True, kw_only=True)
class OpenCv(Preset):
    name = "opencv"
    about = "OpenCV's resize"
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {"mode": tuple(_MODES)}
    dtypes = ("float32", "uint8")
    ranks = (3, 2)

    mode: str = "linear"

    def spatial(self, rank: int) -> Sequence[int]:
        return (0, 1)

    def _lower(self, shape: Shape, out: Shape, dtype: DType, backward: bool) -> Resize:
        plan = self._resizing(shape, out, _MODES[self.mode])
        if self.mode == "area" and (out[0] - shape[0]) * (out[1] - shape[1]) < 0:
            raise not_modelled("area that shrinks one axis and grows the other")
        if self.mode == "area" and any(map(_slips, shape[:2], out[:2])):
            raise not_modelled("an enlargement by area in which rounding picks the wrong source")
        return plan
