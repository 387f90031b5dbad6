"""A script that shows one failure, and needs only NumPy, PyTorch and the target."""

import math
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.conformance.judging.comparison import admits, expectation
from opconform.conformance.judging.judge import Judge
from opconform.conformance.reproducers import script_calls
from opconform.conformance.reproducers.script_calls import MOST_LITERALS, array_literal
from opconform.implementations.loading.source import Source
from opconform.spec.answers import Answer, Near
from opconform.spec.dtypes import DTYPES, is_integral

# By the text that shows the need for them.
_IMPORTS = {
    "importlib.import_module(": "import importlib",
    "runpy.run_path(": "import runpy",
    "sys.path.": "import sys",
    "cupy.asarray(": "import cupy",
    "jax.numpy.": "import jax",
    "dtype(ml_dtypes.": "import ml_dtypes",
    "np.": "import numpy as np",
    "torch.": "import torch",
    "": "from numpy import inf, nan",
    "= reference.": "from opconform import reference",
    "= Source(": "from opconform.implementations.targets import Source",
    "SETTINGS[": "from opconform.spec.resample import SETTINGS",
}
_HELPERS = {
    "view": """
def view(values, strides, offset, length):
    # The values at these strides, in a buffer of filler that no kernel should touch.
    buffer, size = {filler}, dtype.itemsize
    x = np.ndarray(values.shape, dtype, buffer, offset * size, [s * size for s in strides])
    x[...] = values
    buffers.append((buffer, x, buffer.copy()))
    return x
""",
    "tensor": """
def tensor(x):
    whole = x if x.base is None else x.base
    flat = torch.from_numpy(whole.reshape(-1).view(np.uint8)).view(torch.{dtype}).to({device!r})
    offset = (x.ctypes.data - whole.ctypes.data) // x.itemsize
    return flat.as_strided(x.shape, [s // x.itemsize for s in x.strides], offset)
""",
    "on_gpu": """
def on_gpu(x):
    start = cupy.asarray(x.base.view(np.uint8)).data + (x.ctypes.data - x.base.ctypes.data)
    return cupy.ndarray(x.shape, dtype, start, x.strides)
""",
    "array": """
def array(result):
    if not isinstance(result, torch.Tensor):
        return np.asarray(result.get() if hasattr(result, "get") else result)
    result = result.detach().cpu()
    narrow = result.is_floating_point() and result.element_size() < 4
    return result.double().numpy().astype(dtype) if narrow else result.numpy()
""",
}


@dataclass(frozen=True)
class Order:
    """With `survives`, the target is run on the case, to see how tight the tolerance must be."""

    source: Source
    case: Case
    comments: list[str]
    survives: bool


def _expected(judge: Judge, order: Order, answer: Answer) -> Iterator[str]:
    """Leaves `expected` and `tolerance`: by PyTorch if that shows the fault, else by the spec."""
    case, tolerance = order.case, "0"
    theirs = judge.witness.ask(case).values if case.operator.witnessed else None
    by_pytorch = theirs is not None and admits(answer, theirs)
    small = max(map(math.prod, (case.input_shape, answer.shape))) <= MOST_LITERALS
    if isinstance(answer, Near):
        bounds = np.broadcast_to(answer.bound, answer.exact.shape)
        bounds = bounds.max(axis=-1) * 2**0.5 if answer.dtype.kind == "c" else bounds
        # PyTorch's own result is only within the bound of the exact one.
        widest = 2 * bounds.max(initial=0, where=np.isfinite(bounds))
        found = judge.trial(case).judgement.difference if order.survives else None
        by_pytorch &= not (small and found is not None and 0 < found.largest_error <= 2 * widest)
        tolerance = f"{widest:.3g}"
        if small and not by_pytorch:
            rounded = np.array([float(f"{1.01 * each:.3g}") for each in bounds.flat])
            tolerance = array_literal(rounded.reshape(bounds.shape), "float")
    if by_pytorch:
        yield from script_calls.pytorch_call(case)
    elif small:
        yield "# By the spec, in exact arithmetic."
        stored = "dtype" if tolerance == "0" else "None"
        yield f"expected = {array_literal(answer.values, stored)}"
    else:
        yield script_calls.reference_call(case)
    yield f"tolerance = {tolerance}"


def _comparison(answer: Answer) -> Iterator[str]:
    yield 'print("expected", expected, "got", got, sep="\\n")'
    yield "assert (got.shape, got.dtype) == (expected.shape, dtype), (got.shape, got.dtype)"
    if is_integral(answer.dtype) and not isinstance(answer, Near):
        yield 'assert (got == expected).all(), "the values differ"'
        return
    yield "got, expected = got.astype(complex), expected.astype(complex)"
    yield 'assert np.isclose(got, expected, 0, tolerance, True).all(), "the values differ"'
    if not isinstance(answer, Near):
        yield "same_sign = np.signbit(got.real) == np.signbit(expected.real)"
        yield 'assert same_sign[got == 0].all(), "the sign of a zero differs"'


def _memory(case: Case, has_out: bool) -> Iterator[str]:
    written = "x" if case.operator.in_place else "out" if has_out else None
    yield "for buffer, part, before in buffers:"
    if written:
        yield f"    if part is {written}:"
        yield "        start = part.ctypes.data - buffer.ctypes.data"
        yield "        np.ndarray(part.shape, dtype, before, start, part.strides)[...] = part"
    yield '    assert buffer.tobytes() == before.tobytes(), "it wrote outside its result"'
    if case.operator.operands and not written:
        yield 'assert not np.shares_memory(got, x), "the result is a view of the input"'
    if case.after:
        yield 'assert earlier.tobytes() == kept.tobytes(), "the earlier result was overwritten"'


def _body(judge: Judge, order: Order) -> Iterator[str]:
    case, offer = order.case, judge.target.offer
    own = f"{case.dtype!r}" if hasattr(np, case.dtype) else f"ml_dtypes.{case.dtype}"
    yield f"dtype, buffers = np.dtype({own}), []"
    yield from script_calls.loading(order.source, offer.signatures[case.op].operator)
    if case.after:
        yield "\n# A call with the same shapes goes first."
        yield from script_calls.target_call(offer, case.earlier(), "earlier")
        yield "kept, buffers = earlier.copy(), []"
    lines = list(script_calls.target_call(offer, case, "got"))
    answer = expectation(case).answer
    if answer is None:
        yield "\ntry:"
        yield textwrap.indent("\n".join(lines), "    ")
        yield 'except Exception as error:\n    print("refused:", error)\nelse:'
        yield f'    raise AssertionError("it accepts a call that {case.ruling.rule} refuses")'
        return
    yield from ("", *lines)
    yield from _memory(case, any(line.startswith("out = ") for line in lines))
    yield from ("", *_expected(judge, order, answer), *_comparison(answer))


def script(judge: Judge, order: Order) -> str:
    body, dtype = "\n".join(_body(judge, order)), order.case.dtype
    filler = "np.full(length, nan, dtype)"
    if is_integral(DTYPES[dtype]):
        filler = "np.full(length * dtype.itemsize, 165, np.uint8).view(dtype)"
    device = judge.target.offer.library.partition(":")[2] or "cpu"
    helpers = [
        text.format(filler=filler, dtype=dtype, device=device)
        for name, text in _HELPERS.items()
        if re.search(rf"[ (]{name}\(", body)
    ]
    code = "\n".join([*helpers, "", body])
    imports = [line for sign, line in _IMPORTS.items() if sign in code]
    heading = [f"# {line.encode('unicode_escape').decode()}" for line in order.comments]
    # Python looks for the name of an encoding in the first two lines, so no other text goes there.
    return "\n".join(
        ["# Exits with 0 once this fault is gone.", "#", *heading, "", *imports, "", code, ""]
    )
