"""Cases that differ from a given one in a single respect, for experiments."""

from collections.abc import Mapping
from dataclasses import replace

from opconform.conformance.cases.case import NO_OUT, Case
from opconform.spec.dtypes import Shape
from opconform.spec.pad.call import Pad, PadAxis
from opconform.spec.resize.by_convention import ByConvention
from opconform.spec.resize.convention import Convention
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.rules import Refused

Pair = tuple[int, int]


def pairs(case: Case) -> dict[int, Pair]:
    """The input and output length of each axis that the call resizes, by position."""
    call, lengths = case.call, list(zip(case.shape, case.forward_shape, strict=True))
    if isinstance(call, Interpolate):
        return dict(list(enumerate(lengths))[2:])
    if not isinstance(call, ByConvention):
        return {}
    if isinstance(call.convention, Convention):
        return dict(enumerate(lengths))
    spatial = call.convention.spatial(len(lengths))
    return {at: pair for at, pair in enumerate(lengths) if at in spatial}


def pad_axes(case: Case) -> dict[int, PadAxis]:
    try:
        return dict(case.call.padding(case.shape).axes) if isinstance(case.call, Pad) else {}
    except Refused:
        return {}


def plain_axes(case: Case) -> list[int]:
    """Those that the call leaves alone, such as batch and channels."""
    worked = pairs(case).keys() | pad_axes(case).keys()
    return [at for at in range(len(case.shape)) if at not in worked]


def _put(shape: Shape, lengths: Mapping[int, int]) -> Shape:
    return tuple(lengths.get(at, length) for at, length in enumerate(shape))


def with_lengths(case: Case, lengths: Mapping[int, int]) -> Case:
    """Other input lengths, with the same amounts or scale factors."""
    call = case.call
    if isinstance(call, ByConvention):
        call = call.sized(
            _put(call.to, {at: n for at, n in lengths.items() if at in plain_axes(case)})
        )
    return replace(case, shape=_put(case.shape, lengths), call=call)


def with_pairs(case: Case, changes: Mapping[int, Pair]) -> Case:
    """Other sizes for some resized axes. The output is then asked for by size."""
    assert isinstance(case.call, Interpolate | ByConvention)
    out = _put(case.forward_shape, {at: m for at, (_, m) in changes.items()})
    shape = _put(case.shape, {at: n for at, (n, _) in changes.items()})
    return replace(case, shape=shape, call=case.call.sized(out))


def with_amounts(case: Case, changes: Mapping[int, Pair]) -> Case:
    assert isinstance(case.call, Pad)
    sides = [changes.get(at, (axis.before, axis.after)) for at, axis in pad_axes(case).items()]
    return replace(case, call=replace(case.call, pad=tuple(a for pair in sides for a in pair)))


def with_result_length(case: Case, position: int, length: int) -> Case:
    """A case whose result has this length on one axis, and is otherwise much the same."""
    if position in (resized := pairs(case)):
        n, m = resized[position][:: -1 if case.operator.backward else 1]
        other = length if n == m else max(length * 3 // 5 if n < m else length * 7 // 5, 2) | 1
        pair = (length, other) if case.operator.backward else (other, length)
        return with_pairs(case, {position: pair})
    grown = case.result_shape[position] - case.shape[position]
    return with_lengths(case, {position: max(length - grown, 1)})


def dense(case: Case) -> Case:
    return replace(case, layout="dense", out=NO_OUT if case.out == NO_OUT else "dense")


def forward_twin(case: Case) -> Case:
    return replace(case, op=case.operator.gradient_of, x_layout="dense", x_data=None)
