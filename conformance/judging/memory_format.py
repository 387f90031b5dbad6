"""The order of a result's axes in memory. One that is not PyTorch's is noted, and is no fault."""

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.layouts import geometry
from opconform.conformance.judging.reply import Reply
from opconform.spec.dtypes import Array


def axis_order(values: Array) -> tuple[int, ...]:
    """The axes longer than 1, outermost first; or none, if that is their own order."""
    if values.flags.c_contiguous:
        return ()
    long = [axis for axis, length in enumerate(values.shape) if length > 1]
    order = sorted(long, key=lambda axis: -abs(values.strides[axis]))
    return () if order == long else tuple(order)


def _name(order: tuple[int, ...]) -> str:
    if not order:
        return "row-major"
    return "channels-last" if order[-1] == 1 and sorted(order[:-1]) == [*order[:-1]] else "permuted"


def note(case: Case, reply: Reply, pytorch: Reply | None) -> str:
    """How the reply's memory format differs from PyTorch's, or "" if it does not."""
    if pytorch is None or reply.order is None or pytorch.order in (None, reply.order):
        return ""
    # A gradient follows a forward input that the target may never see. And PyTorch has no
    # negative strides, so it was given a dense copy.
    if case.operator.backward or min(geometry(case.layout, case.shape).strides, default=0) < 0:
        return ""
    ours, theirs = _name(reply.order), _name(pytorch.order or ())
    return f"{ours}, where PyTorch's is {'permuted otherwise' if ours == theirs else theirs}"
