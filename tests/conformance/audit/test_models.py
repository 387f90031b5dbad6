"""The audit of a real model, which is downloaded. benchmarks/audit.py has more."""

import re
from pathlib import Path

import pytest

DETR = Path(__file__).parents[3] / "examples" / "models" / "detr.py"
PADDED = f"""
import runpy

class Logits(nn.Module):
    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, **inputs):
        return self.net(**inputs).logits

def model():
    net, inputs = runpy.run_path({str(DETR)!r})["model"]()
    for each in inputs.values():
        each[..., 375:, :] = 0
    return Logits(net), inputs
"""


@pytest.mark.models
def test_detrs_mask_is_the_runtimes_fault_and_the_fix_mends_a_padded_image(audit):
    done = audit("--on", "onnx/onnxruntime", "--fix", "fixed.py", net=PADDED)
    assert [(c["op"], c["verdict"], c["blame"]) for c in done.calls] == [
        ("max_pool2d", "pass", ""),
        ("interpolate", "fail", "runtime"),
    ]
    assert "output 12 reads source 374, where PyTorch reads 375" in done.output
    before, after = (
        float(re.search(r"off by up to (\S+),", done.route[name][0]["detail"])[1])
        for name in ("outputs", "mended")
    )
    assert before > 0.1
    assert after <= 1e-3
