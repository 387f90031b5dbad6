"""The pool calls: which are refused, and the lowering of the rest to one axis for each length."""

from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Integral
from typing import ClassVar

from opconform.spec.answers import Ruling, Standing
from opconform.spec.dtypes import FLOATS, HALVES, DType, Shape, name_of
from opconform.spec.pool.sizes import IN_ID, OutputSize, Sizes, per_axis, spread
from opconform.spec.pool.windows import AdaptiveAxis, FixedAxis, PoolAxis, Pooling
from opconform.spec.rules import Refused

_MAX_INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
# The most elements of a channels-last plane that PyTorch's max pools take.
_LARGEST_PLANE = {"uint8": 127, "int8": 127, "int16": 32767}


def out_length(n: int, kernel: int, stride: int, padding: int, dilation: int, ceil: bool) -> int:
    """Rules pool.size.1 and pool.size.2."""
    room = n + 2 * padding - dilation * (kernel - 1) - 1
    if not ceil:
        return room // stride + 1
    last = -(-room // stride)
    return last if last * stride >= n + padding else last + 1


@lru_cache(maxsize=8192)
def _fixed_axis(n: int, k: int, s: int, p: int, d: int, ceil: bool, counts: bool) -> FixedAxis:
    if p > k // 2:
        raise Refused("pool.args.2", f"padding {p} is over half of the kernel size {k}")
    if (m := out_length(n, k, s, p, d, ceil)) < 1:
        raise Refused("pool.size.1", f"no window of size {k} fits the length {n}")
    return FixedAxis(n, m, k, s, p, d, counts)


def _looks_channels_last(shape: Shape, strides: Shape) -> bool:
    """PyTorch's own test: strides that grow from the channels, through the last axis, outward."""
    if 0 in shape or strides[1] <= 0:
        return False
    least = 0
    for axis in (1, *range(len(shape) - 1, 1, -1), 0):
        if strides[axis] < least or (axis == 0 and least == strides[1]):
            return False
        least = strides[axis] * shape[axis]
    return True


class Pool:
    """What all the pool calls share. `rank` is the number of pooled axes, which come last."""

    rank: ClassVar[int]
    # The name of the operator, less its rank.
    kind: ClassVar[str]

    @property
    def mode(self) -> str:
        return ""

    @property
    def name(self) -> str:
        return f"{self.kind}{self.rank}d"

    @property
    def is_max(self) -> bool:
        return "max" in self.kind

    def axes(self, lengths: Shape) -> list[PoolAxis]:
        """Raises Refused for arguments that give these lengths no windows."""
        raise NotImplementedError

    def dtypes(self, backward: bool) -> tuple[str, ...]:
        """Those that PyTorch has a kernel for (rule pool.dtype.1)."""
        return FLOATS

    def _exception(self, shape: Shape, strides: Shape, dtype: str) -> Ruling | None:
        """For a call that has a meaning, and that PyTorch may refuse all the same."""
        return None

    def lower(self, shape: Shape) -> Pooling:
        """Raises Refused for a call that has no meaning."""
        leading = len(shape) - self.rank
        if leading not in (1, 2):
            raise Refused("pool.rank.1", f"{self.name} takes no input of shape {shape}")
        if 0 in shape[leading if isinstance(self, AdaptivePool) else leading - 1 :]:
            raise Refused("pool.empty.1", f"only the batch of {shape} may be empty")
        axes = self.axes(shape[leading:])
        out_shape = (*shape[:leading], *(axis.out_size for axis in axes))
        override = getattr(self, "divisor_override", None)
        return Pooling(out_shape, tuple(enumerate(axes, leading)), override)

    def nominal_shape(self, shape: Shape) -> Shape:
        return self.lower(shape).out_shape

    def check_dtype(self, dtype: DType) -> None:
        if self.is_max and dtype.kind == "c":
            raise Refused("pool.dtype.1", "complex numbers have no maximum")

    def ruling(self, shape: Shape, strides: Shape, dtype: DType, *, backward: bool) -> Ruling:
        try:
            plan = self.lower(shape)
            self.check_dtype(dtype)
        except Refused as refusal:
            if isinstance(self, AdaptiveAvgPool) and self.is_plain_mean(shape):
                return Ruling(Standing.UNDEFINED, "quirk.mean.1")
            return Ruling(Standing.INVALID, refusal.rule)
        if backward and plan.misses_input:
            return Ruling(Standing.UNDEFINED, "quirk.empty-window.1")
        if name_of(dtype) not in self.dtypes(backward):
            return Ruling(Standing.OPTIONAL, "pool.dtype.1")
        if exception := self._exception(shape, strides, name_of(dtype)):
            return exception
        if backward and 0 in plan.out_shape[-self.rank :]:
            return Ruling(Standing.OPTIONAL, "pool.empty.2")
        if backward:
            return Ruling(Standing.VALID, "pool.backward.2" if self.is_max else "pool.backward.1")
        return Ruling(Standing.VALID, "pool.max.1" if self.is_max else "pool.average.1")


@dataclass(frozen=True)
class FixedPool(Pool):
    """A pool whose windows have one size."""

    kernel_size: Sizes = field(metadata=IN_ID)
    stride: Sizes | None = field(default=None, metadata=IN_ID)
    padding: Sizes = field(default=0, metadata=IN_ID)
    ceil_mode: bool = False

    def axes(self, lengths: Shape) -> list[PoolAxis]:
        kernels = per_axis("kernel_size", self.kernel_size, self.rank, 1)
        is_given = self.stride is not None and spread(self.stride, 1) != ()
        strides = per_axis("stride", self.stride, self.rank, 1) if is_given else kernels
        paddings = per_axis("padding", self.padding, self.rank, 0)
        dilations = per_axis("dilation", getattr(self, "dilation", 1), self.rank, 1)
        counts_padding = bool(getattr(self, "count_include_pad", True))
        numbers = zip(lengths, kernels, strides, paddings, dilations, strict=True)
        return [_fixed_axis(*each, bool(self.ceil_mode), counts_padding) for each in numbers]


@dataclass(frozen=True)
class AvgPool(FixedPool):
    kind = "avg_pool"

    count_include_pad: bool = True
    divisor_override: int | None = None

    def axes(self, lengths: Shape) -> list[PoolAxis]:
        divisor = self.divisor_override
        if divisor is not None and not (isinstance(divisor, Integral) and divisor):
            raise Refused("pool.divisor.2", f"cannot divide by {divisor}")
        return super().axes(lengths)

    def dtypes(self, backward: bool) -> tuple[str, ...]:
        floats = tuple(name for name in FLOATS if self.rank < 3 or name not in HALVES)
        return floats if backward else (*floats, "int64")

    def _exception(self, shape: Shape, strides: Shape, dtype: str) -> Ruling | None:
        pairs = zip(shape[-3:], spread(self.kernel_size, self.rank), strict=False)
        if self.rank == 3 and any(n < kernel for n, kernel in pairs):
            return Ruling(Standing.OPTIONAL, "pool.size.3")
        return None


@dataclass(frozen=True)
class MaxPool(FixedPool):
    kind = "max_pool"

    dilation: Sizes = field(default=1, metadata=IN_ID)
    return_indices: bool = False

    def dtypes(self, backward: bool) -> tuple[str, ...]:
        has_integers = not backward and (self.rank > 1 or self.return_indices)
        return FLOATS + _MAX_INTEGERS if has_integers else FLOATS

    def _exception(self, shape: Shape, strides: Shape, dtype: str) -> Ruling | None:
        if self.rank == 1:  # PyTorch pools it as an image of one row
            shape = (*shape[:-1], 1, shape[-1])
            strides = (*strides[:-1], shape[-1] * strides[-1], strides[-1])
        if len(shape) < 4 or not _looks_channels_last(shape, strides):
            return None
        plane = shape[-1] * shape[-2] * (shape[-3] if self.rank == 3 else 1)
        is_unbatched = self.rank == 3 and len(shape) == 4
        if is_unbatched or plane > _LARGEST_PLANE.get(dtype, plane):
            return Ruling(Standing.OPTIONAL, "quirk.pool-layout.1")
        return None


@dataclass(frozen=True)
class AdaptivePool(Pool):
    """A pool whose windows follow from the two lengths."""

    output_size: OutputSize = field(metadata=IN_ID)

    def axes(self, lengths: Shape) -> list[PoolAxis]:
        sizes = self.output_size
        if isinstance(sizes, tuple | list):
            if len(sizes) != self.rank:
                raise Refused("pool.args.3", f"output_size {sizes} needs {self.rank} entries")
            if self.rank > 1:
                sizes = [n if m is None else m for n, m in zip(lengths, sizes, strict=True)]
        return list(map(AdaptiveAxis, lengths, per_axis("output_size", sizes, self.rank, 0)))

    def _exception(self, shape: Shape, strides: Shape, dtype: str) -> Ruling | None:
        return Ruling(Standing.OPTIONAL, "pool.empty.2") if shape[-self.rank - 1] == 0 else None


@dataclass(frozen=True)
class AdaptiveAvgPool(AdaptivePool):
    kind = "adaptive_avg_pool"

    def is_plain_mean(self, shape: Shape) -> bool:
        """Whether PyTorch answers with `mean`, which skips the checks of a pool."""
        is_ones = self.output_size in (1, (1,) * self.rank, [1] * self.rank)
        is_whole = all(isinstance(m, Integral) for m in spread(self.output_size, 1))
        has_axes = len(shape) in (2, 3) if self.rank == 1 else len(shape) >= self.rank
        return is_ones and is_whole and has_axes


@dataclass(frozen=True)
class AdaptiveMaxPool(AdaptivePool):
    kind = "adaptive_max_pool"

    return_indices: bool = False


@dataclass(frozen=True)
class AvgPool1d(AvgPool):
    rank = 1
    # No field, since the function has no such parameter.
    divisor_override: ClassVar[None] = None  # type: ignore[misc]


class AvgPool2d(AvgPool):
    rank = 2


class AvgPool3d(AvgPool):
    rank = 3


class MaxPool1d(MaxPool):
    rank = 1


class MaxPool2d(MaxPool):
    rank = 2


class MaxPool3d(MaxPool):
    rank = 3


class AdaptiveAvgPool1d(AdaptiveAvgPool):
    rank = 1


class AdaptiveAvgPool2d(AdaptiveAvgPool):
    rank = 2


class AdaptiveAvgPool3d(AdaptiveAvgPool):
    rank = 3


class AdaptiveMaxPool1d(AdaptiveMaxPool):
    rank = 1


class AdaptiveMaxPool2d(AdaptiveMaxPool):
    rank = 2


class AdaptiveMaxPool3d(AdaptiveMaxPool):
    rank = 3


# The class of each forward operator's calls, by the operator's name.
CALLS: dict[str, type[Pool]] = {
    f"{call.kind}{call.rank}d": call
    for kind in (AvgPool, MaxPool, AdaptiveAvgPool, AdaptiveMaxPool)
    for call in kind.__subclasses__()
}
