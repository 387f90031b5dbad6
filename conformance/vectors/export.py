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
from opconform.conformance.diagnosis.variations import dense
from opconform.conformance.judging.calls import call, make_inputs
from opconform.conformance.judging.comparison import expectations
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
from opconform.spec.answers import Answer, Choice, Near, Standing, widen
from opconform.spec.dtypes import Array, name_of
from opconform.spec.operators import OPERATORS

REQUESTS = "requests.bin"
_FOLDERS = ("inputs", "destinations", "expected", "bounds", "outputs")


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
    guarded = {role: inputs[name] for name, role in requests.operand_names(case.operator).items()}
    if "out" in request.arrays and len(case.operator.results) == 1:
        layout = "dense" if case.out == NO_OUT else case.out
        guarded["out"] = Guarded(case.result_shape, request.dtype, layout)
    arrays = {
        role: Surrounded(each.view, each.buffer.view(np.uint8), each.geometry)
        for role, each in guarded.items()
    }
    return replace(request, arrays=request.arrays | arrays)


def _with_relatives(cases: Iterable[Case], typical: bool) -> Iterator[Case]:
    """Nothing can be asked of a device afterwards, so what grading will ask goes along."""
    for case in cases:
        if case.ruling.standing is Standing.UNDEFINED:
            continue
        if case.after:
            yield case.earlier()
        yield case
        yield replace(dense(case), out="dense", after=None)
        if typical:
            yield from typical_cases(case)


def _bounded(answer: Answer) -> tuple[Array, Array | None]:
    """The expected values, and the bound of each unless they must have these very bits."""
    if isinstance(answer, Near):
        bound = answer.bound if answer.may is None else np.where(answer.may, np.inf, answer.bound)
        return answer.values, np.broadcast_to(bound, answer.exact.shape)
    if not isinstance(answer, Choice):
        return answer.values, None
    values = widen(answer.values)
    is_open = np.zeros(values.shape, bool) | (False if answer.free is None else answer.free)
    for other in answer.others:
        is_open |= widen(other) != values
    return np.where(np.isfinite(values), values, np.nan), np.where(is_open, np.inf, 0.0)


def _write_case(folder: Path, name: str, case: Case, request: Request) -> dict[str, Any]:
    def path(kind: str, role: str) -> str:
        return f"{kind}/{name}.{role}.npy" if role in request.more else f"{kind}/{name}.npy"

    def save(kind: str, role: str, values: Array | None) -> str | None:
        if values is None:
            return None
        np.save(folder / path(kind, role), values.view(manifest.stored_as(values.dtype)).copy())
        return path(kind, role)

    entry: dict[str, Any] = {
        "id": case_id(case),
        "op": case.op,
        "dtype": case.dtype,
        "standing": case.ruling.standing,
        "fields": request.fields,
    }
    more: dict[str, Any] = {}
    for role, array in request.arrays.items():
        kind = "destinations" if role != "x" and role in request.written else "inputs"
        file = save(kind, role, array.memory.view(array.view.dtype))
        if role in request.more:
            more[role] = {"dtype": name_of(array.view.dtype), "file": file, **vars(array.geometry)}
        else:
            entry[role] = {"file": file, **vars(array.geometry)}
    operands = {name: each.view.copy() for name, each in make_inputs(case).items()}
    # A call that is refused has one expectation, however many destinations it has.
    answers = (each.answer for each in expectations(case, operands))
    for role in request.written:
        expected, bound = _bounded(answer) if (answer := next(answers, None)) else (None, None)
        more.get(role, entry).update(
            expected=save("expected", role, expected),
            bound=save("bounds", role, bound),
            output=path("outputs", role),
        )
    return entry | {"more": more} if more else entry


def _requests(cases: Iterable[Case], typical: bool = False) -> Iterator[tuple[Case, Request]]:
    every = {case_id(case): case for case in _with_relatives(cases, typical)}.values()
    return ((case, made) for case in every if (made := request_of(case)))


def export(
    folder: Path, cases: Sequence[Case], *, typical: bool
) -> tuple[int, list[dict[str, Any]]]:
    """Writes every file but the manifest, and gives the manifest's format and its entries.

    With `typical`, each kind of resize also goes at the sizes from which its faults are named.
    """
    cases = list(map(manifest.exportable, cases))
    if not any(_requests(cases)):
        raise UsageError("the selection matches no case that can be exported")
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty, and vectors overwrites nothing")
    for kind in _FOLDERS:
        (folder / kind).mkdir(parents=True)
    entries: dict[str, dict[str, Any]] = {}
    several = (c for c in cases if len(c.operator.operands) > 1 or len(c.operator.results) > 1)
    version = 2 if any(request.more for _, request in _requests(several)) else 1
    with (folder / REQUESTS).open("wb") as stream:
        stream.write(protocol.hello(version))
        for case, request in _requests(cases, typical):
            if (digest := manifest.digest(request)) not in entries:
                entry = _write_case(folder, f"{len(entries) + 1:05}", case, request)
                entries[digest] = entry | {"digest": digest}
                protocol.write_request(stream, request)
    return version, list(entries.values())
