"""A case: one call, with everything needed to run it again anywhere."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from opconform.conformance.layouts import geometry
from opconform.spec.answers import Ruling
from opconform.spec.dtypes import DTYPES, Shape
from opconform.spec.operator import Call, Operator
from opconform.spec.operators import OPERATORS
from opconform.spec.rules import Refused

AFTERS = ("data", "options")
# An array of more elements is judged in slabs, by the spec alone.
VAST = 2**26


@cache
def _one(ruling: Ruling) -> Ruling:
    """One object for equal rulings, which a batch of cases then pickles once."""
    return ruling


class Cell(NamedTuple):
    op: str
    mode: str
    dtype: str


@dataclass(frozen=True, eq=False)
class Case:
    """`shape` is the forward input's, also in a backward case.

    `layout` is that of the array handed over, and `out` that of the destination, if the target
    takes one. With `after`, a call with the same shapes goes first, which differs in its data or
    in its options too. Compare cases by their ids: 1, 1.0 and True are different fill values.
    """

    op: str
    dtype: str
    shape: Shape
    call: Call
    layout: str = "dense"
    data: str = "noise"
    out: str = "dense"
    after: str | None = None
    seed: int = 0

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.op]

    @property
    def cell(self) -> Cell:
        return Cell(self.op, self.call.mode, self.dtype)

    @cached_property
    def ruling(self) -> Ruling:
        strides, backward = geometry(self.layout, self.shape).strides, self.operator.backward
        return _one(self.call.ruling(self.shape, strides, DTYPES[self.dtype], backward=backward))

    @cached_property
    def forward_shape(self) -> Shape:
        """The forward result's shape. For a refused call, the nearest thing to one."""
        try:
            return tuple(max(length, 0) for length in self.call.nominal_shape(self.shape))
        except Refused:
            return self.shape

    @property
    def input_shape(self) -> Shape:
        """The shape of the array that the target is handed."""
        return self.forward_shape if self.operator.backward else self.shape

    @property
    def result_shape(self) -> Shape:
        return self.shape if OPERATORS[self.op].backward else self.forward_shape

    @cached_property
    def elements(self) -> int:
        return abs(math.prod(self.shape)) + math.prod(self.forward_shape)

    @property
    def is_vast(self) -> bool:
        sides = self.shape, self.forward_shape
        return self.elements > VAST and any(abs(math.prod(side)) > VAST for side in sides)

    def earlier(self) -> "Case":
        """The call that goes first in a case with `after`."""
        call = (
            self.operator.earlier(self.call, self.shape) if self.after == "options" else self.call
        )
        return replace(self, call=call, after=None, data="noise", seed=self.seed + 1)
