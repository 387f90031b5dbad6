"""A library's finding as a script that shares no code with its adapter, nor with opconform.

The script makes the very call that the report prints. If that goes wrong in the same way, the
fault is the library's.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from opconform.conformance.cases.buffers import Guarded
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.ids import case_id, parse_case
from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.discrepancies.preludes import PRELUDES
from opconform.conformance.judging.calls import make_inputs
from opconform.conformance.judging.comparison import admits, expectations
from opconform.spec.dtypes import DTYPES, Array, name_of

_SECONDS = 600
_RAISED = 3

_SCRIPT = '''\
"""{id}

Prints the library's results. Given a file's name, it also saves them under that name.
"""

import sys
from cmath import inf, infj, nan, nanj

import ml_dtypes
import numpy as np

{prelude}

{operands}
try:
    results = run(x)
except Exception as error:
    print("raised", repr(error))
    sys.exit({raised})
for place, y in enumerate(results if isinstance(results, tuple) else [results]):
    print(y)
    if sys.argv[1:]:
        y.tofile(f"{{sys.argv[1]}}{{place or ''}}")
        np.array(y.shape, np.int64).tofile(f"{{sys.argv[1]}}{{place or ''}}.shape")
'''


def _assignment(name: str, operand: Guarded, strided: bool) -> Iterator[str]:
    view, dtype = operand.view, name_of(operand.view.dtype)
    yield f'{name} = np.array({view.reshape(-1).tolist()}, "{dtype}").reshape({view.shape})'
    if strided and not view.flags.c_contiguous:
        buffer = f'np.full({operand.buffer.size}, nan).astype("{dtype}")'
        where = f"{operand.geometry.offset * view.itemsize}, {view.strides}"
        yield f'values, {name} = {name}, np.ndarray({view.shape}, "{dtype}", {buffer}, {where})'
        yield f"{name}[...] = values"


def _operands(case: Case, strided: bool) -> Iterator[str]:
    names = {"grad_output": "x", "x": "forward"} if case.operator.backward else {}
    inputs = make_inputs(case)
    if not inputs:
        yield f'x = np.empty(0, "{case.dtype}")'
    if case.operator.backward and "x" not in inputs:
        yield f'forward = np.ones({case.shape}, "{case.dtype}")'
    for name, operand in inputs.items():
        yield from _assignment(names.get(name, name), operand, strided)


def script(system: str, case: Case, call: str, *, strided: bool = False) -> str:
    """`call` is the library call that the case's finding shows.

    The operands are made dense, unless they are to stay `strided`.
    """
    shape, pooled = case.input_shape, getattr(case.call, "rank", 0)
    height = shape[-2:-1] if len(shape) == 4 or case.op == "pad" else ()
    words = {
        "RESULT": case.result_shape,
        "PLANE": (1, 1, *height, *shape[-1:])[-2:],
        "POOLED": pooled,
        "OTHERS": list(case.other_operands),
        "IS_ROWS": pooled == 1 or (len(shape) == 3 and case.op == "interpolate"),
        "IS_BACKWARD": case.operator.backward,
        "CALL": call,
    }
    prelude = PRELUDES[system].strip() + "\n"
    for word, text in words.items():
        prelude = prelude.replace(word, str(text))
    operands = "\n".join(_operands(case, strided))
    return _SCRIPT.format(id=case_id(case), prelude=prelude, operands=operands, raised=_RAISED)


def _saved(path: Path, case: Case, place: int) -> Array:
    is_index = case.operator.results[place] == "indices"
    name = f"{path}{place or ''}"
    shape = np.fromfile(f"{name}.shape", np.int64)
    return np.fromfile(name, np.int64 if is_index else DTYPES[case.dtype]).reshape(shape)


def outcome(text: str, case: Case) -> str:
    """Runs a script: "agrees" with the spec, "differs", "raises", "crashes" or "is broken"."""
    operands = {name: each.view.copy() for name, each in make_inputs(case).items()}
    answers = [each.answer for each in expectations(case, operands)]
    with TemporaryDirectory(prefix="opconform-") as folder:
        saved = Path(folder, "result")
        command = [sys.executable, "-", str(saved)]
        try:
            ran = subprocess.run(
                command, input=text.encode(), capture_output=True, cwd=folder, timeout=_SECONDS
            )
        except subprocess.TimeoutExpired:
            return "is broken"
        if ran.returncode:
            # A script's own mistakes must not pass for the library's refusal.
            raised = ran.returncode == _RAISED and not ran.stdout.startswith(b"raised NameError")
            return "crashes" if ran.returncode < 0 else "raises" if raised else "is broken"
        results = [_saved(saved, case, place) for place in range(len(answers))]
    return "agrees" if all(map(admits, answers, results)) else "differs"


def confirms(text: str, finding: Finding) -> bool:
    wanted = {"crash": "crashes", "refuses-valid": "raises"}.get(finding.cause, "differs")
    if finding.example.detail.startswith("raised "):
        wanted = "raises"
    return outcome(text, parse_case(finding.smallest)) == wanted
