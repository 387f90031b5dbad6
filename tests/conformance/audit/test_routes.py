"""Audits through real exporters and runtimes. The faults are those measured on these versions."""

import pytest

pytestmark = pytest.mark.converters

NET = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.small = nn.Parameter(torch.randn(1, 2, 14, 14))
        self.large = nn.Parameter(torch.randn(1, 64, 14, 14))

    def forward(self, x):
        return (
            F.interpolate(self.small, (16, 16)),
            F.interpolate(self.small, (18, 18)),
            F.interpolate(self.large, (16, 16)),
            F.adaptive_avg_pool2d(x, 3),
        )

def model():
    return Net(), (torch.randn(1, 2, 6, 6),)
"""


@pytest.fixture(scope="module")
def exported(audit):
    return audit("--on", "onnx/onnxruntime", "--shape", "7x7", "--fix", "fixed.py", net=NET)


def test_a_parameter_is_replayed_as_one_since_a_small_one_is_folded(exported):
    assert [(call["verdict"], call["blame"]) for call in exported.calls[:3]] == [
        ("pass", ""),
        ("fail", "exporter"),
        ("fail", "runtime"),
    ]
    assert exported.calls[1]["why"]["cause"] == "folding"


def test_a_dynamic_export_that_keeps_the_examples_windows_is_the_exporters_fault(exported):
    at_example, other = exported.calls[3:]
    assert (at_example["verdict"], other["verdict"], other["blame"]) == ("pass", "fail", "exporter")
    assert (other["inputs"], other["why"]["cause"]) == ("1x2x7x7", "dynamic-size")


def test_under_the_fix_one_dynamic_export_agrees_at_every_shape(exported):
    assert [each["outcome"] for each in exported.route["outputs"]] == ["differs"] * 2
    assert [each["outcome"] for each in exported.route["mended"]] == ["same"] * 2
    assert "refuses a dynamic export" not in exported.output
