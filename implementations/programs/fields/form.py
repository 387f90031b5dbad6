"""Which calls cannot be sent at all, and the destinations of those that can."""

from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from opconform.spec.dtypes import DType, Shape
from opconform.spec.operator import Call
from opconform.spec.rules import Refused

# The shape and the dtype of each result.
Forms: TypeAlias = list[tuple[Shape, DType]]


def require_form(
    call: Call, shape: Shape, check: Callable[[Shape], Any], sent: Collection[str] = ()
) -> None:
    """Raises Refused for arguments that the fields cannot hold, or that give no destination.

    Those break a rule of the `args` kind, other than the rules in `sent`. Any other call goes to
    the kernel, whose job it is to refuse those that have no meaning.
    """
    try:
        check(shape)
    except Refused as refusal:
        malformed = ".args." in refusal.rule and refusal.rule not in sent
        if malformed or min(call.nominal_shape(shape), default=0) < 0:
            raise
