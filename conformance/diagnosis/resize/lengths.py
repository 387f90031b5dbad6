"""Variations of a resize."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.variations import put, with_arguments
from opconform.spec.dtypes import DTYPES
from opconform.spec.resize.by_convention import ByConvention
from opconform.spec.resize.convention import Convention, Resize
from opconform.spec.resize.interpolate import Interpolate

Pair = tuple[int, int]


def pairs(case: Case) -> dict[int, Pair]:
    """The input and output length of each axis that the call resizes, by position."""
    call, lengths = case.call, list(zip(case.shape, case.forward_shape, strict=True))
    if isinstance(call, Interpolate):
        return dict(list(enumerate(lengths))[2:])
    assert isinstance(call, ByConvention)
    if isinstance(call.convention, Convention):
        return dict(enumerate(lengths))
    spatial = call.convention.spatial(len(lengths))
    return {at: pair for at, pair in enumerate(lengths) if at in spatial}


def is_by_scale(case: Case) -> bool:
    return isinstance(case.call, Interpolate) and case.call.scale_factor is not None


def given_scales(case: Case) -> dict[int, float]:
    """By position, whether or not they set the step."""
    given = getattr(case.call, "scale_factor", None)
    if given is None:
        return {}
    return dict(zip(pairs(case), np.broadcast_to(given, len(pairs(case))).tolist(), strict=True))


def lowered(case: Case) -> Resize:
    assert isinstance(case.call, Interpolate | ByConvention)
    return case.call.lower(case.shape, DTYPES[case.dtype], backward=case.operator.backward)


def plain_axes(case: Case) -> list[int]:
    """Those that the call leaves alone, such as batch and channels."""
    resized = pairs(case)
    return [at for at in range(len(case.shape)) if at not in resized]


def with_lengths(case: Case, lengths: Mapping[int, int]) -> Case:
    """Other input lengths, with the same sizes or scale factors."""
    call = case.call
    if isinstance(call, ByConvention):
        plain = plain_axes(case)
        call = call.sized(put(call.to, {at: n for at, n in lengths.items() if at in plain}))
    return replace(case, shape=put(case.shape, lengths), call=call)


def with_pairs(case: Case, changes: Mapping[int, Pair]) -> Case:
    """Other sizes for some resized axes. The output is then asked for by size."""
    assert isinstance(case.call, Interpolate | ByConvention)
    out = put(case.forward_shape, {at: m for at, (_, m) in changes.items()})
    shape = put(case.shape, {at: n for at, (n, _) in changes.items()})
    return replace(case, shape=shape, call=case.call.sized(out))


def with_scales(case: Case, scales: tuple[float, ...]) -> Case:
    return with_arguments(case, size=None, scale_factor=scales)
