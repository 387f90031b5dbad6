"""TensorFlow's ResizeNearestNeighbor and ResizeBilinear, on NHWC (rule preset.tensorflow.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from opconform.spec.dtypes import DType, Shape
from opconform.spec.resize.convention import (
    Convention,
    Coordinate,
    Filter,
    Precision,
    Resize,
    Rounding,
)
from opconform.spec.resize.presets.preset import Preset
from opconform.spec.rules import Refused


@dataclass(frozen=True, kw_only=True)
class TensorFlow(Preset):
    """`tf.image.resize` has half-pixel centres; `tf.compat.v1.image.resize` does not."""

    name = "tensorflow"
    about = "TensorFlow's resize operations"
    choices: ClassVar[Mapping[str, Sequence[Any]]] = {
        "mode": ("nearest", "bilinear"),
        "half_pixel_centers": (True, False),
        "align_corners": (False, True),
    }

    mode: str = "bilinear"
    half_pixel_centers: bool = True
    align_corners: bool = field(default=False, metadata={"short": "corners"})

    def spatial(self, rank: int) -> Sequence[int]:
        return (1, 2)

    def _lower(self, shape: Shape, out: Shape, dtype: DType, backward: bool) -> Resize:
        if self.half_pixel_centers and self.align_corners:
            raise Refused("preset.tensorflow.1", "half-pixel centres exclude aligned corners")
        nearest = self.mode == "nearest"
        centred = Coordinate.CENTRE if nearest else Coordinate.HALF_PIXEL
        chosen = Convention(
            filter=Filter.NEAREST if nearest else Filter.LINEAR,
            coordinate=centred if self.half_pixel_centers else Coordinate.TOP_LEFT,
            corners=self.align_corners,
            precision=Precision.FLOAT32,
            rounding=Rounding.HALF_UP if self.align_corners else Rounding.FLOOR,
        )
        return self._resizing(shape, out, chosen)
