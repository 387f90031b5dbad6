"""The axes of the matrix that several operators share, and the drawing of a cell's cases."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from opconform.conformance.cases.case import Case, Cell
from opconform.conformance.matrix.pairwise import pairwise
from opconform.spec.dtypes import DTYPES, Shape, is_integral
from opconform.spec.operator import Call
from opconform.spec.operators import OPERATORS

T = TypeVar("T")

# layouts.py says what each is for. The other offsets come with the tails.
LAYOUTS = (
    "dense",
    "channels-last",
    "channel-slice",
    "transposed",
    "permuted",
    "stepped",
    "cropped",
    "spaced",
    "offset1",
    "broadcast",
    "broadcast-last",
    "reversed",
    "flipped",
)
OUTS = ("dense", "channels-last", "transposed", "stepped", "cropped", "offset1")
OFFSETS = ("dense", "offset1", "offset2", "offset3")
# Layouts that lose no values and that every library can hold, for blocks about something else.
PLAIN = ("dense", "channels-last", "transposed", "cropped")

# Either side of each vector width, then just past a block of 256 and of 1024 threads.
TAILS = (*(width + d for width in (4, 8, 16, 32, 64, 128) for d in (-1, 0, 1)), 257, 1025)
# CUDA allows 65,535 blocks in a grid's second and third dimension.
LAUNCH = (65535, 65536, 65537)
LAUNCH_PRODUCTS = ((255, 257), (256, 256), (257, 256))
# The product is just past 2^31, and no power of two, so that a wrapped index lands off its row.
VAST_ROWS, VAST_COLUMNS = 65537, 32771
# Past 64, 256 and 1,024, which are the sizes of fixed buffers.
COUNTS = (67, 259, 1031)
# The side of the unreadable page, and the layout.
AT_PAGES = (("end", "dense"), ("end", "channels-last"), ("start", "dense"))
_COMMON = ("float32", "float16", "bfloat16", "float64", "uint8", "int8", "int32", "int64")


@dataclass(frozen=True)
class Draw:
    """The source of one round of one cell. Later rounds, which only `full` has, go larger."""

    cell: Cell
    rng: random.Random
    round: int
    edition: int = 1

    @property
    def is_main(self) -> bool:
        """float32 is the dtype that every kernel has, so it gets the costly blocks in full."""
        return self.cell.dtype == "float32"

    @property
    def is_common(self) -> bool:
        """Whether kernels often have code for this dtype alone."""
        return self.cell.dtype in _COMMON

    @property
    def is_float(self) -> bool:
        return not is_integral(DTYPES[self.cell.dtype])

    @property
    def backward(self) -> bool:
        return OPERATORS[self.cell.op].backward

    def pick(self, values: Sequence[T]) -> T:
        return self.rng.choice(values)

    def share(self, values: Sequence[T], one_in: int) -> Sequence[T]:
        """All the values for float32 and in later rounds. Other dtypes share them out."""
        if self.is_main or self.round:
            return values
        return self.rng.sample(values, -(-len(values) // one_in))

    def rows(self, axes: Mapping[str, Sequence[Any]], one_in: int) -> Iterator[dict[str, Any]]:
        """Rows with every pair of values, or a share of them that still has every value."""
        rows = list(pairwise(axes, self.rng))
        kept = list(self.share(rows, one_in))
        for name, values in axes.items():
            for value in values:
                if not any(row[name] == value for row in kept):
                    kept.append(self.pick([row for row in rows if row[name] == value]))
        return map(dict, kept)

    def between(self, low: int, high: int) -> int:
        return self.rng.randint(low, max(low, high))

    def distinct(self, count: int, low: int, high: int) -> Shape:
        """Lengths that all differ, so that no two axes can be exchanged unseen."""
        return tuple(self.rng.sample(range(low, max(high + 1, low + count)), count))

    def case(self, shape: Sequence[int], call: Call, **details: Any) -> Case:
        details |= {"seed": self.rng.getrandbits(14), "edition": self.edition}
        return Case(self.cell.op, self.cell.dtype, tuple(shape), call, **details)


def put(values: Sequence[T], position: int, value: T) -> tuple[T, ...]:
    return (*values[:position], value, *values[position + 1 :])


def products_beside(rank: int, position: int) -> list[Shape]:
    """Shapes in which the axes after one, and then those before it, hold just over 2^16 elements.

    Two axes share that where there are two, so that no single length gives it away.
    """
    shapes = []
    for beside in (range(position + 1, rank)[-2:], range(position)[-2:]):
        lengths = dict(zip(beside, (257, 256) if len(beside) > 1 else LAUNCH[-1:], strict=False))
        if lengths:
            shapes.append(tuple(lengths.get(axis, 1) for axis in range(rank)))
    return shapes


def packed_images(draw: Draw) -> list[tuple[int, str, str]]:
    """Channels, and the layouts of input and destination, which together choose a fast path.

    Sixteen channels are whole vectors in any dtype, and 531 are more than a warp takes at once.
    """
    dense, last = PLAIN[:2]
    if draw.backward or not draw.is_common:
        return []
    usual = [(16, last, last), (5, dense, last)]
    rarer = [(531, last, last), (19, last, dense), (5, last, "cropped"), (5, "cropped", last)]
    return usual + rarer if draw.is_main else usual


def channels_last(op: str, shape: Shape, call: Call) -> Case:
    """A case of the `limits` tier, whose destination is channels-last too."""
    out = "dense" if OPERATORS[op].in_place else "channels-last"
    return Case(op, "uint8", shape, call, layout="channels-last", out=out, edition=2)
