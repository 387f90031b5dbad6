"""Putting one case to one target, and noting what came back and what it did to memory."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from opconform.conformance.buffers import Guarded, Vast
from opconform.conformance.cases import Case
from opconform.conformance.data import generate
from opconform.implementations.arrays import Held, NotAnArray
from opconform.implementations.errors import Unsupported, describe
from opconform.implementations.functions import Function
from opconform.implementations.targets import Target
from opconform.spec.answers import Standing
from opconform.spec.dtypes import DTYPES, Array
from opconform.spec.operators import OPERATORS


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


def make_input(case: Case, values: Array | None = None) -> Guarded | None:
    """The case's data, or these values instead, in the case's layout."""
    if not case.operator.has_input:
        return None
    shape, dtype = case.input_shape, DTYPES[case.dtype]
    if values is None:
        values = generate(case.data, shape, dtype, case.seed)
    return Guarded(shape, dtype, case.layout, values)


def arguments(function: Function, case: Case, x: Any) -> tuple[list[Any], dict[str, Any]]:
    """The leading arguments and the keywords. Raises Unsupported if the function lacks one."""
    options = vars(case.call)
    shapes = {"shape": options.get("to", case.shape), "input_shape": case.shape}
    named = {**options, **shapes, "dtype": DTYPES[case.dtype]}
    leading = [named.get(name, x) for name in OPERATORS[function.operator].leading]
    return leading, function.keywords(options)


def _invoke(target: Target, function: Function, case: Case, x: Any, out: Any = None) -> Any:
    def direct(x: Any) -> Any:
        leading, keywords = arguments(function, case, x)
        return function(leading, keywords if out is None else {**keywords, "out": out})

    if function.operator == case.op:
        return direct(x)
    if getattr(getattr(case.call, "convention", None), "broadcast", None) is not None:
        raise Unsupported("a gradient through a broadcast needs resize_backward")
    return target.arrays.gradient(direct, case.shape, x)


def destination(target: Target, function: Function, case: Case) -> Guarded | None:
    if not (function.takes_out and function.operator == case.op and target.arrays.mutable):
        return None
    # A destination of a made-up shape could itself be why a refused call raises.
    if case.ruling.standing is Standing.INVALID and not function.requires_out:
        return None
    return (Vast if case.is_vast else Guarded)(case.result_shape, DTYPES[case.dtype], case.out)


def _damage(guarded: Guarded, role: str, writable: bool) -> tuple[Symptom, str] | None:
    outside, inside = guarded.changes()
    if outside:
        return Symptom.STRAY_WRITE, f"wrote outside the {role}, {outside}"
    if inside and not writable:
        return Symptom.INPUT_MODIFIED, "changed elements of its input"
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
    out = destination(target, function, case)
    reply = Reply()
    given: Held | None = None
    place: Held | None = None
    with clock or nullcontext():
        try:
            arrays.require(DTYPES[case.dtype])
            given = arrays.hold(x.buffer, x.geometry) if x else None
            place = arrays.hold(out.buffer, out.geometry) if out else None
            result = _invoke(target, function, case, given and given.view, place and place.view)
            written = out or (x if in_place and arrays.mutable else None)
            reply.values = written.view if written else arrays.read(result)
            if not written and given and reply.values.size and given.overlaps(result):
                reply.fault = Symptom.ALIASING, "the result is a view of the input, not a copy"
        except NotAnArray as error:
            reply.fault = Symptom.NO_ARRAY, str(error)
        except Exception as error:
            reply = Reply(None, describe(error), isinstance(error, NotImplementedError))
        for each in filter(None, (given, place)):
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
