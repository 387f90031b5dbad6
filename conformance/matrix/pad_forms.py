"""Draws the shape and the call of a case of pad."""

from collections.abc import Sequence
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix.axes import Draw
from opconform.conformance.matrix.values import ordinary
from opconform.spec.dtypes import Shape
from opconform.spec.pad.call import Pad

Pair = tuple[int, int]

# (rank, padded axes): those that PyTorch has in every mode, and others.
FORMS = ((2, 1), (3, 1), (3, 2), (4, 2), (4, 3), (5, 3))
MORE_FORMS = ((1, 1), (2, 2), (4, 1), (4, 4), (5, 2), (6, 5))


def pad_case(draw: Draw, shape: Sequence[int], pairs: Sequence[Pair], **details: Any) -> Case:
    """`pairs` run in the order of the axes, and end at the last one."""
    amounts = tuple(amount for pair in reversed(pairs) for amount in pair)
    takes_value = draw.cell.mode == "constant" and not draw.backward
    usual = draw.pick((None, ordinary(draw.cell.dtype))) if takes_value else None
    return draw.case(shape, Pad(amounts, draw.cell.mode, details.pop("value", usual)), **details)


def small_shape(draw: Draw, rank: int, padded: int) -> Shape:
    growth = 3 * (draw.round % 3) if padded < 3 else 0
    top = 3 if rank > 5 else 6 + growth
    padded_lengths = draw.distinct(padded, 3, top) if padded < 4 else (3, 2, 4, 2, 3)[:padded]
    return (*draw.distinct(rank - padded, 2, 3), *padded_lengths)


def uneven(draw: Draw, lengths: Sequence[int]) -> list[Pair]:
    """Amounts that every mode accepts, and that differ on the two sides."""
    pairs = [draw.distinct(2, int(n > 2), min(n - 1, 4)) for n in lengths]
    return [(before, after) for before, after in pairs]
