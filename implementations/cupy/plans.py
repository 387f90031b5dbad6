"""Calls, checked and lowered once. A plan holds no device memory, so it suits any stream."""

import pickle
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

import numpy as np

from opconform.spec.caching import shared
from opconform.spec.dtypes import Array, DType, Scalar, Shape
from opconform.spec.fill.call import cast
from opconform.spec.pad.call import Pad, Padding
from opconform.spec.resize.convention import Resize
from opconform.spec.resize.interpolate import Interpolate

T = TypeVar("T")
# How many plans are kept, and how many launches of each kind.
KEPT = 1024


@dataclass(frozen=True, eq=False)
class Plan(Generic[T]):
    """`lowered` is for an input of this shape and dtype. A plan equals only itself."""

    shape: Shape
    dtype: DType
    lowered: T
    constant: Array


def interpolation(options: tuple[Any, ...], shape: Shape, dtype: DType) -> Plan[Resize]:
    lowered = Interpolate(*options).lower(shape, dtype)
    return Plan(shape, dtype, lowered, shared(np.zeros((), dtype)))


def padding(options: tuple[Any, ...], shape: Shape, dtype: DType) -> Plan[Padding]:
    call = Pad(*options)
    lowered = call.lower(shape)
    return Plan(shape, dtype, lowered, shared(call.element(lowered, dtype)))


def element(value: Scalar, dtype: DType) -> Array:
    return shared(cast(value, dtype))


@lru_cache(KEPT)
def _made(make: Callable[..., Any], options: bytes, *more: Hashable) -> Any:
    return make(pickle.loads(options), *more)


def kept(make: Callable[..., T], options: object, *more: Hashable) -> T:
    """`make(options, *more)`, worked out from its key alone, so that it cannot be stale.

    The key is a pickle, since `==` takes -0.0 for 0.0 and a size of 2.0 for 2, and a list can
    change.
    """
    try:
        key = pickle.dumps(options)
    except (pickle.PicklingError, AttributeError, TypeError):
        return make(options, *more)
    made: T = _made(make, key, *more)
    return made
