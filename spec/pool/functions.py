"""The signatures and refusals of the 24 pool functions, on top of five kernels."""

from collections.abc import Sequence
from functools import partialmethod
from typing import Any, Protocol

import numpy as np

from opconform.spec.dtypes import Shape
from opconform.spec.operator import check_gradient
from opconform.spec.pool import call as calls
from opconform.spec.pool.call import AdaptiveAvgPool, AdaptiveMaxPool, AvgPool, MaxPool, Pool
from opconform.spec.pool.sizes import OutputSize, Sizes
from opconform.spec.pool.windows import Pooling


class PoolKernels(Protocol):
    """Each is given a call that has a meaning, though its result may be empty."""

    def average(self, x: Any, plan: Pooling) -> Any: ...

    def integer_average(self, x: Any, plan: Pooling) -> Any:
        """Rule pool.integer.1, for int64."""

    def average_backward(self, grad: Any, shape: Shape, plan: Pooling) -> Any: ...

    def maximum(self, x: Any, plan: Pooling) -> tuple[Any, Any]:
        """The values and their indices."""

    def maximum_backward(self, grad: Any, x: Any, plan: Pooling) -> Any: ...


class PoolFunctions:
    """As in `torch.nn.functional`. Each raises ValueError for a call that has no meaning."""

    def __init__(self, kernels: PoolKernels) -> None:
        self._pools = kernels

    def _average(self, call: Pool, x: Any) -> Any:
        if isinstance(call, AvgPool) and x.dtype == np.int64:
            return self._pools.integer_average(x, call.lower(x.shape))
        return self._pools.average(x, call.lower(x.shape))

    def _average_backward(self, call: Pool, grad: Any, shape: Sequence[int]) -> Any:
        plan = call.lower(tuple(shape))
        check_gradient(grad.shape, plan.out_shape)
        return self._pools.average_backward(grad, tuple(shape), plan)

    def _maximum(self, call: Pool, x: Any, return_indices: bool) -> Any:
        call.check_dtype(x.dtype)
        values, indices = self._pools.maximum(x, call.lower(x.shape))
        return (values, indices) if return_indices else values

    def _maximum_backward(self, call: Pool, grad: Any, x: Any) -> Any:
        call.check_dtype(x.dtype)
        plan = call.lower(x.shape)
        check_gradient(grad.shape, plan.out_shape)
        return self._pools.maximum_backward(grad, x, plan)

    def avg_pool1d(
        self,
        x: Any,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> Any:
        call = calls.AvgPool1d(kernel_size, stride, padding, ceil_mode, count_include_pad)
        return self._average(call, x)

    def avg_pool1d_backward(
        self,
        grad_output: Any,
        input_shape: Sequence[int],
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> Any:
        call = calls.AvgPool1d(kernel_size, stride, padding, ceil_mode, count_include_pad)
        return self._average_backward(call, grad_output, input_shape)

    def _avg_pool(
        self,
        kind: type[AvgPool],
        x: Any,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Any:
        call = kind(kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
        return self._average(call, x)

    def _avg_pool_backward(
        self,
        kind: type[AvgPool],
        grad_output: Any,
        input_shape: Sequence[int],
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Any:
        call = kind(kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
        return self._average_backward(call, grad_output, input_shape)

    def _max_pool(
        self,
        kind: type[MaxPool],
        x: Any,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        call = kind(kernel_size, stride, padding, ceil_mode, dilation)
        return self._maximum(call, x, return_indices)

    def _max_pool_backward(
        self,
        kind: type[MaxPool],
        grad_output: Any,
        x: Any,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
    ) -> Any:
        call = kind(kernel_size, stride, padding, ceil_mode, dilation)
        return self._maximum_backward(call, grad_output, x)

    def _adaptive_avg(self, kind: type[AdaptiveAvgPool], x: Any, output_size: OutputSize) -> Any:
        return self._average(kind(output_size), x)

    def _adaptive_avg_backward(
        self,
        kind: type[AdaptiveAvgPool],
        grad_output: Any,
        input_shape: Sequence[int],
        output_size: OutputSize,
    ) -> Any:
        return self._average_backward(kind(output_size), grad_output, input_shape)

    def _adaptive_max(
        self,
        kind: type[AdaptiveMaxPool],
        x: Any,
        output_size: OutputSize,
        return_indices: bool = False,
    ) -> Any:
        return self._maximum(kind(output_size), x, return_indices)

    def _adaptive_max_backward(
        self, kind: type[AdaptiveMaxPool], grad_output: Any, x: Any, output_size: OutputSize
    ) -> Any:
        return self._maximum_backward(kind(output_size), grad_output, x)

    avg_pool2d = partialmethod(_avg_pool, calls.AvgPool2d)
    avg_pool3d = partialmethod(_avg_pool, calls.AvgPool3d)
    avg_pool2d_backward = partialmethod(_avg_pool_backward, calls.AvgPool2d)
    avg_pool3d_backward = partialmethod(_avg_pool_backward, calls.AvgPool3d)
    max_pool1d = partialmethod(_max_pool, calls.MaxPool1d)
    max_pool2d = partialmethod(_max_pool, calls.MaxPool2d)
    max_pool3d = partialmethod(_max_pool, calls.MaxPool3d)
    max_pool1d_backward = partialmethod(_max_pool_backward, calls.MaxPool1d)
    max_pool2d_backward = partialmethod(_max_pool_backward, calls.MaxPool2d)
    max_pool3d_backward = partialmethod(_max_pool_backward, calls.MaxPool3d)
    adaptive_avg_pool1d = partialmethod(_adaptive_avg, calls.AdaptiveAvgPool1d)
    adaptive_avg_pool2d = partialmethod(_adaptive_avg, calls.AdaptiveAvgPool2d)
    adaptive_avg_pool3d = partialmethod(_adaptive_avg, calls.AdaptiveAvgPool3d)
    adaptive_avg_pool1d_backward = partialmethod(_adaptive_avg_backward, calls.AdaptiveAvgPool1d)
    adaptive_avg_pool2d_backward = partialmethod(_adaptive_avg_backward, calls.AdaptiveAvgPool2d)
    adaptive_avg_pool3d_backward = partialmethod(_adaptive_avg_backward, calls.AdaptiveAvgPool3d)
    adaptive_max_pool1d = partialmethod(_adaptive_max, calls.AdaptiveMaxPool1d)
    adaptive_max_pool2d = partialmethod(_adaptive_max, calls.AdaptiveMaxPool2d)
    adaptive_max_pool3d = partialmethod(_adaptive_max, calls.AdaptiveMaxPool3d)
    adaptive_max_pool1d_backward = partialmethod(_adaptive_max_backward, calls.AdaptiveMaxPool1d)
    adaptive_max_pool2d_backward = partialmethod(_adaptive_max_backward, calls.AdaptiveMaxPool2d)
    adaptive_max_pool3d_backward = partialmethod(_adaptive_max_backward, calls.AdaptiveMaxPool3d)
