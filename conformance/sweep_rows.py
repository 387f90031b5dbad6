"""The quick pass of a nearest sweep. PyTorch's very bits pass, so the spec need not be asked."""

import numpy as np

from opconform.conformance.bench import Bench
from opconform.conformance.judge import same_bits
from opconform.conformance.sweep_modes import ResizeMode
from opconform.conformance.trial import arguments, make_input
from opconform.implementations.errors import Unsupported


def not_identical(bench: Bench, row: tuple[ResizeMode, int, int]) -> list[int]:
    """The output lengths, up to a limit, that the judge must look at for one input length."""
    import torch

    mode, n, limit = row
    (case,), every = mode.cases(n, 1), list(range(1, limit + 1))
    function, x = bench.target.function(case.op), make_input(case)
    assert function is not None
    assert x is not None
    if function.takes_out or bench.target.arrays.name != "numpy":
        return every
    try:
        leading, keywords = arguments(function, case, None)
    except Unsupported:
        return every
    tensor, height = torch.tensor(x.view), case.forward_shape[2:-1]
    doubted: list[int] = []
    for m in every:
        keywords["size"] = size = (*height, m)
        leading[0] = x.view[...]
        try:
            with bench.clock:
                got = function(leading, keywords)
        except Exception:
            got = None
        if any(x.changes()):
            return doubted + every[m - 1 :]
        theirs = torch.nn.functional.interpolate(tensor, size, mode=mode.call.mode).numpy()
        same = isinstance(got, np.ndarray) and same_bits(got, theirs)
        if not same or np.may_share_memory(got, x.buffer):
            doubted.append(m)
    return doubted
