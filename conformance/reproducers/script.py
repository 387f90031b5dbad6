"""A script that shows one failure, and needs only NumPy, PyTorch and the target."""

import math
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from opconform.conformance.cases.case import NO_OUT, Case
from opconform.conformance.judging.calls import make_inputs
from opconform.conformance.judging.comparison import admits, expectations
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.reply import Symptom
from opconform.conformance.reproducers import script_calls
from opconform.conformance.reproducers.script_calls import (
    MOST_LITERALS,
    array_literal,
    dtype_in,
    dtype_literal,
)
from opconform.implementations.loading.source import Source
from opconform.spec.answers import Answer, Bits, Near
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
}
# By the pattern of the names whose call shows the need for them.
_HELPERS = {
    "view": """
def view(values, strides, offset, length):
    # The values at these strides, in a buffer of filler that no kernel should touch.
    kind, size = values.dtype, values.itemsize
    if kind.kind in "biu":
        buffer = np.full(length * size, 165, np.uint8).view(kind)
    else:
        buffer = np.full(length, nan, kind)
    x = np.ndarray(values.shape, kind, buffer, offset * size, [s * size for s in strides])
    x[...] = values
    buffers.append((buffer, x, buffer.copy()))
    return x
""",
    "tensor": """
def tensor(x):
    whole = x if x.base is None else x.base
    flat = torch.from_numpy(whole.reshape(-1).view(np.uint8)).view(getattr(torch, x.dtype.name))
    offset = (x.ctypes.data - whole.ctypes.data) // x.itemsize
    return flat.to({device!r}).as_strided(x.shape, [s // x.itemsize for s in x.strides], offset)
""",
    "dense": """
def dense(x):
    copy = torch.empty(x.shape, dtype=getattr(torch, x.dtype.name))
    copy.view(-1).view(torch.uint8).numpy()[:] = x.flatten().view(np.uint8)
    return copy
""",
    "on_gpu": """
def on_gpu(x):
    start = cupy.asarray(x.base.view(np.uint8)).data + (x.ctypes.data - x.base.ctypes.data)
    return cupy.ndarray(x.shape, x.dtype, start, x.strides)
""",
    "arrays?": """
def array(result):
    if not isinstance(result, torch.Tensor):
        return np.asarray(result.get() if hasattr(result, "get") else result)
    result = result.detach().cpu()
    narrow = result.is_floating_point() and result.element_size() < 4
    return result.double().numpy().astype(dtype) if narrow else result.numpy()
""",
    "arrays": """
def arrays(results, count):
    assert isinstance(results, (tuple, list)) and len(results) == count, "the results differ"
    return [array(each) for each in results]
""",
    "first": """
def first(results):
    return results[0] if isinstance(results, (tuple, list)) else results
""",
}


@dataclass(frozen=True)
class Order:
    """With `survives`, the target is run on the case, to see how tight the tolerance must be."""

    source: Source
    case: Case
    comments: list[str]
    survives: bool


def _expected(judge: Judge, order: Order, answer: Answer, place: int | None) -> Iterator[str]:
    """Leaves `expected` and `tolerance`: by PyTorch if that shows the fault, else by the spec.

    `place` is that of the result, if there are several.
    """
    case, tolerance, index = order.case, "0", "" if place is None else f"[{place}]"
    reply = judge.witness.ask(case) if case.operator.witnessed else None
    theirs = reply.only(place or 0).values if reply else None
    by_pytorch = theirs is not None and admits(answer, theirs)
    shapes = [case.input_shape, answer.shape, *(each.shape for each in case.operands().values())]
    small = max(map(math.prod, shapes)) <= MOST_LITERALS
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
        yield from script_calls.pytorch_call(case, index)
    elif small:
        yield "# By the spec, in exact arithmetic."
        stored = dtype_in(case, answer.dtype) if tolerance == "0" else "None"
        yield f"expected = {array_literal(answer.values, stored)}"
    else:
        yield script_calls.reference_call(case, index)
    yield f"tolerance = {tolerance}"


def _comparison(case: Case, answer: Answer) -> Iterator[str]:
    dtype = dtype_in(case, answer.dtype)
    yield 'print("expected", expected, "got", got, sep="\\n")'
    yield f"assert (got.shape, got.dtype) == (expected.shape, {dtype}), (got.shape, got.dtype)"
    if is_integral(answer.dtype) and not isinstance(answer, Near):
        yield 'assert (got == expected).all(), "the values differ"'
        return
    yield "got, expected = got.astype(complex), expected.astype(complex)"
    yield 'assert np.isclose(got, expected, 0, tolerance, True).all(), "the values differ"'
    if not isinstance(answer, Near):
        yield "same_sign = np.signbit(got.real) == np.signbit(expected.real)"
        yield 'assert same_sign[got == 0].all(), "the sign of a zero differs"'


def _memory(case: Case, has_out: bool, several: bool) -> Iterator[str]:
    written = "x" if case.operator.in_place else "out" if has_out else None
    yield "for buffer, part, before in buffers:"
    if written:
        yield f"    if part is {written}:"
        yield "        start = part.ctypes.data - buffer.ctypes.data"
        yield "        np.ndarray(part.shape, dtype, before, start, part.strides)[...] = part"
    yield '    assert buffer.tobytes() == before.tobytes(), "it wrote outside its result"'
    if case.operator.operands and not written:
        shared = "np.shares_memory(got, part)"
        if several:
            shared = "any(np.shares_memory(each, part) for each in results)"
        yield f'    assert not {shared}, "the result is a view of the input"'
    if case.after:
        yield f'assert {_earlier_bytes(several)} == kept, "the earlier result was overwritten"'
        yield f"for each in {'earlier' if several else '[earlier]'}:"
        yield "    shared = np.shares_memory(each, got) and got.flags.writeable"
        yield '    assert not shared, "two calls returned the same memory"'


def _earlier_bytes(several: bool) -> str:
    return "[each.tobytes() for each in earlier]" if several else "earlier.tobytes()"


def _is_traced(judge: Judge, order: Order) -> bool:
    """Whether the fault is in the forward result that automatic differentiation starts from."""
    case = order.case
    automatic = judge.target.offer.signatures[case.op].operator != case.op
    return automatic and order.survives and judge.trial(case).judgement.symptom is Symptom.TRACED


def _forward(case: Case) -> Case:
    """The forward call of a backward case, on its `x`."""
    forward = Case(case.operator.gradient_of, case.dtype, case.shape, case.call, seed=case.seed)
    return replace(forward, layout=case.x_layout, data=case.x_data or "noise", out=NO_OUT)


def _demanded(judge: Judge, order: Order, own: Answer | None, place: int) -> Answer | None:
    """The spec's answer. Under --strict it is PyTorch's, where the two differ."""
    is_asked = judge.strict and order.case.operator.witnessed
    reply = judge.witness.ask(order.case) if is_asked else None
    if reply is None:
        return own
    theirs = reply.only(place).values
    if theirs is None:
        return None
    if own is None or (own.shape, own.dtype) != (theirs.shape, theirs.dtype):
        return Bits(theirs)
    return own if admits(own, theirs) else own.around(theirs)


def _body(judge: Judge, order: Order) -> Iterator[str]:
    if traced := _is_traced(judge, order):
        order = replace(order, case=_forward(order.case))
    case, offer = order.case, judge.target.offer
    operands = {name: each.view.copy() for name, each in make_inputs(case).items()}
    answers = [each.answer for each in expectations(case, operands)]
    count, several = len(answers), len(answers) > 1
    yield f"dtype, buffers = {dtype_literal(DTYPES[case.dtype])}, []"
    if offer.converts:
        yield from script_calls.converting(order.source, case)
    else:
        yield from script_calls.loading(order.source, offer.signatures[case.op].operator)
    if case.after:
        yield "\n# A call with the same shapes goes first."
        yield from script_calls.target_call(offer, case.earlier(), "earlier", count)
        yield f"kept, buffers = {_earlier_bytes(several)}, []"
    place = judge.trial(case).judgement.result if several and order.survives else 0
    if (answer := _demanded(judge, order, answers[place], place)) is None:
        # Several results are not read, since an error in that would pass for a refusal.
        read = 1 if len(case.operator.results) == 1 else 0
        lines = list(script_calls.target_call(offer, case, "got", read))
        yield "\ntry:"
        yield textwrap.indent("\n".join(lines), "    ")
        yield 'except Exception as error:\n    print("refused:", error)\nelse:'
        yield f'    raise AssertionError("it accepts a call that {case.ruling.rule} refuses")'
        return
    name = "results" if several else "got"
    lines = list(script_calls.target_call(offer, case, name, count, traced=traced))
    yield from ("", *lines)
    if several:
        yield f"got = results[{place}]  # {case.operator.results[place]}"
    yield from _memory(case, any(line.startswith("out = ") for line in lines), several)
    if any(line.startswith("returned = ") for line in lines):
        yield 'if hasattr(returned, "shape") and not isinstance(returned, np.generic):'
        yield '    assert array(returned).tobytes() == got.tobytes(), "it returned another array"'
    yield ""
    yield from _expected(judge, order, answer, place if several else None)
    yield from _comparison(case, answer)


def script(judge: Judge, order: Order) -> str:
    body = "\n".join(_body(judge, order))
    device = judge.target.offer.library.partition(":")[2] or "cpu"
    helpers = [
        text.format(device=device)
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
