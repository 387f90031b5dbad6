"""The steps of an image pipeline, and what they make of an image.

Images are planes of (channels, height, width), in levels from 0 to 255.
"""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np

from opconform.conformance.identify import excerpts
from opconform.conformance.identify.pipeline.layouts import Layout
from opconform.spec.dtypes import Array
from opconform.spec.resize.convention import Axis, Convention, Integer
from opconform.spec.resize.taps import coordinates, filter_taps, fixed_point, taps
from opconform.spec.taps import Table

# The weights of red, green and blue in the grey of Pillow, OpenCV and torchvision.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Rounds(StrEnum):
    NEVER = "never"
    ONCE = "once"
    EACH_AXIS = "after each axis"


class Overflow(StrEnum):
    """What becomes of a value that a filter has taken outside 0 to 255."""

    KEPT = "kept"
    CLAMPED = "clamped"
    WRAPPED = "wrapped"


@dataclass(frozen=True)
class Arithmetic:
    """Correct resizes differ in the last two fields, so those are no part of a comparison."""

    rounds: Rounds
    overflow: Overflow = Overflow.CLAMPED
    truncates: bool = False
    weights: Integer = field(default=Integer.LOOSE, compare=False)
    height_first: bool = field(default=False, compare=False)

    def store(self, y: Array) -> Array:
        """In place."""
        if self.truncates:
            np.trunc(y + 1e-6, out=y)
        elif self.rounds is Rounds.EACH_AXIS and self.weights is Integer.LOOSE:
            np.rint(y, out=y)
        elif self.rounds is not Rounds.NEVER:
            np.floor(np.add(y, 0.5, out=y), out=y)
        if self.overflow is Overflow.WRAPPED:
            np.mod(y, 256, out=y)
        elif self.overflow is Overflow.CLAMPED:
            np.clip(y, 0, 255, out=y)
        return y

    def resize(self, planes: Array, rows: Table, columns: Table) -> Array:
        passes = [(1, rows), (2, columns)]
        if self.rounds is Rounds.EACH_AXIS and not self.height_first:
            passes.reverse()
        for number, (position, table) in enumerate(passes):
            if self.weights is not Integer.LOOSE:
                limit = 2**15 if self.weights is Integer.FIXED_POINT else 2**31
                table = replace(table, weight=fixed_point(table.weight, limit))
            planes = excerpts.apply(table, planes, position)
            if number or self.rounds is Rounds.EACH_AXIS:
                self.store(planes)
        return planes


FLOAT = Arithmetic(Rounds.NEVER, Overflow.KEPT)
CLAMPED = Arithmetic(Rounds.NEVER)
ONCE = Arithmetic(Rounds.ONCE)
PILLOW = Arithmetic(Rounds.EACH_AXIS, weights=Integer.FIXED_22)
PYTORCH = Arithmetic(Rounds.EACH_AXIS, weights=Integer.FIXED_POINT)
# The likelier first.
ARITHMETICS = (
    PILLOW,
    PYTORCH,
    replace(PILLOW, height_first=True),
    ONCE,
    FLOAT,
    CLAMPED,
    Arithmetic(Rounds.ONCE, truncates=True),
    Arithmetic(Rounds.ONCE, Overflow.KEPT),
    Arithmetic(Rounds.EACH_AXIS),
    Arithmetic(Rounds.EACH_AXIS, height_first=True),
    Arithmetic(Rounds.EACH_AXIS, truncates=True),
    Arithmetic(Rounds.EACH_AXIS, truncates=True, height_first=True),
    Arithmetic(Rounds.ONCE, Overflow.WRAPPED),
    Arithmetic(Rounds.ONCE, Overflow.WRAPPED, truncates=True),
)


@dataclass(frozen=True)
class Span:
    """One axis. `length` pixels of the image's `source`, from `start`, are resized to `resized`.

    The result is `size` of those, from `offset`. A range that reaches outside is padded.
    `scale` is a scale factor whose inverse is the step. Where `is_box`, the first range may lie
    between pixels, and taps read past its ends, as with Pillow's `box`.
    """

    source: int
    start: float
    length: float
    resized: int
    offset: int
    size: int
    scale: float | None = None
    is_box: bool = False

    @property
    def is_whole(self) -> bool:
        """Whether the resize is given just the image."""
        return (self.start, self.length) == (0, self.source)

    @property
    def content(self) -> range:
        """The outputs that come from the resize."""
        return range(max(-self.offset, 0), min(self.resized - self.offset, self.size))

    @property
    def margins(self) -> tuple[int, int]:
        """The padding after the resize."""
        return self.content.start, self.size - self.content.stop

    @property
    def early_margins(self) -> tuple[int, int]:
        """The padding before the resize."""
        if self.is_box:
            return 0, 0
        return int(max(-self.start, 0)), int(max(self.start + self.length - self.source, 0))

    def table(self, convention: Convention, outputs: Array) -> Table:
        """For these outputs. Indices count from the image's first pixel, and may lie outside."""
        if self.is_box:
            axis = Axis(self.source, self.resized, convention, self.resized / self.length)
            whole, first = filter_taps(axis, coordinates(axis) + self.start).table, 0
        else:
            axis = Axis(int(self.length), self.resized, convention, self.scale)
            whole, first = taps(axis).table, int(self.start)
        rows = (outputs + self.offset).clip(0, self.resized - 1)
        index = whole.index[rows] - axis.margin
        inside = index.clip(0, axis.in_size - 1)
        return Table(self.source, inside + first, whole.weight[rows] * (inside == index))


@dataclass(frozen=True)
class Padding:
    """`mode` is NumPy's. A constant has a level for each channel of the result."""

    mode: str = "constant"
    levels: tuple[float, ...] = ()

    def around(self, planes: Array, rows: tuple[int, int], columns: tuple[int, int]) -> Array:
        if not any(rows + columns):
            return planes
        mode: Any = self.mode
        if mode != "constant":
            return np.asarray(np.pad(planes, [(0, 0), rows, columns], mode))
        count, height, width = planes.shape
        padded = np.empty((count, height + sum(rows), width + sum(columns)))
        padded[:] = np.reshape(self.levels or 0.0, (-1, 1, 1))
        padded[:, rows[0] : rows[0] + height, columns[0] : columns[0] + width] = planes
        return padded


def grey(planes: Array) -> Array:
    mixed = np.tensordot(_LUMA, planes, 1)[None]
    return np.floor(mixed + 0.5).astype(np.uint8) if planes.dtype == np.uint8 else mixed


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """Channel c of the result is `scale[c] * level + offset[c]`, of the image's `channels[c]`.

    `measured` has the tables of a filter that no convention describes. `convention` is then
    only the nearest.
    """

    rows: Span
    columns: Span
    convention: Convention
    arithmetic: Arithmetic = CLAMPED
    measured: tuple[Table, Table] | None = None
    padding: Padding | None = None
    layout: Layout
    is_grey: bool = False
    channels: tuple[int, ...] = ()
    scale: tuple[float, ...] = ()
    offset: tuple[float, ...] = ()

    @property
    def spans(self) -> tuple[Span, Span]:
        return self.rows, self.columns

    @property
    def resized(self) -> tuple[int, int]:
        return self.rows.resized, self.columns.resized

    @property
    def pads(self) -> bool:
        return any(any(span.margins + span.early_margins) for span in self.spans)

    def tables(self) -> tuple[Table, Table]:
        """For the outputs that come from the resize."""
        if self.measured:
            return self.measured
        rows, columns = (s.table(self.convention, np.array(s.content)) for s in self.spans)
        return rows, columns

    def levels(self, planes: Array) -> Array:
        """The result's planes, before their scale and offset."""
        padding = self.padding or Padding()
        planes = (grey(planes) if self.is_grey else planes)[list(self.channels)]
        planes = padding.around(planes, self.rows.early_margins, self.columns.early_margins)
        rows, columns = (
            replace(table, index=table.index + span.early_margins[0])
            for table, span in zip(self.tables(), self.spans, strict=True)
        )
        resized = self.arithmetic.resize(planes, rows, columns)
        return padding.around(resized, self.rows.margins, self.columns.margins)

    def run(self, planes: Array) -> Array:
        """The result, with no batch axis."""
        scale, offset = (np.reshape(each, (-1, 1, 1)) for each in (self.scale, self.offset))
        return self.layout.store(self.levels(planes) * scale + offset)
