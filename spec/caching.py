"""Remembering what was made for an axis, in bounded memory."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Protocol, TypeVar

from opconform.spec.dtypes import Array

# (the most that an axis's two lengths add up to, how many such axes are remembered)
_CLASSES = ((64, 4096), (512, 512), (8192, 32), (2**17, 4))


class Sized(Protocol):
    @property
    def in_size(self) -> int: ...

    @property
    def out_size(self) -> int: ...


A = TypeVar("A", bound=Sized)
T = TypeVar("T")


def by_axis(make: Callable[[A], T]) -> Callable[[A], T]:
    """The longer an axis is, the fewer like it are kept."""
    caches: list[tuple[int, Callable[..., T]]]
    caches = [(longest, lru_cache(count)(make)) for longest, count in _CLASSES]

    @wraps(make)
    def cached(axis: A) -> T:
        length = axis.in_size + axis.out_size
        for longest, function in caches:
            if length <= longest:
                return function(axis)
        return make(axis)

    return cached


def shared(values: Array) -> Array:
    """Read-only, since every caller is handed the same array."""
    values.flags.writeable = False
    return values
