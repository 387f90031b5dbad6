"""Putting one case to one target, and noting what came back and what it did to memory."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

import numpy as np

from opconform.conformance.buffers import Guarded
from opconform.conformance.cases import Case
from opconform.conformance.data import generate
from opconform.implementations.arrays import Held, NotAnArray
from opconform.implementations.errors import describe
from opconform.implementations.functions import SIGNATURES, Function
from opconform.implementations.targets import Target
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES, Array


class Symptom(StrEnum):
    """What was seen to be wrong, as against why."""

    VALUES = "wrong values"
    SHAPE = "wrong shape"
    DTYPE = "wrong dtype"
    NO_ARRAY = "no array returned"
    STRAY_WRITE = "stray write"
    INPUT_MODIFIED = "input modified"
    ALIASING = "result shares memory with the input"
    REUSED = "an earlier result was overwritten"
    ACCEPTS_INVALID = "accepts an invalid call"
    REFUSES_VALID = "refuses a valid call"
    CRASH = "crash"
    TIMEOUT = "timeout"


@dataclass
class Reply:
    """Values or an error, `declined` if that was NotImplementedError; and perhaps a fault."""

    values: Array | None = None
    error: str = ""
    declined: bool = False
    fault: tuple[Symptom, str] | None = None


def make_input(case: Case) -> Guarded | None:
    if not case.operator.has_input:
        return None
    shape, dtype = case.input_shape, DTYPES[case.dtype]
    return Guarded(shape, dtype, case.layout, generate(case.data, shape, dtype, case.seed))


def _invoker(target: Target, function: Function, case: Case) -> Callable[[Any, Any], Any]:
    """The call, waiting for its input and destination. Raises Unsupported if it cannot be made."""
    options = {field.name: getattr(case.call, field.name) for field in fields(case.call)}
    keywords = function.keywords(options)
    named = {**options, "shape": case.shape, "input_shape": case.shape, "dtype": DTYPES[case.dtype]}

    def direct(x: Any, out: Any = None) -> Any:
        leading = [named.get(name, x) for name in SIGNATURES[function.operator].leading]
        return function(leading, keywords if out is None else {**keywords, "out": out})

    if function.operator == case.op:
        return direct
    return lambda grad, out: target.arrays.gradient(direct, case.shape, grad)


def _destination(target: Target, function: Function, case: Case) -> Guarded | None:
    if not (function.takes_out and function.operator == case.op and target.arrays.mutable):
        return None
    # A destination of a made-up shape could itself be why a refused call raises.
    if case.ruling.standing is Standing.INVALID and not function.requires_out:
        return None
    return Guarded(case.result_shape, DTYPES[case.dtype], case.out)


def _damage(guarded: Guarded, role: str, writable: bool) -> tuple[Symptom, str] | None:
    outside, inside = guarded.changes()
    if outside:
        places = ", ".join(map(str, outside[:4])) + (", ..." if len(outside) > 4 else "")
        return Symptom.STRAY_WRITE, f"wrote outside the {role}, at offset {places} from its start"
    if inside and not writable:
        return Symptom.INPUT_MODIFIED, f"changed {inside} of {guarded.view.size} input elements"
    return None


def attempt(
    target: Target,
    case: Case,
    x: Guarded | None,
    clock: AbstractContextManager[Any] | None = None,
) -> Reply:
    """Runs the case on `x`, which the target may damage. `clock` is held while the target runs."""
    function, arrays, in_place = target.function(case.op), target.arrays, case.operator.in_place
    assert function is not None
    out = _destination(target, function, case)
    reply = Reply()
    held: list[Held | None] = []
    with clock or nullcontext():
        try:
            invoke = _invoker(target, function, case)
            arrays.require(DTYPES[case.dtype])
            held = [arrays.hold(each.buffer, each.geometry) if each else None for each in (x, out)]
            result = invoke(*(each and each.view for each in held))
            written = out or (x if in_place and arrays.mutable else None)
            reply.values = written.view if written else arrays.read(result)
            if not written and held[0] and reply.values.size and held[0].overlaps(result):
                reply.fault = Symptom.ALIASING, "the result is a view of the input, not a copy"
        except NotAnArray as error:
            reply.fault = Symptom.NO_ARRAY, str(error)
        except Exception as error:
            reply = Reply(None, describe(error), isinstance(error, NotImplementedError))
        for each in filter(None, held):
            each.sync()
    damage = (x and _damage(x, "input", in_place)) or (out and _damage(out, "destination", True))
    reply.fault = damage or reply.fault
    return reply


def attempt_in_turn(
    target: Target, case: Case, x: Guarded | None, clock: AbstractContextManager[Any] | None = None
) -> Reply:
    """Like `attempt`, but first makes the earlier call of a case with `after`."""
    if case.after is None:
        return attempt(target, case, x, clock)
    first = case.earlier()
    earlier = attempt(target, first, make_input(first), clock).values
    kept = None if earlier is None else np.array(earlier)
    reply = attempt(target, case, x, clock)
    if earlier is not None and kept is not None and earlier.tobytes() != kept.tobytes():
        reply.fault = reply.fault or (Symptom.REUSED, "the call changed the previous call's result")
    return reply
