"""A narrow fault: the plain kernel, with a wrong result behind several conditions."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from opconform import reference
from opconform.spec.dtypes import Array

# Takes the right result and then the kernel's arguments. It changes the result, or returns another.
Spoiler = Callable[..., Array | None]


@dataclass(frozen=True)
class Fault:
    """`mode` is the `-k` expression to search. `trigger` is a case that the kernel gets wrong."""

    spoil: Spoiler
    mode: str
    trigger: str

    @property
    def name(self) -> str:
        return self.spoil.__name__

    @property
    def op(self) -> str:
        return self.trigger.partition(":")[0]

    @property
    def kernel(self) -> Callable[..., Array]:
        """It refuses as the plain kernel does, and is right in other modes and on empty arrays."""
        plain = getattr(reference, self.op)
        signature = inspect.signature(plain)

        @wraps(plain)
        def kernel(*leading: Any, **options: Any) -> Array:
            right: Array = plain(*leading, **options)
            if not (right.size and getattr(leading[0], "size", 1)):
                return right
            given = signature.bind(*leading, **options)
            given.apply_defaults()
            (_, first), *rest = given.arguments.items()
            if given.arguments.get("mode") not in (None, self.mode.split()[0]):
                return right
            wrong = self.spoil(right, first, **dict(rest))
            return right if wrong is None else wrong

        return kernel


def fault(mode: str, trigger: str) -> Callable[[Spoiler], Fault]:
    return lambda spoil: Fault(spoil, mode, trigger)


def is_channels_last(x: Array) -> bool:
    """Packed, with several channels innermost."""
    moved = x.transpose(0, *range(2, x.ndim), 1) if x.ndim > 2 else x
    return bool(moved.flags.c_contiguous and not x.flags.c_contiguous)


def is_misaligned(x: Array) -> bool:
    return bool(x.flags.c_contiguous and x.ctypes.data % 16)
