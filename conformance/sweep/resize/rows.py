"""The quick pass of a sweep of copies. PyTorch's very bits pass, so the spec need not be asked."""

from opconform.conformance.judging import verdict
from opconform.conformance.judging.calls import invocation, make_inputs
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.reply import Reply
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
    sizes, before = [(*height, m) for m in every], buffers["x"].tobytes()
    calls = [
        (first._replace(keywords=first.keywords | {"size": size}), {"x": buffers["x"].copy()})
        for size in sizes
    ]
    doubted = []
    for size, (_, its), reply in zip(sizes, calls, judge.target.run(calls), strict=True):
        theirs = torch.nn.functional.interpolate(tensor, size, mode=mode.call.mode).numpy()
        if not (verdict.are_alike(reply, Reply((theirs,))) and its["x"].tobytes() == before):
            doubted.append(size[-1])
    return doubted
