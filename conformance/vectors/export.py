"""Writing cases as files that a device can run without Python."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from opconform.conformance.buffers import Guarded
from opconform.conformance.cases import Case
from opconform.conformance.ids import case_id
from opconform.conformance.trial import attempt, make_input
from opconform.conformance.vectors import manifest
from opconform.conformance.vectors.experiments import typical_cases
from opconform.implementations.arrays import Arrays
from opconform.implementations.errors import UsageError
from opconform.implementations.functions import Function
from opconform.implementations.programs import protocol, requests
from opconform.implementations.programs.requests import Request
from opconform.implementations.surroundings import Surrounded
from opconform.implementations.targets import Target
from opconform.spec.answers import Answer, Near, Standing
from opconform.spec.dtypes import DTYPES, Array
from opconform.spec.operators import OPERATORS
from opconform.spec.rules import Refused

REQUESTS = "requests.bin"
_FOLDERS = {"x": "inputs", "out": "destinations"}


@cache
def _recorder() -> tuple[Target, list[Request]]:
    made: list[Request] = []
    kernels = requests.kernels(made.append, OPERATORS)
    functions = {name: Function(name, getattr(kernels, name)) for name in OPERATORS}
    return Target(functions, Arrays(), ""), made


def request_of(case: Case) -> Request | None:
    """The request that a program would be sent, or None if the call cannot be expressed."""
    (target, made), x = _recorder(), make_input(case)
    attempt(target, case, x)
    if not made:
        return None
    request = made.pop()
    # The buffers alone, without the spare bytes that aligning them left, which are not repeatable.
    guarded = {"x": x, "out": Guarded(case.result_shape, request.dtype, case.out)}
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


def _answer(case: Case, request: Request) -> Answer | None:
    x = request.arrays["x"].view.copy() if "x" in request.arrays else np.empty(0)
    with suppress(Refused):
        return case.operator.expect(case.call, x, case.shape, DTYPES[case.dtype]).answer
    return None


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
    answer = _answer(case, request)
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
