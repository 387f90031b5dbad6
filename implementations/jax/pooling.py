"""The five kernels of the pools, for either kind of array. A mean of floats is a tap table."""

from types import ModuleType
from typing import Any

import numpy as np

from opconform.implementations.jax import flat, flat_pools, traced, traced_pools
from opconform.implementations.jax.windows import windows_of
from opconform.spec.dtypes import DType, Shape
from opconform.spec.pool.windows import Pooling
from opconform.spec.resize.convention import Integer


def _sums(x: Any) -> ModuleType:
    return flat if isinstance(x, np.ndarray) else traced


def _pools(*arrays: Any) -> ModuleType:
    return flat_pools if all(isinstance(each, np.ndarray) for each in arrays) else traced_pools


def zeros(like: Any, shape: Shape, dtype: DType | None = None) -> Any:
    return _sums(like).filled(shape, np.zeros((), dtype or like.dtype))


def _means(plan: Pooling) -> traced.Passes:
    return [(position, each.mean) for position, each in windows_of(plan)]


def average(x: Any, plan: Pooling) -> Any:
    if 0 in plan.out_shape:
        return zeros(x, plan.out_shape)
    return _sums(x).weigh(x, _means(plan), Integer.NEAREST)


def average_backward(grad: Any, shape: Shape, plan: Pooling) -> Any:
    return _sums(grad).scatter(grad, _means(plan)[::-1]) if grad.size else zeros(grad, shape)


def integer_average(x: Any, plan: Pooling) -> Any:
    if 0 in plan.out_shape:
        return zeros(x, plan.out_shape)
    return _pools(x).integer_average(x, plan)


def maximum(x: Any, plan: Pooling) -> tuple[Any, Any]:
    if 0 in plan.out_shape:
        return zeros(x, plan.out_shape), zeros(x, plan.out_shape, np.dtype(np.int64))
    values, indices = _pools(x).maximum(x, plan)
    return values, indices


def maximum_backward(grad: Any, x: Any, plan: Pooling) -> Any:
    if not grad.size:
        return zeros(grad, x.shape)
    return _pools(grad, x).maximum_backward(grad, x, plan)
