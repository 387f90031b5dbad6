"""Writing cases as files that a device can run without Python."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from opconform.conformance.cases.buffers import Guarded
from opconform.conformance.cases.case import NO_OUT, Case
from opconform.conformance.cases.ids import case_id
from opconform.conformance.judging.calls import call, make_inputs
from opconform.conformance.judging.comparison import expectation
from opconform.conformance.judging.invocation import InProcess
from opconform.conformance.vectors import manifest
from opconform.conformance.vectors.experiments import typical_cases
from opconform.errors import UsageError
from opconform.implementations.loading.arrays import Arrays
from opconform.implementations.loading.functions import Function
from opconform.implementations.loading.targets import Target
from opconform.implementations.programs import protocol, requests
from opconform.implementations.programs.requests import Request
from opconform.implementations.surroundings import Surrounded
from opconform.spec.answers import Near, Standing
from opconform.spec.dtypes import Array
from opconform.spec.operators import OPERATORS

REQUESTS = "requests.bin"
_FOLDERS = {"x": "inputs", "out": "destinations"}


@cache
def _recorder() -> tuple[InProcess, list[Request]]:
    made: list[Request] = []
    kernels = requests.kernels(made.append, OPERATORS)
    functions = {name: Function(name, getattr(kernels, name)) for name in OPERATORS}
    return InProcess(Target(functions, Arrays(), "")), made


def request_of(case: Case) -> Request | None:
    """The request that a program would be sent, or None if the call cannot be expressed."""
    (target, made), inputs = _recorder(), make_inputs(case)
    call(target, replace(case, after=None), inputs)
    if not made:
        return None
    request = made.pop()
    # The buffers alone, without the spare bytes that aligning them left, which are not repeatable.
    out = Guarded(case.result_shape, request.dtype, "dense" if case.out == NO_OUT else case.out)
    guarded = {"x": next(iter(inputs.values()), None), "out": out}
    arrays = {
        name: Surrounded(each.view, each.buffer.view(np.uint8), each.geometry)
        for name, each in guarded.items()
        if each and name in request.arrays
    }
    return replace(request, arrays=arrays)


def _with_relatives(cases: Iterable[Case], typical: bool) -> Iterator[Case]:
    """Nothing can be asked of a device afterwards, so what grading will ask goes along."""
    for case in cases:
        if case.ruling.standing is Standing.UNDEFINED:
            continue
        if case.after:
            yield case.earlier()
        yield case
        yield replace(case, layout="dense", out="dense", after=None)
        if typical:
            yield from typical_cases(case)


def _write_case(folder: Path, name: str, case: Case, request: Request) -> dict[str, Any]:
    def save(kind: str, values: Array) -> str:
        np.save(folder / kind / name, values.view(manifest.stored_as(values.dtype)).copy())
        return f"{kind}/{name}.npy"

    entry: dict[str, Any] = {
        "id": case_id(case),
        "op": case.op,
        "dtype": case.dtype,
        "standing": case.ruling.standing,
        "fields": request.fields,
    }
    for role, array in request.arrays.items():
        buffer = array.memory.view(request.dtype)
        entry[role] = {"file": save(_FOLDERS[role], buffer), **vars(array.geometry)}
    answer = expectation(case).answer
    entry["expected"] = answer and save("expected", answer.values)
    entry["bound"] = None
    if isinstance(answer, Near):
        bound = answer.bound if answer.may is None else np.where(answer.may, np.inf, answer.bound)
        entry["bound"] = save("bounds", np.broadcast_to(bound, answer.exact.shape))
    return entry | {"output": f"outputs/{name}.npy"}


def _requests(cases: Iterable[Case], typical: bool = False) -> Iterator[tuple[Case, Request]]:
    every = {case_id(case): case for case in _with_relatives(cases, typical)}.values()
    return ((case, made) for case in every if (made := request_of(case)))


def export(folder: Path, cases: Sequence[Case], *, typical: bool) -> list[dict[str, Any]]:
    """Writes every file but the manifest, and gives the manifest's entries.

    With `typical`, each kind of resize also goes at the sizes from which its faults are named.
    """
    cases = list(map(manifest.exportable, cases))
    if not any(_requests(cases)):
        raise UsageError("the selection matches no case that can be exported")
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty, and vectors overwrites nothing")
    for kind in (*_FOLDERS.values(), "expected", "bounds", "outputs"):
        (folder / kind).mkdir(parents=True)
    entries: dict[str, dict[str, Any]] = {}
    with (folder / REQUESTS).open("wb") as stream:
        stream.write(protocol.HELLO)
        for case, request in _requests(cases, typical):
            if (digest := manifest.digest(request)) not in entries:
                entry = _write_case(folder, f"{len(entries) + 1:05}", case, request)
                entries[digest] = entry | {"digest": digest}
                protocol.write_request(stream, request)
    return list(entries.values())
