"""An exported graph as plain values, in the words of ONNX, which can be sent to a judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opconform.spec.dtypes import Array


class Node(NamedTuple):
    """An optional input that is left out has the name "". Cast's `to` is a NumPy dtype."""

    op: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: Mapping[str, Any]


@dataclass(frozen=True)
class Graph:
    """Each node comes after those that it reads. `values` has the constants and the inputs."""

    nodes: Sequence[Node]
    values: Mapping[str, Array]
    outputs: Sequence[str]

    def only(self, places: slice) -> "Graph":
        """The part that these outputs need."""
        needed, nodes = set(self.outputs[places]), list[Node]()
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(filter(None, node.inputs))
                nodes.insert(0, node)
        values = {name: each for name, each in self.values.items() if name in needed}
        return Graph(nodes, values, self.outputs[places])


def of_onnx(written: bytes, inputs: Mapping[str, Array]) -> Graph:
    import onnx

    def plain(attribute: Any) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return onnx.numpy_helper.to_array(value)
        return value.decode() if isinstance(value, bytes) else value

    def node(each: Any) -> Node:
        op = ".".join(filter(None, [each.domain, each.op_type]))
        attributes = {attribute.name: plain(attribute) for attribute in each.attribute}
        if op == "Cast":
            attributes = {"to": onnx.helper.tensor_dtype_to_np_dtype(attributes["to"])}
        return Node(op, list(each.input), list(each.output), attributes)

    graph = onnx.load_from_string(written).graph
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    outputs = [each.name for each in graph.output]
    return Graph(list(map(node, graph.node)), {**constants, **inputs}, outputs)
