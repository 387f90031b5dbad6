"""The quick pass of a sweep of copies. PyTorch's very bits pass, so the spec need not be asked."""

from functools import partial

from opconform.conformance.judging.calls import invocation, make_inputs
from opconform.conformance.judging.invocation import glimpse
from opconform.conformance.judging.judge import Judge
from opconform.conformance.sweep.resize.lengths import ResizeMode
from opconform.errors import Unsupported

# Those that both NumPy and PyTorch's nearest have.
GLANCED_DTYPES = ("float16", "float32", "float64", "uint8")


def not_identical(judge: Judge, row: tuple[ResizeMode, int, int]) -> list[int]:
    """The output lengths, up to a limit, that must be judged in full for one input length."""
    import torch

    mode, n, limit = row
    every, offer = list(range(1, limit + 1)), judge.target.offer
    if offer.signatures[mode.op].takes_out or offer.library != "numpy" or offer.converts:
        return every
    asked = [(m, request) for m in every for request in mode.requests(n, m)]
    requests, doubted = [request for _, request in asked], set()
    for data in mode.variant.copied_data:
        case = mode.case(n, requests[0], data)
        inputs = make_inputs(case)
        try:
            first, buffers = invocation(offer, case, inputs)
        except Unsupported:
            return every
        tensor = torch.tensor(inputs["x"].view)
        resize = partial(torch.nn.functional.interpolate, tensor, mode=mode.call.mode)
        seen = judge.target.glance(first, buffers, requests)
        doubted |= {
            m
            for (m, request), ours in zip(asked, seen, strict=True)
            if ours != glimpse(resize(**request).numpy())
        }
    return sorted(doubted)
