"""Imported once by the fork server, so that no worker has to wait for PyTorch."""

import gc
import os
import signal
import threading

# Signals to the process group reach the server too. The parent ends the run, and it follows.
if threading.current_thread() is threading.main_thread():
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    gc.disable()  # importing makes no garbage, only a great many objects to look through

# An installed backend could replace the witness's kernels. Only a target's process loads those.
os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"

import torch

# Autograd imports this on the first explicit gradient, which takes half a second.
import torch.fx.experimental.symbolic_shapes  # noqa: F401

import opconform.conformance.diagnosis.tasks
import opconform.conformance.workers.pool
import opconform.implementations.pytorch  # noqa: F401
from opconform.conformance.cases.data import float_stream
from opconform.spec.dtypes import DTYPES, FLOATS
from opconform.spec.rules import rules

rules()
for name in FLOATS:
    float_stream(DTYPES[name])
gc.freeze()
gc.enable()
