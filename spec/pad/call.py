"""The pad call: which are refused, and the lowering of the rest to one `PadAxis` per axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from opconform.spec.answers import Ruling, Standing
from opconform.spec.dtypes import COMPLEX, FLOAT8, FLOATS, Array, DType, Scalar, Shape, name_of
from opconform.spec.fill.call import cast
from opconform.spec.rules import Refused

MODES = ("constant", "reflect", "replicate", "circular")
_COPY_ONLY = ("bool", "uint16", "uint32", "uint64", *FLOAT8)


@dataclass(frozen=True)
class PadAxis:
    in_size: int
    before: int
    after: int
    mode: str

    @property
    def out_size(self) -> int:
        return self.in_size + self.before + self.after

    @property
    def kept(self) -> int:
        """The length that negative amounts leave."""
        return self.in_size + min(self.before, 0) + min(self.after, 0)

    @property
    def widest(self) -> int:
        return max(self.before, self.after)

    @property
    def is_wide(self) -> bool:
        """Whether it reflects or wraps more than once, which PyTorch refuses."""
        limit = {"reflect": self.in_size - 1, "circular": self.in_size}.get(self.mode)
        return limit is not None and self.widest > limit


@dataclass(frozen=True)
class Padding:
    """A lowered call: the padded axes by their position."""

    out_shape: Shape
    axes: tuple[tuple[int, PadAxis], ...]

    @property
    def passes(self) -> list[tuple[int, PadAxis]]:
        """The axes that change anything."""
        return [(position, axis) for position, axis in self.axes if axis.before or axis.after]

    @property
    def grows(self) -> bool:
        return any(axis.widest > 0 for _, axis in self.axes)


@dataclass(frozen=True)
class Pad:
    pad: Sequence[int]
    mode: str = "constant"
    value: Scalar | None = None

    def padding(self, shape: Shape) -> Padding:
        """The amounts paired with their axes (rule pad.args.1), legal or not."""
        if len(self.pad) % 2 or len(self.pad) > 2 * len(shape):
            raise Refused("pad.args.1", f"{len(self.pad)} amounts do not pair up with {shape}")
        if not all(isinstance(amount, (int, Integral)) for amount in self.pad):
            raise Refused("pad.args.1", f"the amounts {self.pad} must be integers")
        out, axes = list(shape), []
        for pair in range(len(self.pad) // 2):
            position = len(shape) - 1 - pair
            before, after = map(int, self.pad[2 * pair : 2 * pair + 2])
            axis = PadAxis(shape[position], before, after, self.mode)
            out[position] = axis.out_size
            axes.append((position, axis))
        return Padding(tuple(out), tuple(axes))

    def nominal_shape(self, shape: Shape) -> Shape:
        return self.padding(shape).out_shape

    def has_kernel(self, rank: int) -> bool:
        """Whether PyTorch has this mode for this rank (rule pad.rank.1)."""
        pairs = len(self.pad) // 2
        return self.mode == "constant" or (1 <= pairs <= 3 and rank - pairs in (1, 2))

    def _check_arguments(self, shape: Shape) -> Padding:
        if self.mode not in MODES:
            raise Refused("pad.args.2", f"mode {self.mode!r} is not one of {', '.join(MODES)}")
        if self.mode != "constant" and (self.value or isinstance(self.value, complex)):
            raise Refused("pad.args.2", f"mode {self.mode} takes no value")
        plan = self.padding(shape)
        for _, axis in plan.axes:
            if axis.out_size < 0 or (self.mode == "constant" and axis.kept < 0):
                amounts = axis.before, axis.after
                raise Refused("pad.crop.1", f"{amounts} crops more than length {axis.in_size}")
        return plan

    def lower(self, shape: Shape) -> Padding:
        """Raises Refused for a call that has no meaning."""
        plan = self._check_arguments(shape)
        axes = [axis for _, axis in plan.axes]
        if self.mode == "circular" and any(axis.kept < 1 <= axis.out_size for axis in axes):
            raise Refused("pad.empty.1", f"{self.pad} leaves nothing of {shape} to wrap")
        if self.mode in ("reflect", "replicate") and axes:
            unpadded = len(shape) - len(axes)
            may_be_empty = unpadded - 1 if self.has_kernel(len(shape)) else unpadded
            if 0 in shape[may_be_empty:] or not any(axis.out_size for axis in axes):
                raise Refused("pad.empty.1", f"cannot {self.mode} {shape} by {self.pad}")
        return plan

    def as_float(self) -> float:
        """Rule pad.value.1."""
        if isinstance(self.value, complex):
            raise Refused("pad.value.1", f"the value {self.value!r} must be real")
        try:
            return 0.0 if self.value is None else float(self.value)
        except OverflowError:
            raise Refused("pad.value.1", "the value does not fit in a float64") from None

    def element(self, plan: Padding, dtype: DType) -> Array:
        """The constant as an element. It is not range-checked unless some amount is positive."""
        value = self.as_float()
        return cast(value, dtype) if self.mode == "constant" and plan.grows else np.zeros((), dtype)

    def ruling(self, shape: Shape, strides: Shape, dtype: DType, *, backward: bool) -> Ruling:
        try:
            axes = [axis for _, axis in self._check_arguments(shape).axes]
            wide, has_kernel = any(axis.is_wide for axis in axes), self.has_kernel(len(shape))
            overlaps = self.mode == "circular" and any(axis.widest > axis.kept for axis in axes)
            if overlaps and has_kernel and not wide:
                return Ruling(Standing.UNDEFINED, "quirk.wrap.1")
            self.element(self.lower(shape), dtype)
        except Refused as refusal:
            return Ruling(Standing.INVALID, refusal.rule)
        name = name_of(dtype)
        if backward and self.mode == "reflect" and not all(axis.out_size for axis in axes):
            return Ruling(Standing.UNDEFINED, "quirk.empty.2")
        if not has_kernel:
            return Ruling(Standing.OPTIONAL, "pad.rank.1")
        if wide:
            return Ruling(Standing.OPTIONAL, "pad.wide.1")
        if self.mode in ("reflect", "replicate") and name in _COPY_ONLY:
            return Ruling(Standing.OPTIONAL, "pad.dtype.1")
        if backward and name not in FLOATS + COMPLEX:
            return Ruling(Standing.OPTIONAL, "pad.dtype.1")
        return Ruling(Standing.VALID, "pad.backward.1" if backward else f"pad.{self.mode}.1")
