"""The images that both pipelines are run on. Each is made from its size alone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from opconform.spec.caching import shared
from opconform.spec.dtypes import Array


@dataclass(frozen=True)
class Sketch:
    """An image stays clear of 0 and 255, unless it `saturates`.

    Correct uint8 resizes take their axes in either order, and where a filter overshoots those
    levels they clamp unalike. So only a wide image, which they all take alike, goes that far.
    """

    height: int
    width: int
    saturates: bool = False

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def area(self) -> int:
        return self.height * self.width

    @lru_cache(maxsize=40)  # noqa: B019
    def planes(self) -> Array:
        """Stripes along each axis show where a result lies, and noise shows its filter."""
        random, height, width = np.random.default_rng(self.size), *self.size

        def cells(*counts: int) -> Array:
            values = random.integers(-11, 12, (3, *counts), np.int8)
            values = values.take(np.arange(height) * counts[0] // height, axis=1)
            return values.take(np.arange(width) * counts[1] // width, axis=2)

        planes = random.integers(128 - 32, 128 + 33, (3, height, width), np.int16)
        for length, shape in ((height, (-1, 1)), (width, (1, -1))):
            for count in (13, 47, 151, 499):
                stripes = random.integers(-9, 10, count, np.int16)
                planes += stripes[np.arange(length) * count // length].reshape(shape)
        planes += cells(5, 7) * 2 + cells(61, 67) * 2 + cells(293, 307)
        planes = planes.clip(36, 219).astype(np.uint8)
        if self.saturates:
            chosen = random.integers(0, 8, (3, height // 5 + 1, width // 5 + 1))
            chosen = chosen.repeat(5, 1).repeat(5, 2)[:, :height, :width]
            planes[chosen == 0], planes[chosen == 1] = 0, 255
        return shared(planes)


# The first is the one that a pipeline is least likely to refuse, or to leave as it is.
USUAL = (
    Sketch(487, 651),
    Sketch(301, 419, saturates=True),
    Sketch(640, 427),
    Sketch(500, 500),
    Sketch(480, 640),
    Sketch(1559, 2083),
    Sketch(233, 911),
    Sketch(829, 305),
    Sketch(181, 400),
    Sketch(151, 98),
    Sketch(37, 53),
    Sketch(46, 43),
)
