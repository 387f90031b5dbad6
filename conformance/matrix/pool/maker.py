"""Making the cases of one pool cell out of axes, with whatever is not asked for drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix import axes
from opconform.conformance.matrix.axes import Draw, put
from opconform.conformance.matrix.pool import spans
from opconform.conformance.matrix.pool.spans import Adaptive, Fixed
from opconform.spec.dtypes import Shape
from opconform.spec.operators import OPERATORS
from opconform.spec.pool.call import AdaptivePool, Pool

# How a size is written: a tuple of all axes, or as briefly as it can be, with ints or 1-tuples.
SPELLINGS = ("tuple", "int", "single")
# Batch and channels, or only channels.
LEADING = ((1, 1), (2, 3), (1, 5), (3, 2), (2, 1), (3,), (1,))
# The two layouts that most libraries have a kernel each for.
PACKED = axes.PLAIN[:2]

Span = Fixed | Adaptive


def _spelled(values: Sequence[Any], spelling: str) -> Any:
    if spelling == "tuple" or len(set(values)) > 1:
        return tuple(values)
    return values[0] if spelling == "int" else (values[0],)


def _fixed_sizes(columns: Sequence[Sequence[int]], spelling: str) -> dict[str, Any]:
    names = ("kernel_size", "stride", "padding", "dilation")
    sizes = {name: _spelled(each, spelling) for name, each in zip(names, columns, strict=True)}
    if columns[0] == columns[1] and spelling != "tuple":
        sizes["stride"] = None if spelling == "int" else ()
    if not any(columns[2]) and spelling != "single":
        del sizes["padding"]
    if set(columns[3]) == {1} and spelling != "single":
        del sizes["dilation"]
    return sizes


def _output_size(pairs: Sequence[Span], spelling: str) -> Any:
    if spelling == "single" and len(pairs) > 1:
        return tuple(None if pair[0] == pair[1] else pair[1] for pair in pairs)
    return _spelled([pair[1] for pair in pairs], spelling)


@dataclass(frozen=True)
class Maker:
    draw: Draw

    @cached_property
    def call_type(self) -> Any:
        return OPERATORS[self.draw.cell.op].call

    @property
    def rank(self) -> int:
        return int(self.call_type.rank)

    @property
    def is_max(self) -> bool:
        return "max" in self.call_type.kind

    @property
    def is_adaptive(self) -> bool:
        return issubclass(self.call_type, AdaptivePool)

    @cached_property
    def options(self) -> frozenset[str]:
        return frozenset(OPERATORS[self.draw.cell.op].options)

    @property
    def kinds(self) -> tuple[str, str]:
        """Plain data, and data that is hard for this kind of pool."""
        return "noise", "mixed" if self.is_max else "wide" if self.draw.is_float else "close"

    @property
    def index_choices(self) -> tuple[bool, ...]:
        """The values of return_indices that PyTorch has a kernel for."""
        if "return_indices" not in self.options:
            return (False,)
        needed = self.draw.cell.op == "max_pool1d" and not self.draw.is_float
        return (True,) if needed else (True, False)

    def call(self, pooled: Sequence[Span], spelling: str, options: dict[str, Any]) -> Pool:
        """Options that the function lacks are left out."""
        if self.is_adaptive:
            sizes = {"output_size": _output_size(pooled, spelling)}
        else:
            sizes = _fixed_sizes(list(zip(*pooled, strict=True))[1:], spelling)
            if not self.is_max:
                sizes.pop("dilation", None)
        taken = {name: value for name, value in options.items() if name in self.options}
        call: Pool = self.call_type(**sizes, **taken)
        return call

    def case(self, leading: Shape, pooled: Sequence[Span], **details: Any) -> Case:
        """`layout` and `data` are those of x, and of grad_output unless `grad_...` says others."""
        draw = self.draw
        options = {
            "ceil_mode": details.pop("ceil", False),
            "count_include_pad": details.pop("counts", draw.rng.random() < 0.5),
            "divisor_override": details.pop("divisor", None),
            "return_indices": details.pop("indices", draw.pick(self.index_choices)),
        }
        call = self.call(pooled, details.pop("spelling", draw.pick(SPELLINGS[:2])), options)
        grad_layout = details.pop("grad_layout", details.get("layout", "dense"))
        grad_data = details.pop("grad_data", "noise")
        if self.is_max and draw.backward:
            if self.rank == 3 and len(leading) == 1:  # rule quirk.pool-layout.1
                grad_layout = "dense"
            of_x = {"x_layout": details.get("layout", "dense"), "x_data": details.get("data")}
            details |= {**of_x, "layout": grad_layout, "data": grad_data}
        elif self.is_max:
            details.pop("out", None)
        return draw.case((*leading, *(axis.n for axis in pooled)), call, **details)

    def rich(self, end: str = "overhang", padding: str = "some", dilated: bool = False) -> Any:
        """Axes with all that a kernel can get wrong, and different numbers on each."""
        if self.is_adaptive:
            return spans.adaptive(self.draw, self.rank, "shrink")
        return spans.fixed(self.draw, self.rank, "several", end, padding, dilated and self.is_max)

    def varied(self, leading: Shape = (2, 3), **details: Any) -> Case:
        """A case of rich axes, whose options are drawn."""
        details.setdefault("ceil", self.draw.rng.random() < 0.5)
        return self.case(leading, self.rich(dilated=self.draw.rng.random() < 0.3), **details)

    def unit(self) -> Span:
        return Adaptive(1, 1) if self.is_adaptive else Fixed(1)

    def tiny(self) -> Span:
        """Two outputs that read two sources each."""
        return Adaptive(3, 2) if self.is_adaptive else Fixed(3, 2)

    def around(self, axis: int, span: Span, other: Span | None = None) -> Sequence[Span]:
        """This span on one axis, and small ones on the others."""
        return put([other or self.tiny()] * self.rank, axis, span)

    def any_axis(self) -> int:
        return self.draw.between(0, self.rank - 1)

    def with_outputs(self, m: int) -> Span:
        """An axis with this many outputs, whose windows overlap."""
        if self.is_adaptive:
            return Adaptive(m + m // 2 + 1, m)
        return self.draw.pick((Fixed(m, 3, 1, 1), Fixed(2 * m, 3, 2, 1), Fixed(2 * m + 1, 2, 2)))

    def with_taps(self, taps: int) -> Span:
        """An axis of two windows, with about this many taps each."""
        return Adaptive(2 * taps + 1, 2) if self.is_adaptive else Fixed(taps + 2, taps, 2)

    def with_readers(self, readers: int) -> Span:
        """An axis on which a source lies in this many windows."""
        if self.is_adaptive:
            return Adaptive(2, 2 * readers + 1)
        return Fixed(readers, readers | 1, 1, readers // 2)
