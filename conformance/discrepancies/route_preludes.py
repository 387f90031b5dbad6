"""For each built-in converter, the part of a standalone script that exports a call and runs it."""

_MODULE = """
import os
import tempfile

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import torch
import torch.nn.functional as F


class Call(torch.nn.Module):
    def forward(self, x, grid=None):
        return CALL


def run(x):
    arrays = [x, *(globals()[name] for name in OTHERS)]
    return tuple(converted(Call().eval(), tuple(map(torch.tensor, arrays)), arrays))
"""
_THROUGH_ONNX = """

def converted(module, example, arrays):
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/call.onnx"
        torch.onnx.export(module, example, path, dynamo=%s, verbose=False)
        return %s
"""
_ONNXRUNTIME = """

def on_onnxruntime(path, arrays):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    return session.run(None, {each.name: x for each, x in zip(session.get_inputs(), arrays)})
"""
_OPENVINO = """

def on_openvino(model, arrays):
    import openvino

    compiled = openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return compiled(arrays[: len(compiled.inputs)]).to_tuple()
"""
_DIRECTLY = """

def converted(module, example, arrays):
    import openvino

    return on_openvino(openvino.convert_model(module, example_input=example), arrays)
"""

PRELUDES = {
    f"{exporter}/{runtime}": (
        _MODULE + running + _THROUGH_ONNX % (is_dynamo, f"on_{runtime}(path, arrays)")
    )
    for exporter, is_dynamo in (("onnx", True), ("onnx-script", False))
    for runtime, running in (("onnxruntime", _ONNXRUNTIME), ("openvino", _OPENVINO))
} | {"openvino": _MODULE + _OPENVINO + _DIRECTLY}
