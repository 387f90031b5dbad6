"""Blame, on converters whose graph and whose runtime are both written out here."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from opconform.conformance.audit.blame import blame
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.judging.invocation import InProcess
from opconform.conformance.judging.judge import Judge
from opconform.implementations.converters.converter import Readable
from opconform.implementations.converters.graphs import Graph, Node
from opconform.implementations.converters.kernels import Kernels
from opconform.implementations.loading.arrays import Arrays
from opconform.implementations.loading.functions import Function
from opconform.implementations.loading.targets import Target

NEAREST = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
SIZED, SCALED = ["x", "", "", "given"], ["x", "", "given"]


def reading(*sources):
    return lambda x: x[..., list(sources)]


@pytest.mark.parametrize(
    ("id", "node", "given", "run", "side"),
    [
        # 1 * 14 / 2 is 7.
        ("14:size=2", Node("Resize", SIZED, "y", NEAREST), [1, 1, 2], reading(0, 6), "runtime"),
        # Half-pixel centres are at 3 and 10.
        ("14:size=2", Node("Resize", SIZED, "y", {}), [1, 1, 2], reading(3, 10), "exporter"),
        # 11 * 26 / 22 is 13, which PyTorch's float32 takes for a hair less.
        (
            "26:size=22",
            Node("Resize", SIZED, "y", NEAREST),
            [1, 1, 22],
            reading(*(i * 26 // 22 for i in range(22))),
            "",
        ),
        # Sizes step by 5 / 2, and the scale by 2.
        (
            "5:scale=0.5:mode=linear",
            Node("Resize", SIZED, "y", {"mode": "linear"}),
            [1, 1, 2],
            lambda x: F.interpolate(x, size=2, mode="linear"),
            "exporter",
        ),
        (
            "5:scale=0.5:mode=linear",
            Node("Resize", SCALED, "y", {"mode": "linear"}),
            [1, 1, 0.5],
            lambda x: F.interpolate(x, size=2, mode="linear"),
            "runtime",
        ),
        ("14:size=2", Node("Upsample", SCALED, "y", {}), [1, 1, 2], reading(0, 6), ""),
        ("14:size=2", Node("Resize", SIZED, "y", {"new": 1}), [1, 1, 2], reading(0, 6), ""),
    ],
)
def test_the_side_whose_work_is_not_pytorchs_is_blamed(witness, id, node, given, run, side):
    def graph(inputs: list[torch.Tensor]):
        return Graph([node], {"x": inputs[0].numpy(), "given": np.array(given)}, ["y"])

    kernels = Kernels(lambda module, example_inputs: Readable(run, graph))
    functions = {"interpolate": Function("interpolate", kernels.function("interpolate"))}
    target = Target(functions, Arrays(), "", converted=kernels)
    judge = Judge(InProcess(target), witness, strict=True)
    case = parse_case(f"interpolate:float32:1x1x{id}")
    assert judge.judgement(case).fails
    assert blame(judge, case).side == side
