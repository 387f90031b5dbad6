"""Imported once by the fork server, so that no worker has to wait for PyTorch."""

import gc
import signal
import threading

# Ctrl-C reaches the server too. The parent ends the run, and the server follows it.
if threading.current_thread() is threading.main_thread():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # importing makes no garbage, only a great many objects to look through

import torch

# Autograd imports this on the first explicit gradient, which takes half a second.
import torch.fx.experimental.symbolic_shapes  # noqa: F401

import opconform.conformance.diagnosis.tasks
import opconform.conformance.pool
import opconform.implementations.pytorch  # noqa: F401
from opconform.conformance.data import float_stream
from opconform.spec.dtypes import DTYPES, FLOATS

for name in FLOATS:
    float_stream(DTYPES[name])
gc.freeze()
gc.enable()
