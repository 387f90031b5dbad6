"""ONNX Runtime's Resize, Pad and ConstantOfShape on the CPU, each as a model of one node."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from opconform.errors import Unsupported
from opconform.implementations.libraries import spellings
from opconform.implementations.libraries.equivalents import LIBRARIES, free_scales, require
from opconform.spec.dtypes import INTEGERS, Array, DType, Scalar, Shape
from opconform.spec.fill import call as fill
from opconform.spec.pad.call import Pad
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets import Preset

_OPSET, _IR_VERSION = 19, 9
__version__ = f"ONNX Runtime {onnxruntime.__version__}, opset {_OPSET}"
_LIBRARY = LIBRARIES["onnxruntime"]
_INPUTS = {
    "Resize": ("x", "roi", "scales", "sizes"),
    "Pad": ("x", "pads", "constant_value"),
    "ConstantOfShape": ("shape",),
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


def _run(operator: str, dtype: DType, inputs: dict[str, Array], **attributes: Any) -> Array:
    require(dtype, "float32", "float64", "float16", *INTEGERS, "bool")

    def declared(name: str, dtype: DType) -> Any:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)

    names = [name if name in inputs else "" for name in _INPUTS[operator]]
    graph = helper.make_graph(
        [helper.make_node(operator, names, ["y"], **attributes)],
        operator,
        [declared(name, values.dtype) for name, values in inputs.items()],
        [declared("y", dtype)],
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
    y: Array = _session(model.SerializeToString()).run(None, inputs)[0]
    return y


def resize(x: Array, shape: Shape, convention: Preset) -> Array:
    spellings.of_preset(convention, "onnx")
    if convention.mode == "cubic" and x.ndim != 4:
        raise Unsupported("its cubic resizes only height and width")
    inputs = {"x": x, "sizes": np.array(shape, np.int64)}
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


def pad(x: Array, pad: Sequence[int], **options: Any) -> Array:
    call = Pad(pad, **options)
    pads, mode = spellings.onnx_pad(call, x.shape)
    value = call.element(call.lower(x.shape), x.dtype)
    if not x.ndim:
        raise Unsupported("it pads no scalar")
    inputs = {"x": x, "pads": np.array(pads, np.int64), "constant_value": value}
    return _run("Pad", x.dtype, inputs, mode=mode)


def full(shape: Shape, value: Scalar, dtype: DType) -> Array:
    """The value is a tensor of the result's dtype, so the cast is ours, not the library's."""
    element = numpy_helper.from_array(fill.cast(value, dtype).reshape(1))
    return _run("ConstantOfShape", dtype, {"shape": np.array(shape, np.int64)}, value=element)


def describe_call(operator: str, first: Any, *rest: Any, **options: Any) -> str:
    if operator == "full":
        return spellings.written("ConstantOfShape", list(first), value=rest[0])
    if operator == "pad":
        return spellings.PADS["onnxruntime"](Pad(*rest, **options), first.shape)
    if operator == "interpolate" and (scaled := _scaled(Interpolate(**options), first.shape)):
        return spellings.SCALED["onnxruntime"](*scaled)
    return spellings.RESIZES["onnxruntime"](*_LIBRARY.arguments(operator, first, *rest, **options))
