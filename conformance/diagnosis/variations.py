"""Cases that differ from a given one in a single respect, for experiments on any operator."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from opconform.conformance.cases.case import NO_OUT, Case
from opconform.spec.dtypes import Shape
from opconform.spec.operator import Operand


def put(shape: Shape, lengths: Mapping[int, int]) -> Shape:
    return tuple(lengths.get(at, length) for at, length in enumerate(shape))


def shorter(length: int, least: int) -> list[int]:
    """The lengths to try in place of this one, the boldest first."""
    wanted = dict.fromkeys((least, least + 1, length // 2, length - 1 - length // 16))
    return [each for each in wanted if least <= each < length]


def with_arguments(case: Case, **changes: Any) -> Case:
    call: Any = case.call
    return replace(case, call=replace(call, **changes))


def further_operands(case: Case) -> dict[str, Operand]:
    """Those that the result depends on, after the first, which `layout` and `data` describe."""
    wanted = {*case.operator.operands[1:], *case.other_operands}
    return {name: operand for name, operand in case.operands().items() if name in wanted}


def with_operand(case: Case, name: str, **changes: Any) -> Case:
    """Changes one of the further operands. Of `x`, only the layout and the data can be."""
    if name == "x":
        described: dict[str, Any] = {f"x_{part}": value for part, value in changes.items()}
        return replace(case, **described)
    return with_arguments(case, **{name: replace(case.other_operands[name], **changes)})


def strided_operands(case: Case) -> dict[str, str]:
    """The layout of each further operand that is not dense."""
    layouts = {name: operand.layout for name, operand in further_operands(case).items()}
    return {name: layout for name, layout in layouts.items() if layout != "dense"}


def dense_first(case: Case) -> Case:
    """With the first operand and the destination dense."""
    return replace(case, layout="dense", out=NO_OUT if case.out == NO_OUT else "dense")


def dense(case: Case) -> Case:
    for name in strided_operands(case):
        case = with_operand(case, name, layout="dense")
    return dense_first(case)


def _tied_axis(shape: Shape, position: int, other: Shape) -> int | None:
    """An axis of another operand that is as long as this one, and so may have to stay so."""
    likeliest = (position - len(shape) + len(other), position, *range(len(other)))
    equal = (at for at in likeliest if 0 <= at < len(other) and other[at] == shape[position])
    return next(equal, None)


def with_tied_lengths(case: Case, lengths: Mapping[int, int]) -> Case:
    """Other lengths for some axes of `x`, and for the axes of other operands that match them."""
    changed = replace(case, shape=put(case.shape, lengths))
    for name, operand in case.other_operands.items():
        tied = {_tied_axis(case.shape, at, operand.shape): n for at, n in lengths.items()}
        moved = {at: n for at, n in tied.items() if at is not None}
        changed = with_operand(changed, name, shape=put(operand.shape, moved))
    return changed


def without_leading_axis(case: Case) -> Iterator[Case]:
    """If that of `x` has length 1: from all the operands that have one, and from `x` alone."""
    if case.shape[:1] != (1,):
        return
    every = alone = replace(case, shape=case.shape[1:])
    for name, operand in case.other_operands.items():
        if operand.shape[:1] == (1,):
            every = with_operand(every, name, shape=operand.shape[1:])
    yield from (every, alone)


def forward_twin(case: Case) -> Case:
    return replace(case, op=case.operator.gradient_of, x_layout="dense", x_data=None)
