"""From two arrays as they were saved to planes and resized axes."""

from collections.abc import Iterator

import numpy as np

from opconform.conformance.identify.fit import Sample
from opconform.errors import UsageError
from opconform.spec.dtypes import DTYPES, HALVES, Array, Shape, is_integral
from opconform.spec.resize.convention import changed


def _usual(rank: int, channels_last: bool) -> list[int]:
    if rank < 3:
        return list(range(rank))
    if channels_last:
        return [0, 1] if rank == 3 else list(range(1, rank - 1))
    return [1, 2] if rank == 3 else list(range(2, rank))


def _moves_channels(shape: Shape, out: Shape) -> bool:
    """Whether one is an image with its channels first, and the other one with them last."""
    return any(
        a[-1] == b[-3] <= 4 < min(*a[-3:-1], *b[-2:]) for a, b in ((shape, out), (out, shape))
    )


def _resized_axes(shape: Shape, out: Shape, layout: str | None) -> list[int]:
    moved, rank = changed(shape, out), len(shape)
    first, last = _usual(rank, False), _usual(rank, True)
    if layout is None and rank in (3, 4) and _moves_channels(shape, out):
        guesses = []
    elif layout is None:
        guesses = [first, last, list(range(max(rank - 3, 0), rank))]
        if rank == 3:
            guesses.insert(0, [2])
        # Only an image's channels are this few, beside a height and width that are more.
        if rank in (3, 4) and shape[-1] <= 4 < min(shape[-3:-1]):
            guesses.insert(0, last)
    else:
        guesses = [last if layout == "nhwc" else first]
    for axes in guesses:
        if set(moved) <= set(axes) and len(axes) <= 3:
            return axes
    how = f"in {layout.upper()} order" if layout else "of at most three axes, in NCHW or NHWC order"
    raise UsageError(f"no resize {how} takes shape {shape} to {out}: check the shapes and --layout")


def _one_dtype(x: Array, y: Array) -> tuple[Array, Array, list[str]]:
    if x.dtype == y.dtype:
        return x, y, []
    if is_integral(y.dtype) or (x.dtype.kind == "c") != (y.dtype.kind == "c"):
        raise UsageError(f"the input is {x.dtype} and the output is {y.dtype}: no resize does that")
    # The narrower type is the one whose rounding the data has been through.
    common = x.dtype if not is_integral(x.dtype) and x.itemsize < y.itemsize else y.dtype
    return x.astype(common), y.astype(common), [f"Both arrays were taken as {common}."]


def rereadings(x: Array, y: Array) -> Iterator[tuple[Array, Array, str]]:
    """Other ways to take two dumps that nothing fits as they are, each with a note."""
    if x.ndim == y.ndim and x.ndim in (3, 4):
        for name, here, there in (("first", x.ndim - 3, -1), ("last", -1, x.ndim - 3)):
            if y.shape[there] == x.shape[here]:
                note = f"The input has its channels {name}, and the output does not."
                yield x, np.moveaxis(y, there, here), note
            if y.shape[here] == x.shape[here]:
                a, b = (each.reshape(np.moveaxis(each, here, there).shape) for each in (x, y))
                yield a, b, f"The shapes have the channels {name}, but the bytes do not."
            if y.shape[here] == x.shape[here] == 3:
                yield x, np.flip(y, here), "The channels are reversed, as from RGB to BGR."
    for name in HALVES if y.dtype == np.float32 else ():
        with np.errstate(over="ignore"):
            if np.array_equal(narrow := y.astype(DTYPES[name]), y, equal_nan=True):
                yield x, narrow, f"Every value of the output is a {name}."


def arrange(x: Array, y: Array, layout: str | None) -> tuple[Sample, list[str]]:
    """The sample, and notes on how it was read. Without a layout, the shapes decide."""
    if x.ndim != y.ndim:
        raise UsageError(
            f"the input has shape {x.shape} and the output {y.shape}: the ranks differ"
        )
    if not (x.size and y.size and x.ndim):
        raise UsageError(f"shapes {x.shape} and {y.shape} hold no resize: one is empty or a scalar")
    if x.shape == y.shape:
        raise UsageError(f"both arrays have shape {x.shape}, so nothing was resized")
    axes = _resized_axes(x.shape, y.shape, layout)
    x, y, notes = _one_dtype(x, y)
    if axes != list(range(2, x.ndim)):
        notes.append(f"Resized axes: {axes}. PyTorch wants them last, after batch and channels.")

    def planes(values: Array) -> Array:
        moved = np.moveaxis(values, axes, range(-len(axes), 0))
        return moved.reshape(-1, *moved.shape[-len(axes) :])

    return Sample(planes(x), planes(y)), notes
