"""ONNX Runtime's operators on the CPU, each as a model of one node."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import ctypes
import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from opconform.errors import Unsupported
from opconform.implementations.libraries import pools, releases, spellings
from opconform.implementations.libraries.equivalents import LIBRARIES, free_scales
from opconform.spec.dtypes import DTYPES, Array, DType, Scalar, Shape
from opconform.spec.fill import call as fill
from opconform.spec.grid.call import GridSample
from opconform.spec.pad.call import Pad
from opconform.spec.pool.call import CALLS
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets import Preset
from opconform.spec.resize.presets.onnx import LAST_OPSETS, Onnx

_OPSET, _IR_VERSION = 19, 9
# The first in which GridSample has three spatial axes.
_GRID_OPSET = 20
# The first in which each of these operators takes bfloat16.
_BFLOAT16, _BFLOAT16_OPSET = DTYPES["bfloat16"], 22
__version__ = (
    f"ONNX Runtime {onnxruntime.__version__}, opset {_OPSET} "
    f"({_GRID_OPSET} for GridSample, {_BFLOAT16_OPSET} for bfloat16)"
)
preset_doubts = releases.preset_doubts("onnxruntime", onnxruntime.__version__)
_LIBRARY = LIBRARIES["onnxruntime"]
_INPUTS = {
    "Resize": ("x", "roi", "scales", "sizes"),
    "Pad": ("x", "pads", "constant_value"),
}

onnxruntime.set_default_logger_severity(4)  # each error also arrives as an exception


@lru_cache(maxsize=256)
def _session(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the workers already fill the cores
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except (NoKernel, InvalidGraph):
        raise Unsupported("it has no kernel for this dtype") from None
    except (Fail, InvalidArgument) as error:
        if "official support for domain" in str(error):
            raise Unsupported("it is older than the opset that this call needs") from None
        if "is not currently registered or supported" in str(error):
            raise Unsupported("it has no tensors of this dtype") from None
        raise


def _to_runtime(values: Array) -> Any:
    """Its bindings do not know NumPy's bfloat16, so that goes in and comes out as bits."""
    dense = np.array(values, order="C")
    if values.dtype != _BFLOAT16:
        return onnxruntime.OrtValue.ortvalue_from_numpy(dense)
    bits = dense.view(np.uint16)
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, TensorProto.BFLOAT16)


def _from_runtime(value: Any) -> Array:
    if value.element_type() != TensorProto.BFLOAT16:
        return np.array(value.numpy())
    size = math.prod(value.shape()) * _BFLOAT16.itemsize
    bits = bytearray(ctypes.string_at(value.data_ptr(), size) if size else b"")
    return np.frombuffer(bits, _BFLOAT16).reshape(value.shape())


def _opset(node: pools.Node, dtype: DType) -> int:
    if last := LAST_OPSETS.get(node.attributes.get("coordinate_transformation_mode", "")):
        return last
    if dtype == _BFLOAT16:
        return _BFLOAT16_OPSET
    return _GRID_OPSET if node.operator == "GridSample" else _OPSET


def _results(node: pools.Node, dtype: DType, inputs: dict[str, Array]) -> list[Array]:
    def declared(name: str, dtype: DType) -> Any:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)

    names = [name if name in inputs else "" for name in _INPUTS.get(node.operator, inputs)]
    outputs = {"y": dtype, "indices": np.dtype(np.int64)} if node.has_indices else {"y": dtype}
    graph = helper.make_graph(
        [helper.make_node(node.operator, names, list(outputs), **node.attributes)],
        node.operator,
        [declared(name, values.dtype) for name, values in inputs.items()],
        [declared(name, kind) for name, kind in outputs.items()],
    )
    opsets = [helper.make_opsetid("", _opset(node, dtype))]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
    session = _session(model.SerializeToString())
    if dtype != _BFLOAT16:
        return list(session.run(None, inputs))
    given = {name: _to_runtime(values) for name, values in inputs.items()}
    return list(map(_from_runtime, session.run_with_ort_values(None, given)))


def _run(operator: str, dtype: DType, inputs: dict[str, Array], **attributes: Any) -> Array:
    return _results(pools.Node(operator, attributes), dtype, inputs)[0]


def resize(x: Array, shape: Shape, convention: Preset) -> Array:
    spellings.of_preset(convention, "onnx")
    if convention.mode == "cubic" and x.ndim != 4:
        raise Unsupported("its cubic resizes only height and width")
    assert isinstance(convention, Onnx)
    inputs = {"x": x, "scales": np.array(convention.scales, np.float32)}
    if not convention.scales:
        inputs["sizes"] = np.array(shape, np.int64)
    if convention.coordinate_transformation_mode in LAST_OPSETS:
        inputs["roi"] = np.empty(0, np.float32)  # there, only `sizes` may be left out
    elif not convention.scales:
        del inputs["scales"]
    return _run("Resize", x.dtype, inputs, **spellings.onnx_attributes(convention))


def _scaled(call: Interpolate, shape: Shape) -> tuple[Preset, list[float]] | None:
    """The options and `scales`, for a call that `sizes` cannot express."""
    scales = free_scales(call, shape)
    return (_LIBRARY.closest(call, True), scales) if scales else None


def by_scales(x: Array, convention: Preset, scales: Sequence[float]) -> Array:
    inputs = {"x": x, "scales": np.array(scales, np.float32)}
    return _run("Resize", x.dtype, inputs, **spellings.onnx_attributes(convention))


def interpolate(x: Array, **options: Any) -> Array:
    if scaled := _scaled(Interpolate(**options), x.shape):
        return by_scales(x, *scaled)
    return _LIBRARY.interpolate(resize, x, **options)


def _pad_inputs(x: Array, call: Pad) -> tuple[dict[str, Array], str]:
    pads, mode = spellings.onnx_pad(call, x.shape)
    value = call.element(call.lower(x.shape), x.dtype)
    if not x.ndim:
        raise Unsupported("it pads no scalar")
    return {"x": x, "pads": np.array(pads, np.int64), "constant_value": value}, mode


def pad(x: Array, pad: Sequence[int], **options: Any) -> Array:
    inputs, mode = _pad_inputs(x, Pad(pad, **options))
    return _run("Pad", x.dtype, inputs, mode=mode)


def full(shape: Shape, value: Scalar, dtype: DType) -> Array:
    """The value is a tensor of the result's dtype, so the cast is ours, not the library's."""
    element = numpy_helper.from_array(fill.cast(value, dtype).reshape(1))
    return _run("ConstantOfShape", dtype, {"shape": np.array(shape, np.int64)}, value=element)


def _pool(operator: str, x: Array, size: Any, **options: Any) -> Array | tuple[Array, ...]:
    call = pools.call_of(operator, size, **options)
    node, is_batched = pools.onnx_pool(call, x.shape), x.ndim == call.rank + 2
    results = _results(node, x.dtype, {"x": x if is_batched else x[None]})
    if node.has_indices:
        # ONNX counts from the start of the tensor, and PyTorch from that of the plane.
        indices, plane = results[1], math.prod(x.shape[-call.rank :])
        planes = np.arange(math.prod(indices.shape[:2]))
        indices -= plane * planes.reshape(*indices.shape[:2], *[1] * call.rank)
    results = results if is_batched else [each[0] for each in results]
    return tuple(results) if node.has_indices else results[0]


globals().update({name: partial(_pool, name) for name in CALLS})


def _grid_node(
    x: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> pools.Node:
    call = GridSample.of(grid, mode, padding_mode, align_corners)
    return pools.onnx_grid_sample(call, x.shape, x.dtype)


def grid_sample(x: Array, grid: Array, **options: Any) -> Array:
    return _results(_grid_node(x, grid, **options), x.dtype, {"x": x, "grid": grid})[0]


def describe_call(operator: str, first: Any, *rest: Any, **options: Any) -> str:
    if operator in CALLS:
        call = pools.call_of(operator, *rest, **options)
        return pools.onnx_pool(call, first.shape).text("x")
    if operator == "grid_sample":
        return _grid_node(first, *rest, **options).text("x", "grid")
    if operator == "full":
        return spellings.written("ConstantOfShape", list(first), value=rest[0])
    if operator == "pad":
        return spellings.PADS["onnxruntime"](Pad(*rest, **options), first.shape)
    if operator == "interpolate" and (scaled := _scaled(Interpolate(**options), first.shape)):
        return spellings.SCALED["onnxruntime"](*scaled)
    return spellings.RESIZES["onnxruntime"](*_LIBRARY.arguments(operator, first, *rest, **options))


def in_first_edition(operator: str, first: Any, *rest: Any, **options: Any) -> None:
    """There bfloat16 was declined, unless the call was refused first. Now the runtime is asked."""
    if (rest[1] if operator == "full" else first.dtype) != _BFLOAT16:
        return
    if operator == "full":
        fill.cast(rest[0], _BFLOAT16)
    elif operator == "pad":
        _pad_inputs(first, Pad(*rest, **options))
    else:
        return
    raise Unsupported("it was not given bfloat16")
