"""A case: one call, with everything needed to run it again anywhere."""

import math
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from opconform.conformance.cases.layouts import geometry
from opconform.spec.answers import Ruling
from opconform.spec.dtypes import DTYPES, Shape
from opconform.spec.operator import Call, Operand, Operator
from opconform.spec.operators import OPERATORS
from opconform.spec.rules import Refused

# What an earlier call differs in. The first edition draws from AFTERS, so that never grows.
AFTERS = ("data", "options")
EARLIER_CALLS = (*AFTERS, "same")
# The side of its views on which a case may have an unreadable page.
PAGES = ("end", "start")
# The `out` of a case in which a function that can do without a destination is given none.
NO_OUT = "none"
# An array of more elements is judged in slabs, by the spec alone.
VAST = 2**26
# The edition since which a case is also called in other ways, and a wrong form hides no values.
SECOND_LOOK = 2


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
    """`shape` is that of `x`, the first forward operand, also in a backward case.

    `layout` and `data` are those of the first array that is handed over, and `out` is the layout
    of the destination, if the target takes one. In a backward case, `x_layout` and `x_data`
    describe `x`. With `after`, a call with the same shapes goes first, which differs in its data
    or in its options too, or is the same. With `page`, each view that the target is handed ends or
    starts at an unreadable page. Compare cases by their ids: 1, 1.0 and True are different fill
    values.

    Three fields matter only to a converter. `parameters` names the operands that are parameters of
    the exported module. With `example`, that case is exported instead, with all left dynamic in
    which this one differs. `within` is a file whose `mended()` is put around the export.
    """

    op: str
    dtype: str
    shape: Shape
    call: Call
    layout: str = "dense"
    data: str = "noise"
    out: str = "dense"
    after: str | None = None
    x_layout: str = field(default="dense", metadata={"short": "x.layout"})
    x_data: str | None = field(default=None, metadata={"short": "x.data"})
    page: str | None = field(default=None, kw_only=True)
    parameters: tuple[str, ...] = field(default=(), kw_only=True)
    example: "Case | None" = field(default=None, kw_only=True, metadata={"in_id": False})
    within: str = field(default="", kw_only=True, metadata={"in_id": False})
    seed: int = 0
    # The first edition whose matrix has the case. It is no part of the id.
    edition: int = field(default=1, metadata={"in_id": False})

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.op]

    @property
    def cell(self) -> Cell:
        return Cell(self.op, self.call.mode, self.dtype)

    @cached_property
    def ruling(self) -> Ruling:
        backward = self.operator.backward
        layout = self.x_layout if backward and "x" in self.operator.operands else self.layout
        strides = geometry(layout, self.shape).strides
        return _one(self.call.ruling(self.shape, strides, DTYPES[self.dtype], backward=backward))

    @cached_property
    def forward_shape(self) -> Shape:
        """The shape of the first forward result. For a refused call, the nearest thing to one."""
        try:
            return tuple(max(length, 0) for length in self.call.nominal_shape(self.shape))
        except Refused:
            return self.shape

    @property
    def input_shape(self) -> Shape:
        """The shape of the first array that the target is handed."""
        return self.forward_shape if self.operator.backward else self.shape

    @property
    def result_shape(self) -> Shape:
        """The shape of the first result."""
        return self.shape if OPERATORS[self.op].backward else self.forward_shape

    @property
    def other_operands(self) -> dict[str, Operand]:
        """The forward operands after `x`, which the call describes."""
        forward = OPERATORS[OPERATORS[self.op].gradient_of or self.op]
        return {name: getattr(self.call, name) for name in forward.operands[1:]}

    def operands(self) -> dict[str, Operand]:
        """All the arrays of the case, by name.

        A gradient that does not depend on `x` has none, unless `x_data` asks for one. Automatic
        differentiation then works at an `x` of ones.
        """
        operator, found = OPERATORS[self.op], {}
        if operator.operands:
            found[operator.operands[0]] = Operand(self.input_shape, "", self.layout, self.data)
        if operator.backward and (self.x_data or "x" in operator.operands):
            found["x"] = Operand(self.shape, "", self.x_layout, self.x_data or "noise")
        return found | self.other_operands

    def argument(self, name: str) -> Any:
        """The value of a leading parameter that is no operand."""
        if hasattr(self.call, name):
            return getattr(self.call, name)
        return DTYPES[self.dtype] if name == "dtype" else self.shape

    @cached_property
    def elements(self) -> int:
        others = sum(math.prod(operand.shape) for operand in self.other_operands.values())
        return abs(math.prod(self.shape)) + math.prod(self.forward_shape) + others

    @property
    def is_vast(self) -> bool:
        sides = self.shape, self.forward_shape
        return self.elements > VAST and any(abs(math.prod(side)) > VAST for side in sides)

    def earlier(self) -> "Case":
        """The call that goes first in a case with `after`."""
        if self.after == "same":
            return replace(self, after=None)
        call = (
            self.operator.earlier(self.call, self.shape) if self.after == "options" else self.call
        )
        return replace(self, call=call, after=None, data="noise", seed=self.seed + 1)
