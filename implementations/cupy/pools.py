"""The five kernels of the pools, on top of a device. A mean of floats is a tap table."""

from collections.abc import Callable
from functools import partial
from typing import Any

from opconform.implementations.cupy import launch, windowed
from opconform.implementations.cupy.device import View
from opconform.implementations.cupy.memory import Memory
from opconform.spec.caching import by_axis
from opconform.spec.dtypes import DTYPES, Shape
from opconform.spec.pool.windows import PoolAxis, Pooling


class Pools:
    def __init__(self, memory: Memory, keeps_tables: bool) -> None:
        self._memory, self._device = memory, memory.device
        self._table: Callable[[PoolAxis], launch.Table] = partial(windowed.mean_table, self._device)
        if keeps_tables:
            self._table = by_axis(self._table)

    def _means(self, plan: Pooling) -> launch.Passes:
        if plan.divisor_override is None:
            return [(position, self._table(axis)) for position, axis in plan.axes]
        return [
            (position, windowed.mean_table(self._device, axis, by))
            for (position, axis), by in zip(plan.axes, (plan.divisor_override, 1, 1), strict=False)
        ]

    def average(self, x: Any, plan: Pooling) -> Any:
        def run(out: View) -> None:
            launch.weigh(self._device, out, self._memory.view(x), self._means(plan))

        return self._memory.into(None, x, plan.out_shape, x.dtype, run)

    def integer_average(self, x: Any, plan: Pooling) -> Any:
        def run(out: View) -> None:
            windowed.integer_average(self._device, out, self._memory.view(x), plan)

        return self._memory.into(None, x, plan.out_shape, x.dtype, run)

    def average_backward(self, grad: Any, shape: Shape, plan: Pooling) -> Any:
        def run(out: View) -> None:
            launch.scatter(self._device, out, self._memory.view(grad), self._means(plan))

        if not grad.size:
            return self._memory.zeros(grad, shape)
        return self._memory.into(None, grad, shape, grad.dtype, run)

    def maximum(self, x: Any, plan: Pooling) -> tuple[Any, Any]:
        indices = launch.empty(self._device, plan.out_shape, DTYPES["int64"])

        def run(out: View) -> None:
            windowed.maximum(self._device, out, indices, self._memory.view(x), plan)

        values = self._memory.into(None, x, plan.out_shape, x.dtype, run)
        return values, self._memory.result(indices, x)

    def maximum_backward(self, grad: Any, x: Any, plan: Pooling) -> Any:
        def run(out: View) -> None:
            view = self._memory.view
            windowed.maximum_backward(self._device, out, view(grad), view(x), plan)

        if not grad.size:
            return self._memory.zeros(grad, x.shape)
        return self._memory.into(None, grad, x.shape, grad.dtype, run)
