"""The quick pass of a sweep of copies. PyTorch's very bits pass, so the spec need not be asked."""

from functools import partial

from opconform.conformance.judging.calls import invocation, make_inputs
from opconform.conformance.judging.invocation import glimpse
from opconform.conformance.judging.judge import Judge
from opconform.conformance.sweep.resize.lengths import ResizeMode
from opconform.errors import Unsupported


def not_identical(judge: Judge, row: tuple[ResizeMode, int, int]) -> list[int]:
    """The output lengths, up to a limit, that must be judged in full for one input length."""
    import torch

    mode, n, limit = row
    (case,), every = mode.cases(n, 1), list(range(1, limit + 1))
    offer, inputs = judge.target.offer, make_inputs(case)
    if offer.signatures[case.op].takes_out or offer.library != "numpy":
        return every
    try:
        first, buffers = invocation(offer, case, inputs)
    except Unsupported:
        return every
    tensor, height = torch.tensor(inputs["x"].view), case.forward_shape[2:-1]
    sizes = [(*height, m) for m in every]
    seen = judge.target.glance(first, buffers, [{"size": size} for size in sizes])
    resize = partial(torch.nn.functional.interpolate, tensor, mode=mode.call.mode)
    return [
        size[-1]
        for size, ours in zip(sizes, seen, strict=True)
        if ours != glimpse(resize(size).numpy())
    ]
