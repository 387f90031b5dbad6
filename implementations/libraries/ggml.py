"""ggml's interpolate, pads, fill and pools, from ggml-python or from any other build."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np

from opconform.errors import Unsupported
from opconform.implementations.libraries import ggml_graph, pools, spellings
from opconform.implementations.libraries.equivalents import LIBRARIES, require
from opconform.implementations.libraries.ggml_backend import Backend
from opconform.implementations.libraries.ggml_graph import Graphs, Operation
from opconform.spec.dtypes import Array, Scalar, Shape
from opconform.spec.fill import call as fill
from opconform.spec.operator import check_gradient
from opconform.spec.operators import OPERATORS
from opconform.spec.pad.call import Pad
from opconform.spec.pool.call import CALLS
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets.ggml import Ggml

_LIBRARY = LIBRARIES["ggml"]
_FLAGS = {"NEAREST": 0, "BILINEAR": 1, "BICUBIC": 2, "CORNERS": 1 << 8, "ANTIALIAS": 1 << 9}
_PROBE_ELEMENTS = 1024
_POOLS = [name for name, call in CALLS.items() if call.rank < 3]


def _doubts(x: Array, **others: bool) -> tuple[str, ...]:
    found = {x.dtype.name: x.dtype != np.float32, **others}
    return tuple(name.replace("_", " ") for name, holds in found.items() if holds)


def _resizing(x: Array, shape: Shape, convention: Ggml) -> Operation:
    flags = sum(_FLAGS[name.rpartition("_")[2]] for name in spellings.ggml_flags(convention))
    unfiltered = convention.antialias and convention.mode != "bilinear"
    doubts = _doubts(x, antialias_in_this_mode=unfiltered)
    if convention.mode == "bicubic" and not doubts:
        doubts = ("bicubic",)  # older builds do not have it
    return Operation("ggml_interpolate", (*shape[::-1], flags), doubts)


def _filling(function: str, x: Array, value: Scalar) -> Operation:
    """It takes a C float, so the range check and the rounding to float32 are ours."""
    fill.cast(value, x.dtype)
    number = float(fill.cast(value, np.dtype(np.float32)))
    return Operation(function, [number], _doubts(x), needs_contiguous=True)


def _has_planes_in_turn(x: Array, rank: int) -> bool:
    """Whether each plane of the last `rank` axes ends before the next, at one even step."""
    step, channels = x.strides[-rank - 1], x.shape[-rank - 1]
    plane = list(zip(x.shape[-rank:], x.strides[-rank:], strict=True))
    # A view's packed axis gets a stride of one element, so that must not fall to a lone channel.
    if rank == 2 and not any(length == 1 or stride == x.itemsize for length, stride in plane):
        return False
    is_even = x.ndim == rank + 1 or len(x) == 1 or x.strides[0] == step * channels
    return is_even and step > sum((length - 1) * stride for length, stride in plane)


class Kernels:
    def __init__(self, device: str = "cpu", folder: str | None = None) -> None:
        self._backend = backend = Backend(device, folder)
        self._graphs = Graphs(backend)
        threads = ", with 1 thread and with 3" if backend.set_threads else ""
        self.__version__ = f"{backend.version}, device {backend.device}{threads}"
        for name in _POOLS:
            setattr(self, name, partial(self._pool, name))
            setattr(self, f"{name}_backward", partial(self._pool_backward, name))

    def _run(
        self, operation: Operation, x: Array, shape: Shape, out: Array | None, *more: Array
    ) -> Array:
        """ggml lays out its own results, so a destination with other strides gets a copy."""
        require(x.dtype, *ggml_graph.TYPES)
        if 0 in x.shape + shape:
            raise Unsupported("its backends skip empty tensors")
        own = out if out is not None and ggml_graph.fits(out) else np.full(shape, np.nan, x.dtype)
        self._graphs.run(operation, [x, *more], own)
        if out is not None and out is not own:
            out[...] = own
        return own if out is None else out

    @cached_property
    def _has_antialias(self) -> bool:
        """A build from before that flag ignores it, and so takes it even with nearest.

        Circular pads came after the flag, so a build that has those need not be asked.
        """
        if self._backend.has("ggml_pad_ext_circular"):
            return True
        x = np.zeros((1, 1, 1, 1), np.float32)
        try:
            self._run(_resizing(x, x.shape, Ggml(mode="nearest", antialias=True)), x, x.shape, None)
        except Unsupported:
            return True
        return False

    def _resize(self, x: Array, shape: Shape, convention: Ggml) -> Operation:
        if convention.antialias and not self._has_antialias:
            raise Unsupported("this build is older than GGML_SCALE_FLAG_ANTIALIAS")
        return _resizing(x, shape, convention)

    def resize(self, x: Array, shape: Shape, convention: Ggml, out: Array | None = None) -> Array:
        spellings.of_preset(convention, "ggml")
        if x.ndim != 4 or len(shape) != 4:
            raise Unsupported("ggml_interpolate takes four lengths")
        return self._run(self._resize(x, shape, convention), x, tuple(shape), out)

    def interpolate(self, x: Array, *, out: Array | None = None, **options: Any) -> Array:
        convention, shape = _LIBRARY.arguments("interpolate", x, **options)
        operation = self._resize(x, shape, convention)
        images = x[:, :, None] if x.ndim == 3 else x
        return self._run(operation, images, Interpolate(**options).out_shape(x.shape), out)

    def pad(
        self, x: Array, pad: Sequence[int], *, out: Array | None = None, **options: Any
    ) -> Array:
        call = Pad(pad, **options)
        function, amounts = spellings.ggml_pad(call, x.shape)
        if x.ndim > 4 and any(amounts[6:]):
            raise Unsupported("it has only four axes")
        operation = Operation(function, amounts)
        if call.mode == "reflect":
            too_wide = x.ndim > 0 and max(amounts) >= x.shape[-1]
            doubts = _doubts(x, a_negative_amount=min(amounts) < 0, a_second_reflection=too_wide)
            operation = Operation(function, amounts, doubts, needs_contiguous=True)
        return self._run(operation, x, call.nominal_shape(x.shape), out)

    def full_like(self, x: Array, value: Scalar, out: Array | None = None) -> Array:
        require(x.dtype, *ggml_graph.TYPES)
        return self._run(_filling("ggml_fill", x, value), x, x.shape, out)

    def fill_(self, x: Array, value: Scalar) -> Array:
        require(x.dtype, *ggml_graph.TYPES)
        operation = _filling("ggml_fill_inplace", x, value)
        if not x.size:
            raise Unsupported("its backends skip empty tensors")
        self._graphs.run(operation, [x], None)
        return x

    @cached_property
    def _pools_any_view(self) -> bool:
        """In ggml 0.15 a pool steps from plane to plane until it passes the view's last byte.

        On other views it then runs through memory without limit. This one is so small that it
        stays inside its buffers, and shows whether a build still does that.
        """
        x = np.arange(_PROBE_ELEMENTS, dtype=np.float32)[:16].reshape(2, 2, 2, 2)
        x, out = x.transpose(0, 3, 1, 2), np.zeros(_PROBE_ELEMENTS, np.float32)[:16]
        self._graphs.run(Operation("ggml_pool_2d", [0, 1, 1, 1, 1, 0, 0]), [x], out)
        return np.array_equal(out, x.ravel())

    def _pool(
        self, operator: str, x: Array, size: Any, *, out: Array | None = None, **options: Any
    ) -> Array:
        call = pools.call_of(operator, size, **options)
        function, kind, numbers = pools.ggml_pool(call, x.shape, backward=False)
        require(x.dtype, "float32")  # the result of any input is float32
        if x.size and not (_has_planes_in_turn(x, call.rank) or self._pools_any_view):
            raise Unsupported("its pools overrun memory unless the planes lie in turn, evenly")
        operation = Operation(function, [pools.GGML_POOLS.index(kind), *numbers])
        images = x[..., None, :] if call.rank == 1 and function == "ggml_pool_2d" else x
        return self._run(operation, images, call.nominal_shape(x.shape), out)

    def _pool_backward(
        self,
        operator: str,
        grad_output: Array,
        x: Any,
        size: Any,
        *,
        out: Array | None = None,
        **options: Any,
    ) -> Array:
        """For an average, `x` is only the input's shape."""
        call = pools.call_of(operator, size, **options)
        x = x if call.is_max else np.zeros(x, grad_output.dtype)
        check_gradient(grad_output.shape, call.nominal_shape(x.shape))
        function, kind, numbers = pools.ggml_pool(call, x.shape, backward=True)
        require(x.dtype, "float32")
        operation = Operation(function, [pools.GGML_POOLS.index(kind), *numbers])
        grad, images = (a[..., None, :] if call.rank == 1 else a for a in (grad_output, x))
        return self._run(operation, grad, x.shape, out, images)

    def in_first_edition(self, operator: str, x: Array, *rest: Any, **options: Any) -> Array | None:
        """There a build from before antialias was given that flag all the same."""
        if operator not in ("resize", "interpolate") or self._has_antialias:
            return None
        if not (rest[1].antialias if operator == "resize" else options.get("antialias")):
            return None
        ignoring = copy(self)
        ignoring._has_antialias = True
        result: Array = getattr(ignoring, operator)(x, *rest, **options)
        return result

    def describe_call(self, operator: str, x: Array, *rest: Any, **options: Any) -> str:
        if OPERATORS[operator].family == "pool":
            backward, call = (
                OPERATORS[operator].backward,
                pools.call_of(operator, rest[-1], **options),
            )
            shape = getattr(rest[0], "shape", rest[0]) if backward else x.shape
            function, kind, numbers = pools.ggml_pool(call, shape, backward=backward)
            operands = ("grad", "x") if backward else ("x",)
            return spellings.written(function, "ctx", *operands, kind, *numbers)
        if operator == "pad":
            return spellings.PADS["ggml"](Pad(*rest, **options), x.shape)
        if operator in ("resize", "interpolate"):
            return spellings.RESIZES["ggml"](*_LIBRARY.arguments(operator, x, *rest, **options))
        function = "ggml_fill_inplace" if operator == "fill_" else "ggml_fill"
        return spellings.written(function, "ctx", "x", *_filling(function, x, *rest).arguments)
