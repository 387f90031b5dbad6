"""OpenVINO's own graph, put into the words of ONNX wherever an operator means the same in both.

Any other operator keeps its name after "openvino.", so that nothing takes it for one that it knows.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opconform.implementations.converters.graphs import Graph, Node
from opconform.spec.dtypes import Array

# These take the same inputs in the same order.
_RENAMED = {
    "Add": "Add",
    "Floor": "Floor",
    "Multiply": "Mul",
    "ShapeOf": "Shape",
    "Squeeze": "Squeeze",
    "Subtract": "Sub",
    "Unsqueeze": "Unsqueeze",
}
# Interpolate's modes: that of ONNX, and whether it is Pillow's filter.
_FILTERS = {
    "nearest": ("nearest", False),
    "linear_onnx": ("linear", False),
    "cubic": ("cubic", False),
    "bilinear_pillow": ("linear", True),
    "bicubic_pillow": ("cubic", True),
}
_PAD_MODES = ("constant", "edge", "reflect")

# A node's operator, inputs and attributes.
_Worded = tuple[str, Sequence[str], Mapping[str, Any]]


def _resize(inputs: Sequence[str], given: Mapping[str, Any], axes: list[int]) -> _Worded | None:
    """Pillow's filters take pixel centres, and step by the ratio of the lengths."""
    if given["mode"] not in _FILTERS or any(given["pads_begin"] + given["pads_end"]):
        return None
    mode, is_pillow = _FILTERS[given["mode"]]
    coordinates = given["coordinate_transformation_mode"]
    attributes = {
        "axes": axes,
        "mode": mode,
        "coordinate_transformation_mode": "half_pixel" if is_pillow else coordinates,
        "steps_by_lengths": is_pillow,
        "nearest_mode": given["nearest_mode"],
        "cubic_coeff_a": given["cube_coeff"],
        "antialias": is_pillow,
        "exclude_outside": is_pillow,
    }
    skipped = [""] * (2 if given["shape_calculation_mode"] == "sizes" else 1)
    return "Resize", [inputs[0], *skipped, inputs[1]], attributes


def _pool(kind: str, inputs: Sequence[str], given: Mapping[str, Any]) -> _Worded | None:
    """Plain "ceil" keeps a last window that starts outside, which ONNX's `ceil_mode` does not."""
    if given["auto_pad"] != "explicit" or given["rounding_type"] not in ("floor", "ceil_torch"):
        return None
    attributes = {
        "kernel_shape": given["kernel"],
        "strides": given["strides"],
        "dilations": given.get("dilations", [1] * len(given["kernel"])),
        "pads": given["pads_begin"] + given["pads_end"],
        "ceil_mode": given["rounding_type"] == "ceil_torch",
    }
    if kind == "MaxPool":
        return kind, inputs, {**attributes, "index_axis": given["axis"]}
    return "AveragePool", inputs, {**attributes, "count_include_pad": not given["exclude-pad"]}


class _Reader:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.values: dict[str, Array] = {}

    def _worded(self, op: Any, inputs: list[str]) -> _Worded | None:
        kind, given, known = op.get_type_name(), op.get_attributes(), self.values
        last = known.get(inputs[-1]) if inputs else None
        match kind:
            case "Interpolate" if op.get_type_info().version_id == "opset11" and last is not None:
                return _resize(inputs, given, last.tolist()) if len(inputs) == 3 else None
            case "AvgPool" | "MaxPool":
                return _pool(kind, inputs, given)
            case "Pad" if given["pad_mode"] in _PAD_MODES:
                pads = f"{op.get_name()}.pads"
                self.nodes.append(Node("Concat", inputs[1:3], [pads], {"axis": 0}))
                return "Pad", [inputs[0], pads, *inputs[3:]], {"mode": given["pad_mode"]}
            case "Concat" | "GridSample":
                return kind, inputs, given
            case "Slice" if len(inputs) == 5:
                return kind, [*inputs[:3], inputs[4], inputs[3]], {}
            case "Gather" if last is not None and not given.get("batch_dims"):
                return kind, inputs[:2], {"axis": last.item()}
            case "Reshape":
                return kind, inputs, {"allowzero": not given["special_zero"]}
            case "Transpose" if last is not None:
                return kind, inputs[:1], {"perm": last.tolist()}
            case "ReduceMean":
                return kind, inputs, {"keepdims": given["keep_dims"]}
            case "Broadcast" if given["mode"] in ("numpy", "bidirectional"):
                return "Expand", inputs, {}
            case "Convert" | "ConvertLike":
                return "Cast", inputs[:1], {"to": op.get_element_type().to_dtype()}
        return (_RENAMED[kind], inputs, {}) if kind in _RENAMED else None

    def add(self, op: Any) -> None:
        kind, outputs = op.get_type_name(), list(map(_name, op.outputs()))
        if kind == "Constant":
            self.values[outputs[0]] = np.array(op.data)
        elif kind not in ("Parameter", "Result"):
            inputs = list(map(_name, op.input_values()))
            name, taken, attributes = self._worded(op, inputs) or (f"openvino.{kind}", inputs, {})
            self.nodes.append(Node(name, taken, outputs, attributes))


def _name(output: Any) -> str:
    return f"{output.get_node().get_name()}:{output.get_index()}"


def read(model: Any, inputs: Sequence[Array]) -> Graph:
    reader = _Reader()
    reader.values.update(zip(map(_name, model.inputs), inputs, strict=True))
    for op in model.get_ordered_ops():
        reader.add(op)
    outputs = [_name(result.input_value(0)) for result in model.get_results()]
    return Graph(reader.nodes, reader.values, outputs)
