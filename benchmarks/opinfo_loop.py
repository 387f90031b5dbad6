"""Prints the samples a second of PyTorch's own test loop: `opinfo_loop.py [unseeded]`.

OpInfo seeds its generators for each sample, which takes longer the deeper the stack is. So the
loop runs at the top of a script, where it is fastest.
"""

import sys
import time
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db

warnings.simplefilter("ignore")
torch.set_num_threads(1)
names = ("nn.functional.interpolate", "nn.functional.pad")
count, began = 0, time.perf_counter()
for info in [each for each in op_db if each.name in names] * 15:
    for dtype in info.supported_dtypes("cpu") & {torch.float32, torch.float64, torch.bfloat16}:
        for dense in info.sample_inputs("cpu", dtype, set_seed="unseeded" not in sys.argv):
            both = [info.op(s.input, *s.args, **s.kwargs) for s in (dense, dense.noncontiguous())]
            torch.testing.assert_close(*both, rtol=0.05, atol=0.05)
            count += 1
print(count / (time.perf_counter() - began))
