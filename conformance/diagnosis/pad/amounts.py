"""Variations of a pad."""

from collections.abc import Mapping

from opconform.conformance.cases.case import Case
from opconform.conformance.diagnosis.variations import with_arguments
from opconform.spec.pad.call import Pad, PadAxis
from opconform.spec.rules import Refused


def call_of(case: Case) -> Pad:
    assert isinstance(case.call, Pad)
    return case.call


def pad_axes(case: Case) -> dict[int, PadAxis]:
    try:
        return dict(call_of(case).padding(case.shape).axes)
    except Refused:
        return {}


def with_amounts(case: Case, changes: Mapping[int, tuple[int, int]]) -> Case:
    sides = [changes.get(at, (axis.before, axis.after)) for at, axis in pad_axes(case).items()]
    return with_arguments(case, pad=tuple(amount for pair in sides for amount in pair))
