"""The ways in which a case's values are laid out in memory."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from opconform.implementations.geometry import Geometry
from opconform.spec.dtypes import Shape


def _packed(shape: Shape, order: Sequence[int] | None = None, margins: Shape = ()) -> Geometry:
    """Axes packed in this order, outermost first, each with a margin of unused elements."""
    strides, stride, offset = [0] * len(shape), 1, 0
    for axis in reversed(range(len(shape)) if order is None else order):
        margin = margins[axis] if axis < len(margins) else 0
        strides[axis] = stride
        offset += stride * (margin // 2)
        stride *= max(shape[axis], 1) + margin
    return Geometry(shape, tuple(strides), offset)


def _restrided(base: Geometry, factors: dict[int, int]) -> Geometry:
    strides = tuple(stride * factors.get(axis, 1) for axis, stride in enumerate(base.strides))
    back = sum(-s * max(n - 1, 0) for n, s in zip(base.shape, strides, strict=True) if s < 0)
    return Geometry(base.shape, strides, base.offset + back)


def _channels_last(shape: Shape, margins: Shape = ()) -> Geometry:
    order = [0, *range(2, len(shape)), 1] if len(shape) > 2 else range(len(shape))[::-1]
    return _packed(shape, order, margins)


def _planar(shape: Shape) -> Geometry:
    last = len(shape) - 1
    return _packed(shape, [0, last, *range(1, last)] if last > 1 else None)


def _transposed(shape: Shape) -> Geometry:
    axes = list(range(len(shape)))
    return _packed(shape, axes[:-2] + axes[-2:][::-1])


def _cropped(shape: Shape) -> Geometry:
    return _packed(shape, margins=(*[0] * len(shape), 2, 3)[2:])


def _stepped(shape: Shape) -> Geometry:
    return _restrided(_packed(shape), dict.fromkeys(range(len(shape)), 2))


def _broadcast(shape: Shape, which: int) -> Geometry:
    long = [axis for axis, length in enumerate(shape) if length > 1]
    if not long:
        return _packed(shape)
    base = _packed(tuple(1 if axis == long[which] else n for axis, n in enumerate(shape)))
    return _restrided(Geometry(shape, base.strides, 0), {long[which]: 0})


def _overlapping(shape: Shape) -> Geometry:
    if len(shape) < 2:
        return _packed(shape)
    base = _packed((*shape[:-2], shape[-2] + shape[-1]))
    return Geometry(shape, (*base.strides, 1), 0)


def _offset(elements: int) -> Callable[[Shape], Geometry]:
    return lambda shape: Geometry(shape, _packed(shape).strides, elements)


LAYOUTS: dict[str, Callable[[Shape], Geometry]] = {
    "dense": _packed,
    # Axis 1 innermost, which many libraries give a kernel of its own.
    "channels-last": _channels_last,
    # Some of the channels of such a tensor: it looks channels-last, but is not packed.
    "channel-slice": lambda shape: _channels_last(shape, (0, 3)),
    # The last two axes exchanged, and all axes in reverse order: packed, but not row-major.
    "transposed": _transposed,
    "permuted": lambda shape: _packed(shape, range(len(shape))[::-1]),
    # The last axis comes second, as in a grid that is permuted from the shape (N, 2, H, W).
    "planar": _planar,
    # Every second element: the innermost stride is not 1.
    "stepped": _stepped,
    # Margins on the last two axes: rows are contiguous, with a pitch.
    "cropped": _cropped,
    # Gaps after axes 1 and 2 only: planes are contiguous, but the leading axes cannot merge.
    "spaced": lambda shape: _packed(shape, margins=(0, 1, 1 if len(shape) > 3 else 0)),
    # Dense, but not aligned for vector loads and stores.
    "offset1": _offset(1),
    "offset2": _offset(2),
    "offset3": _offset(3),
    # Stride 0 on the first or the last axis that is longer than 1.
    "broadcast": lambda shape: _broadcast(shape, 0),
    "broadcast-last": lambda shape: _broadcast(shape, -1),
    # Negative strides: on the last axis, and on all the others.
    "reversed": lambda shape: _restrided(_packed(shape), {len(shape) - 1: -1}),
    "flipped": lambda shape: _restrided(_packed(shape), dict.fromkeys(range(len(shape) - 1), -1)),
    # Sliding windows: rows share elements although no stride is 0.
    "overlapping": _overlapping,
}

# A destination must give every element a place of its own.
OUT_LAYOUTS = tuple(name for name in LAYOUTS if not name.startswith(("broadcast", "overlap")))


@lru_cache(maxsize=4096)
def geometry(layout: str, shape: Shape) -> Geometry:
    return LAYOUTS[layout](shape)
